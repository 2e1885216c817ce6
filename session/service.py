"""Both halves in one process: an engine, and a front end that is linked to it directly."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any, Self

from ..errors import BadOptionError
from ..models.base import Model
from ..models.description import Description
from ..models.registry import DEFAULT_MODEL, load_models
from ..runtime.devices.cores import usable_cores
from ..runtime.devices.memory_plan import tensor_bytes
from ..runtime.devices.placement import DTYPES, QUANTIZATIONS, Placement
from .config import ServiceConfig
from .engine.engine import Engine
from .errands import Errands
from .frontend.front_end import FrontEnd
from .frontend.rehearsal import check_aliases, rehearse
from .lineup import Lineup
from .link import Link, LocalLink
from .messages import Message
from .roster import Roster
from .voices.store import VoiceStore


class Service(FrontEnd):
    """Making one blocks until it is warm. Front ends in other processes may ``attach`` too.

    One that is to speak just ``once`` has nobody to be warm for, and is ready as soon as it can be.
    """

    def __init__(
        self,
        models: Sequence[Model[Any, Any]],
        config: ServiceConfig | None = None,
        *,
        once: bool = False,
    ) -> None:
        self.config = config or ServiceConfig()
        lineup = Lineup.of(self.config)
        self.engine = Engine(models, once=once)
        self._roster = Roster(self.engine)
        self.errands = Errands(self.engine.models, VoiceStore(self.config.voices_dir))
        try:
            lineup = replace(lineup, models=tuple(self._roster.descriptions))
            if not once:
                self._rehearse(lineup, lineup.models)
            near, far = LocalLink.pair()
            super().__init__(lineup, self.config, near)
            self.attach(far, lineup)
        except BaseException:
            self.engine.close()
            raise

    @classmethod
    def load(cls, config: ServiceConfig, *, once: bool = False) -> Self:
        """Fetch and load the configured models."""
        placement = _placement(config)
        Lineup.of(config)  # A mistake in the pronunciations should not wait for the weights.
        models = load_models(config.models or [DEFAULT_MODEL], placement, config.gpu_memory)
        return cls(models, config, once=once)

    def prepare(self, config: ServiceConfig) -> Lineup:
        """Have all ready that ``config`` offers, while callers are served and see none of it.

        Whether or not that works and front ends ``switch`` to it, ``settle`` must follow.
        """
        lineup, started = Lineup.of(config), self.config
        sources = config.models or [DEFAULT_MODEL]
        models = self._roster.load(sources, _placement(started), started.gpu_memory)
        lineup = replace(lineup, models=tuple(models))
        self._rehearse(lineup, [model for model in models if model not in self.models])
        with self._understudy(lineup) as understudy:
            check_aliases(understudy)
        return lineup

    def settle(self) -> None:
        """Free each model that is not on offer here, once its utterances have ended everywhere."""
        self._roster.keep_only(self.models)

    def bound_memory(self) -> None:
        """Hold the whole process to ``gpu_memory``. It is for a process that Legato owns."""
        if self.config.gpu_memory and self.engine.device.startswith("cuda"):
            from ..runtime.devices.memory import bound_memory

            bound_memory(self.engine.device, tensor_bytes(self.config.gpu_memory))

    def attach(self, link: Link, lineup: Lineup) -> None:
        """Serve the front end at the other end of ``link``, until either side hangs up."""
        to_engine = self.engine.connect(link, {model.number for model in lineup.models})

        def receive(messages: Sequence[Message]) -> None:
            to_engine(messages)
            self.errands.receive(link, messages)

        link.listen(receive, self.engine.watch)

    def close(self) -> None:
        """Fail the open utterances and stop the engine."""
        super().close()
        self.engine.close()

    def _rehearse(self, lineup: Lineup, models: Sequence[Description]) -> None:
        with self._understudy(lineup) as understudy:
            # The first run pays for imports and first allocations, which no caller will.
            rehearse(understudy, models, 1)
            for model in models:
                self.engine.forget_costs(model.number)
            for count in sorted({1, self.engine.policy.rehearsed_streams}):
                rehearse(understudy, models, count)

    @contextmanager
    def _understudy(self, lineup: Lineup) -> Iterator[FrontEnd]:
        """A front end that no caller can reach, and whose work no metric counts."""
        near, far = LocalLink.pair()
        unlimited = replace(self.config, max_streams=self.engine.policy.rehearsed_streams)
        with closing(FrontEnd(lineup, unlimited, near)) as understudy:
            self.attach(far, lineup)
            yield understudy


def _placement(config: ServiceConfig) -> Placement:
    if config.dtype not in ("auto", *DTYPES):
        raise BadOptionError("dtype", f"must be one of auto, {', '.join(DTYPES)}")
    if config.quantization not in (None, *QUANTIZATIONS):
        raise BadOptionError("quantization", "must be int8 or fp8, or be left out")
    if config.threads is not None and config.threads < 1:
        raise BadOptionError("threads", f"must be 1 or more, not {config.threads}")
    if (bound := config.gpu_memory) is not None and not (
        isinstance(bound, int | float) and 0 < bound < math.inf
    ):
        raise BadOptionError("gpu_memory", f"must be a number of GiB above 0, not {bound!r:.40}")
    if config.device not in ("auto", "cpu") or config.quantization == "fp8":
        from ..runtime.devices.choice import choose_device, has_fp8  # Only these need torch.

        device = choose_device(config.device)
        if config.quantization == "fp8" and not has_fp8(device):
            raise BadOptionError(
                "quantization",
                f"fp8 needs an NVIDIA GPU, Ada or later, which {device} is not: use int8",
            )
    dtype = None if config.dtype == "auto" else config.dtype
    return Placement(config.device, dtype, config.quantization, config.threads or usable_cores())
