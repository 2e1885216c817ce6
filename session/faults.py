"""What a caller and the log are told when speech fails."""

import logging
import traceback

from ..errors import BadInputError, GenerationError, LegatoError
from ..runtime.devices.shortage import ran_out
from .messages import Fault

log = logging.getLogger(__name__)


def fault_of(error: BaseException, activity: str) -> Fault:
    """Word an error for its caller. Its message may quote text, so the trace omits it."""
    kind = type(error).__name__
    where = "".join(traceback.format_tb(error.__traceback__)).rstrip()
    trace = f"{activity} failed with {kind}\n{where}"
    # The frames may hold the very tensors that filled the device.
    traceback.clear_frames(error.__traceback__)
    if isinstance(error, LegatoError):
        return Fault(error, "" if isinstance(error, BadInputError) else trace)
    if ran_out(error):
        problem = "ran out of memory; try again, or serve fewer streams"
    else:
        problem = f"failed ({kind}: {error!s:.200}); try again or change the text"
    return Fault(GenerationError(f"{activity} {problem}"), trace)


def report(fault: Fault) -> LegatoError:
    """Log a fault, and return what its caller is told."""
    if fault.trace:
        log.error("%s", fault.trace)
    return fault.error
