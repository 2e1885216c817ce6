"""How a cluster's resources are cut into replicas."""

from collections.abc import Mapping
from dataclasses import dataclass

from .runtime import ClusterError

# Past this, more replicas carry more streams than more threads do.
_MOST_THREADS = 4


@dataclass(frozen=True, slots=True)
class Scaling:
    """Each field is a flag of ``legato cluster``."""

    min_replicas: int = 1
    # None means as many as fit in the cluster now.
    max_replicas: int | None = None
    streams_per_replica: int = 8


@dataclass(frozen=True, slots=True)
class Sizing:
    threads: int
    gpus: int
    max_replicas: int


def size_replicas(
    resources: Mapping[str, float], scaling: Scaling, device: str, threads: int | None
) -> Sizing:
    """One replica for each GPU if there are any to use, else for each group of cores."""
    cpus, gpus = int(resources.get("CPU", 0)), int(resources.get("GPU", 0))
    on_gpu = device.startswith("cuda") or (device == "auto" and gpus > 0)
    sharers = max(scaling.min_replicas, gpus if on_gpu else scaling.max_replicas or 1)
    threads = threads or max(1, min(_MOST_THREADS, cpus // sharers))
    room = min(cpus // threads, gpus) if on_gpu else cpus // threads
    if room < scaling.min_replicas:
        each = f"{threads} cores{' and a GPU' if on_gpu else ''}"
        raise ClusterError(
            f"{scaling.min_replicas} replicas of {each} do not fit in {cpus} cores and {gpus} "
            "GPUs; lower --min-replicas or --threads, or add machines"
        )
    if scaling.max_replicas is not None and scaling.max_replicas < scaling.min_replicas:
        raise ClusterError("--max-replicas is below --min-replicas")
    return Sizing(threads, int(on_gpu), scaling.max_replicas or room)
