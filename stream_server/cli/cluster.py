"""``legato cluster``"""

import dataclasses
import signal
import sys
import time
from typing import Any

import click

from ..cluster.runtime import ray_runtime
from ..cluster.sizing import Scaling, size_replicas
from ..config import Setup
from ..host.listener import bind, url_of
from ..host.logs import configure_logs
from ..host.reloading import Reloader
from .configuration import Configuration, config_flag
from .options import flag, from_flags, model_flags
from .serve import announce
from .server_flags import server_flags

_DEFAULTS = Scaling()
_COUNT = click.IntRange(1)


@click.command("cluster")
@config_flag
@model_flags
@server_flags
@flag(
    "--ray-address",
    metavar="ADDRESS",
    help="Join this Ray cluster; auto finds the one on this machine. Without it, start a "
    "private one on loopback.",
)
@flag("--min-replicas", default=_DEFAULTS.min_replicas, type=_COUNT, metavar="N")
@flag("--max-replicas", type=_COUNT, metavar="N", help="Without it, as many as fit now.")
@flag(
    "--streams-per-replica",
    default=_DEFAULTS.streams_per_replica,
    type=_COUNT,
    metavar="N",
    help="Add replicas when they hold more open streams than this on average.",
)
def command(**_: Any) -> None:
    """Run replicas of the server on Ray Serve.

    Each has one GPU, or --threads cores. Limits apply to each replica.
    """
    configuration = Configuration()
    service_config, config, flags = configuration.read()
    ray_address = flags["ray_address"]
    configure_logs(flags["log_format"], flags["log_level"])
    reloader = Reloader(configuration)
    scaling = from_flags(Scaling, flags)
    if ray_address is None or config.port == 0:
        with bind(config.host, config.port) as sock:
            config = dataclasses.replace(config, port=sock.getsockname()[1])

    with ray_runtime(ray_address) as resources:
        from ..cluster.deployment import deployed

        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # in place of Ray's own handler
        sizing = size_replicas(resources, scaling, service_config.device, service_config.threads)
        setup = Setup(dataclasses.replace(service_config, threads=sizing.threads), config, flags)
        with deployed(setup, scaling, sizing, reloader):
            announce(flags["url_file"], url_of(config.host, config.port))
            while True:
                time.sleep(3600)
