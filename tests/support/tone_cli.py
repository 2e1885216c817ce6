"""The real command line as a script, with the tone model in place of a download."""

from tone import ToneModel

from legato.session.service import Service
from legato.stream_server.cli import main

if __name__ == "__main__":
    Service.load = lambda config: Service([ToneModel()], config)
    main()
