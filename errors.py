"""Every error that Legato reports. A message names the cause and the fix."""

import difflib
from collections.abc import Iterable
from typing import Any, ClassVar


class LegatoError(Exception):
    """The root of the tree. ``code`` is the stable name that clients see."""

    code: ClassVar[str] = "internal"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the finished message, since subclasses are built from other arguments."""
        return type(self).__new__, (type(self), *self.args), vars(self)


class BadInputError(LegatoError, ValueError):
    """The caller sent something that cannot be used."""

    code = "bad_input"


class BadMessageError(BadInputError):
    """A message or request body does not follow its protocol."""

    code = "bad_message"


class BadOptionError(BadInputError):
    """An option is unknown or out of range. The message holds its literal name."""

    code = "bad_option"

    def __init__(self, option: str, problem: str) -> None:
        super().__init__(f"{option}: {problem}")
        self.option = option
        self.problem = problem


class UnknownVoiceError(BadOptionError):
    """No loaded model and no stored clone has that voice."""

    code = "unknown_voice"

    def __init__(self, problem: str) -> None:
        super().__init__("voice", problem)


class TooLargeError(BadInputError):
    """The input is past one of the documented limits."""

    code = "too_large"


class UnauthorizedError(LegatoError):
    """The API key is missing or wrong."""

    code = "unauthorized"


class OverloadedError(LegatoError):
    """The server is full or shutting down. Nothing was started."""

    code = "overloaded"

    def __init__(self, message: str, retry_after: float = 1.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ModelError(LegatoError):
    """A model could not be found, downloaded or loaded."""

    code = "bad_model"


class GenerationError(LegatoError):
    """Speech failed for one stream. The others go on."""

    code = "generation_failed"


def did_you_mean(given: str, known: Iterable[str]) -> str:
    """The names nearest to a mistyped one, in brackets for a message. Empty if none is near."""
    names = {name.casefold(): name for name in known}
    typed = given[:80].strip().casefold()
    likeness = {name: _likeness(typed, name) for name in difflib.get_close_matches(typed, names)}
    # Part of a name, such as "lessac", is less like the whole than a slip of the finger is.
    parts = [name for name in names if len(typed) > 2 and typed in name]
    best = max(likeness.values(), default=0.0)
    near = parts[:3] or [name for name, like in likeness.items() if like >= best - 0.03]
    return f" (did you mean {' or '.join(names[name] for name in near)}?)" if near else ""


def _likeness(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one, other).ratio()
