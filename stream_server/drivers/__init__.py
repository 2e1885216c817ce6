"""The I/O behind every dialect: sockets, streamed HTTP bodies and the Wyoming listener."""
