"""Join a Ray cluster, or start a private one that talks to nothing but loopback."""

import importlib.util
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from unittest import mock

from ...errors import LegatoError
from ..host.access import is_loopback


class ClusterError(LegatoError):
    """Ray is missing, out of reach or too small, or a replica did not start."""


@contextmanager
def ray_runtime(address: str | None) -> Iterator[Mapping[str, float]]:
    """Yield the cluster's resources. Enter this before anything imports Ray."""
    if importlib.util.find_spec("ray") is None:
        raise ClusterError("Ray is not installed; run: pip install 'ray[serve]==2.61.*'")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Or a late call from one of Serve's threads, as this ends, would start a Ray with no limits.
    os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
    # Ray would fold together log lines that differ only in their numbers.
    os.environ["RAY_DEDUP_LOGS"] = "0"
    os.environ["RAY_COLOR_PREFIX"] = "0"
    if address is None:
        # Despite the name, on every system this makes the node's address 127.0.0.1. Otherwise
        # Ray's ports, which run code for whoever connects, are open on every interface.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    import ray

    try:
        if address is None:
            _start_private()
        else:
            _join(address)
        yield ray.cluster_resources()
    finally:
        ray.shutdown()


def keep_replica_on_loopback() -> None:
    """Call in a replica's constructor, after which Serve opens a gRPC port on every interface.

    No setting changes that address, so on a private cluster it is swapped at the call.
    """
    import ray
    from ray.serve._private import replica

    node = ray.util.get_node_ip_address()  # type: ignore[no-untyped-call]
    if is_loopback(node):
        add_port = vars(replica)["add_port_to_grpc_server"]
        address = f"[{node}]:0" if ":" in node else f"{node}:0"
        vars(replica)["add_port_to_grpc_server"] = lambda server, _: add_port(server, address)


def on_replica_drain(begin: Callable[[], object]) -> None:
    """Have ``begin`` called, on Serve's own thread, when this replica is told to stop.

    Serve itself tells a replica nothing until its last connection has ended.
    """
    from ray.serve._private.replica import Replica

    shut_down = Replica.perform_graceful_shutdown

    async def announce_and_shut_down(replica: Replica) -> None:
        begin()
        await shut_down(replica)  # type: ignore[no-untyped-call]

    Replica.perform_graceful_shutdown = announce_and_shut_down  # type: ignore[method-assign]


def _start_private() -> None:
    import ray

    # With both the dashboard and usage statistics off, Ray still starts the dashboard's process,
    # only to ask three clouds' metadata services where it is running. No setting prevents that.
    with mock.patch("ray._private.node.Node.start_api_server"):
        ray.init(
            "local",
            include_dashboard=False,
            # Audio travels in small messages. The default reserves 30% of the machine's memory.
            object_store_memory=256 << 20,
            logging_level=logging.WARNING,
        )


def _join(address: str) -> None:
    import ray

    try:
        ray.init(address, logging_level=logging.WARNING)
    except (ConnectionError, ValueError) as error:
        raise ClusterError(f"cannot join Ray at {address}: {error}") from None
