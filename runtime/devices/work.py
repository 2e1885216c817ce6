"""Work that pauses now and then, so that on a CPU no step is long."""

from collections.abc import Generator
from typing import TypeAlias, TypeVar

ResultT = TypeVar("ResultT")

Work: TypeAlias = Generator[None, None, ResultT]


def complete(work: Work[ResultT]) -> ResultT:
    try:
        while True:
            next(work)
    except StopIteration as end:
        result: ResultT = end.value
        return result
