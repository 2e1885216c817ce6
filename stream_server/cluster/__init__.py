"""The same app as a Ray Serve deployment."""
