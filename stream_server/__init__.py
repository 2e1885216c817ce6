"""The outside: server, dialects, command line, client and latency bench."""
