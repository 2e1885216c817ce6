"""Live streams: text in, scheduled work, audio events out."""
