"""The HTTP host: the app, what guards it, and the processes that run it."""
