"""The real command line as a script, with the tone model in place of a download."""

if __name__ == "__main__":  # A worker imports this file too, and must stay free of torch.
    from recordings import SpectrumCloner
    from tone import ToneModel

    from legato.session.service import Service
    from legato.stream_server.cli import main

    def load(config):
        others = [ToneModel(name, cloner=SpectrumCloner(name)) for name in config.models]
        return Service([ToneModel(clones=True), *others], config)

    Service.load = load
    main()
