"""Legato: streaming speech that equals the one-shot decode."""
