"""SSML and the vendors' inline forms: finding them in a stream, and what each asks for."""
