"""Cloned voices, as they are named and stored."""
