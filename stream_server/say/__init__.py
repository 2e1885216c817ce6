"""Text in, an audio file out: what ``legato say`` is made of."""
