"""Run the command line as ``python -m legato``."""

from .stream_server.cli import main

if __name__ == "__main__":
    main()
