"""Text to GPT-SoVITS's phones, one module a language. ``phrases.py`` joins them."""
