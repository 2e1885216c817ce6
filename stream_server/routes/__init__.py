"""HTTP and websocket routes. Each module lists its own as ``ROUTES``."""
