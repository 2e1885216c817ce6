"""The real command line as a script, with the tone model in place of a download."""

if __name__ == "__main__":  # A worker imports this file too, and must stay free of torch.
    from tone import ToneModel

    from legato.session.service import Service
    from legato.stream_server.cli import main

    Service.load = lambda config: Service([ToneModel(clones=True)], config)
    main()
