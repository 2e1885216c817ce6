"""What the engine asks of a policy. Every quantity is in seconds."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, NamedTuple, TypeVar

from ...models.base import Cadence
from ..messages import Capacity
from .costs import Costs
from .lane import Lane

LaneT = TypeVar("LaneT", bound=Lane)


@dataclass(slots=True)
class Plan(Generic[LaneT]):
    """One round: a batch of chunks with their lengths, and a generator step, most urgent first.

    The chunks are all of one model, and so are the steps.
    """

    chunks: Sequence[tuple[LaneT, float]] = ()
    steps: Sequence[LaneT] = ()
    # The chunks must reach their listeners before the step starts.
    hurry: bool = False
    # How many of ``steps`` the step may serve.
    most: int | None = None
    # How long to leave the cores alone afterwards.
    rest: float = 0.0
    # Those whose held chunks are sent now.
    releases: Sequence[LaneT] = ()

    def __bool__(self) -> bool:
        return bool(self.chunks or self.steps or self.releases)


class Outcome(NamedTuple):
    """How a round went."""

    # All of it, from planning to delivery, and the part spent decoding.
    seconds: float
    decode_time: float
    # Those whom the step advanced. A model may skip some, so this is no prefix of the plan.
    ran: Collection[Lane]
    # The audio that it generated.
    audio: float
    # It could have held no more.
    full: bool
    # The part of the model's cache that one stream needs.
    memory: float = 0.0


class Policy(ABC):
    """Plans each round, and learns from it what each model can carry."""

    # So many streams at once show what the device can carry.
    rehearsed_streams: ClassVar[int]

    def __init__(self, costs: Sequence[Costs]) -> None:
        # By the models' numbers.
        self.costs: list[Costs] = []
        for model, each in enumerate(costs):
            self.add(model, each)

    def add(self, model: int, costs: Costs) -> None:
        """Begin to measure a model. Its number is the next, or one whose past is forgotten."""
        self.costs[model : model + 1] = [costs]

    @abstractmethod
    def plan(self, lanes: Iterable[LaneT], now: float) -> Plan[LaneT]:
        """Choose the next round's work. An empty plan means that nothing can be done."""

    @abstractmethod
    def capacity(self, model: int) -> Capacity: ...

    def learn(self, plan: Plan[LaneT], outcome: Outcome, now: float) -> None:
        if outcome.decode_time:
            costs = self.costs[plan.chunks[0][0].model]
            is_whole = costs.cadence is Cadence.WHOLE
            audio = sum(lane.prepared if is_whole else seconds for lane, seconds in plan.chunks)
            costs.decoding.add(len(plan.chunks), audio, outcome.decode_time)
        if outcome.ran:
            costs = self.costs[plan.steps[0].model]
            costs.step = max(outcome.seconds, 0.8 * costs.step)
