import pytest

from legato.stream_server.cluster.runtime import ClusterError
from legato.stream_server.cluster.sizing import Scaling, Sizing, size_replicas

CORES, GPUS = {"CPU": 16.0}, {"CPU": 16.0, "GPU": 2.0}


@pytest.mark.parametrize(
    ("resources", "scaling", "device", "threads", "sizing"),
    [
        (CORES, Scaling(), "auto", None, Sizing(threads=4, gpus=0, max_replicas=4)),
        (CORES, Scaling(), "auto", 2, Sizing(threads=2, gpus=0, max_replicas=8)),
        (CORES, Scaling(min_replicas=16), "auto", None, Sizing(threads=1, gpus=0, max_replicas=16)),
        (CORES, Scaling(max_replicas=8), "auto", None, Sizing(threads=2, gpus=0, max_replicas=8)),
        (GPUS, Scaling(), "auto", None, Sizing(threads=4, gpus=1, max_replicas=2)),
        (GPUS, Scaling(max_replicas=9), "cuda", None, Sizing(threads=4, gpus=1, max_replicas=9)),
        (GPUS, Scaling(), "cpu", None, Sizing(threads=4, gpus=0, max_replicas=4)),
    ],
)
def test_a_replica_for_each_gpu_or_group_of_cores(resources, scaling, device, threads, sizing):
    assert size_replicas(resources, scaling, device, threads) == sizing


@pytest.mark.parametrize(
    ("resources", "scaling", "device", "threads"),
    [
        (CORES, Scaling(), "cuda", None),
        (CORES, Scaling(min_replicas=3), "auto", 8),
        (GPUS, Scaling(min_replicas=3), "auto", None),
        (CORES, Scaling(min_replicas=3, max_replicas=2), "auto", None),
    ],
)
def test_what_could_never_start_is_refused(resources, scaling, device, threads):
    with pytest.raises(ClusterError, match="--min-replicas"):
        size_replicas(resources, scaling, device, threads)
