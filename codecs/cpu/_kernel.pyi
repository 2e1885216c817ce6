from typing import Any

from numpy.typing import NDArray

def instruction_sets() -> list[tuple[str, int]]:
    """The name and lane count of each build that this processor runs, fastest first."""

def convolve(isa: int, jobs: NDArray[Any], threads: int, abandoned: bytearray = ..., /) -> None: ...
def normalize(isa: int, jobs: NDArray[Any], threads: int, /) -> None: ...
def attend(isa: int, jobs: NDArray[Any], threads: int, /) -> None: ...
