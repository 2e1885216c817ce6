"""Speech in the caller's own process, with no server."""
