"""The names of the streaming decoders, for code that must not load torch."""

from typing import Literal, TypeAlias

DecoderKind: TypeAlias = Literal["window", "ring"]
