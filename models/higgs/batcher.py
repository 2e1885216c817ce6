"""Continuous batching: which tokens go in a pass."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..base import Progress
from .arrivals import Arrivals, Flight
from .generation import HiggsGeneration
from .runner import PASS_TOKENS, Pass, Runner
from .seats import Seats

# Prompts get no more of a pass than this, so playing streams keep their pace.
PROMPT_TOKENS = 384


@dataclass(slots=True)
class _Step:
    """One step as it is put together: a pass for each stack, of which the last takes audio rows."""

    passes: list[Pass]
    prompt_room: list[int]
    chosen: dict[HiggsGeneration, None] = field(default_factory=dict)
    # Those whose prompts end in it, and those that have drawn all that they may.
    prompted: list[HiggsGeneration] = field(default_factory=list)
    spent: list[HiggsGeneration] = field(default_factory=list)
    # Once the cache has been short, nobody else is seated, or a large prompt could wait for ever.
    short: bool = False
    crowded: bool = False


class Batcher:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._arrivals = Arrivals(runner.pages, runner.rules)
        self.seats = Seats(runner, self._arrivals)
        # Whether a step reads the pass before its own, which keeps a GPU busy meanwhile.
        self.pipelined = runner.device.type == "cuda"
        self._flying: list[Flight] = []
        self._number = 0

    def step(self, generations: Sequence[HiggsGeneration], most: int | None) -> Progress:
        try:
            return self._advance(generations, most or PASS_TOKENS)
        except Exception:
            # What the failed pass wrote is unknown, so every generation starts again from its rows.
            self._flying = []
            self.seats.unseat_all()
            raise

    def _advance(self, generations: Sequence[HiggsGeneration], most: int) -> Progress:
        self._number = number = self._number + 1
        for generation in generations:
            generation.last_step = number
        step = self._plan(generations, most)
        memory, frames = self.seats.share, 0
        landing, self._flying = self._flying, []
        for stack, plan in enumerate(step.passes):
            if plan.slots:
                outcome = self._runner.launch(stack, plan)
                (self._flying if self.pipelined else landing).append(self._arrivals.track(outcome))
                # The first rows complete no frame.
                frames += int((outcome.numbers >= self._runner.rules.codebooks - 1).sum())
        for generation in step.prompted:
            self.seats.share_prefix(generation)
        for flight in landing:
            self._arrivals.land(flight)
        for generation in step.spent:
            if generation.slot:  # Its limit has come down, to within a block.
                self._arrivals.hand_over(generation.slot)
        return Progress(list(step.chosen), frames, step.short or step.crowded, memory)

    def _plan(self, generations: Sequence[HiggsGeneration], most: int) -> _Step:
        """Take the most urgent generations that have a place. The loop is run for every stream."""
        stacks = len(self._runner.network.stacks)
        step = _Step([Pass() for _ in range(stacks)], [PROMPT_TOKENS] * stacks)
        chosen, slots, positions = step.chosen, step.passes[-1].slots, step.passes[-1].positions
        for generation in generations:
            if generation.drawn >= generation.limit:
                step.spent.append(generation)
            elif len(chosen) == most or len(slots) == PASS_TOKENS:
                step.crowded = True
                break
            elif generation.feeding:
                position = generation.position
                if position < generation.page_end or self._grow(generation, step):
                    slots.append(generation.slot)
                    positions.append(position)
                    generation.position = position + 1
                    generation.drawn += 1
                    chosen[generation] = None
            elif not all(step.prompt_room):
                # Its place stays empty, or a less urgent one would slow the prompts down.
                most -= 1
            elif generation.slot or self._seat(generation, step):
                self._plan_prompt(generation, step)
                chosen[generation] = None
        return step

    def _seat(self, generation: HiggsGeneration, step: _Step) -> bool:
        if step.short:
            return False
        step.short = not self.seats.seat(generation)
        return not step.short or self.seats.seat_in_place_of_others(
            generation, self._number, step.chosen
        )

    def _grow(self, generation: HiggsGeneration, step: _Step) -> bool:
        if self.seats.grow(generation):
            return True
        step.short = True
        return self.seats.grow_in_place_of_others(generation, self._number, step.chosen)

    def _plan_prompt(self, generation: HiggsGeneration, step: _Step) -> None:
        """Add to each stack's pass as many of the given tokens as fit and belong there."""
        for stack, plan in enumerate(step.passes):
            first, room = generation.position, PASS_TOKENS - len(plan.slots)
            ids = generation.given[first : first + min(step.prompt_room[stack], room)]
            if len(step.passes) > 1:
                is_audio = ids[:, 0] < self._runner.rules.classes
                ids = ids[np.logical_and.accumulate(is_audio == bool(stack))]
            plan.given.append((len(plan.slots), ids))
            plan.slots += [generation.slot] * len(ids)
            plan.positions += range(first, first + len(ids))
            generation.position += len(ids)
            step.prompt_room[stack] -= len(ids)
        if generation.position == len(generation.given):
            generation.feeding = True
            generation.drawn += 1
            step.prompted.append(generation)
