"""Writes the API's OpenAPI and AsyncAPI documents from its routes and its loaded models."""
