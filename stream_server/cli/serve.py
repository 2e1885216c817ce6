"""``legato serve``"""

import logging
import os
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import click

from ..host.listener import Sockets, load_certificate, open_listener
from ..host.logs import configure_logs
from ..host.reloading import Reloader
from ..host.signals import exit_at_a_stop
from .configuration import Configuration, config_flag
from .options import EXISTING_FILE, flag, model_flags
from .server_flags import PORT, server_flags

log = logging.getLogger(__name__)


@click.command("serve")
@config_flag
@model_flags
@server_flags
@flag(
    "--wyoming-port",
    type=PORT,
    metavar="P",
    help="Also speak Wyoming, for Home Assistant. That protocol has no key and no TLS.",
)
@flag("--no-zeroconf", is_flag=True, help="Do not announce the Wyoming port to the local network.")
@flag("--tls-cert", type=EXISTING_FILE, help="Serve https and wss with this PEM certificate.")
@flag("--tls-key", type=EXISTING_FILE, help="Its private key, unless the same file holds it.")
@flag(
    "--workers",
    type=click.IntRange(0, 64),
    metavar="N",
    help="Front-end processes, which hold the sockets and read the text. 0 keeps all in one "
    "process. Without it, chosen by the device and the cores.",
)
def command(**given: Any) -> None:
    """Run the speech server and its demo page."""
    configure_logs(given["log_format"], given["log_level"])
    configuration = Configuration()
    setup = configuration.read()
    config = setup.server
    if config.wyoming_port == config.port != 0:
        raise click.UsageError("--wyoming-port must differ from --port.")
    configure_logs(setup.flags["log_format"], setup.flags["log_level"])
    # Until the server takes over there is nothing to save, and an orderly exit would wait for
    # the hub client's threads to finish their downloads.
    exit_at_a_stop()
    reloader = Reloader(configuration)
    with ExitStack() as stack:
        # Whatever can fail at once does so before torch and the models take their seconds.
        load_certificate(config)
        listener = stack.enter_context(open_listener(config, config.port))
        wyoming = None
        if config.wyoming_port is not None:
            wyoming = stack.enter_context(open_listener(config, config.wyoming_port))

        from ...session.frontend.rehearsal import check_aliases
        from ...session.service import Service
        from ..host.supervisor import serve

        with configuration.placing():
            service = stack.enter_context(closing(Service.load(setup.service)))
            check_aliases(service)
        sockets = Sockets(listener, wyoming)
        serve(service, setup, sockets, reloader, partial(announce, setup.flags["url_file"]))
    if reloader.is_busy:
        os._exit(0)  # As at the start: it may be downloading.


def announce(url_file: Path | None, url: str) -> None:
    try:
        if url_file:
            url_file.write_text(f"{url}\n", "utf-8", newline="")
    except OSError as error:  # Callers can be served all the same.
        log.error("--url-file: cannot write %s: %s", url_file, error.strerror)
    click.echo(f"Legato is ready at {url}")
