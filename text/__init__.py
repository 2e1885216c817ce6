"""Text in, speakable segments out: where to cut, and how to read what was cut."""
