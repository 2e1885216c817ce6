"""Makes a command's imports quicker."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def unswept() -> Iterator[None]:
    """Modules last as long as the process, so the collector need never walk what they make.

    Doing so meanwhile, and again at the exit, would be a sixth of a short ``say``.
    """
    modules = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules:
            gc.freeze()
        gc.enable()
