"""Text in, speakable pieces out: where to cut, and how to read what was cut."""
