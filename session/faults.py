"""What a caller and the log are told when speech fails."""

import logging
import traceback

import torch

from ..errors import GenerationError, LegatoError

log = logging.getLogger(__name__)


def report(error: BaseException, stage: str) -> LegatoError:
    """Log a fault and word it for its caller. Its message may quote text, so the log omits it."""
    kind = type(error).__name__
    where = "".join(traceback.format_tb(error.__traceback__))
    log.error("%s failed with %s\n%s", stage, kind, where.rstrip())
    # The frames may hold the very tensors that filled the device.
    traceback.clear_frames(error.__traceback__)
    if isinstance(error, LegatoError):
        return error
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return GenerationError(f"{stage} ran out of memory; try again, or serve fewer streams")
    return GenerationError(f"{stage} failed ({kind}: {error!s:.200}); try again or change the text")
