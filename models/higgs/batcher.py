"""Continuous batching: which tokens go in a pass, and who has a place in the cache."""

from collections.abc import Sequence

import numpy as np

from ..base import Progress
from ..transformer.pages import PAGE, Pages, pages_for
from .generation import HiggsGeneration
from .runner import PASS_TOKENS, SLOTS, Outcome, Pass, Runner

# Prompts get no more of a pass than this, so playing streams keep their pace.
PROMPT_TOKENS = 384
# Steps that a generation must have sat out before its pages can go to one that waits.
IDLE_STEPS = 32


class Batcher:
    """A generation is seated with all the pages that it can need, so it never waits again."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.pages = Pages(runner.pages)
        # Whether a step reads the pass before its own, which keeps a GPU busy meanwhile.
        self.pipelined = runner.device.type == "cuda"
        self._slots = list(range(SLOTS - 1, 0, -1))
        self._seated: set[HiggsGeneration] = set()
        self._flying: list[tuple[Outcome, list[HiggsGeneration], list[int]]] = []
        self._step = 0

    def step(self, generations: Sequence[HiggsGeneration], most: int | None) -> Progress:
        try:
            return self._advance(generations, most or PASS_TOKENS)
        except Exception:
            # What the failed pass wrote is unknown, so every generation starts again from its rows.
            self._flying = []
            for generation in list(self._seated):
                self._unseat(generation)
            raise

    def _advance(self, generations: Sequence[HiggsGeneration], most: int) -> Progress:
        self._step += 1
        for generation in generations:
            generation.last_step = self._step
            if generation.unread and generation.limit:
                drawn, generation.unread = generation.unread, None
                generation.accept(*drawn)
        chosen, full = self._choose(generations, most)
        landing, self._flying = self._flying, []
        for stack in range(len(self._runner.network.stacks)):
            plan, drawing = self._plan(chosen, stack)
            if plan.places:
                outcome = self._runner.launch(stack, plan)
                queue = self._flying if self.pipelined else landing
                queue.append((outcome, drawing, plan.draws[1::3]))
                self._share_prefixes(drawing)
        for flight in landing:
            self._deliver(*flight)
        # The first rows complete no frame.
        books = self._runner.rules.codebooks
        return Progress(chosen, sum(generation.drawn >= books for generation in drawing), full)

    def _choose(
        self, generations: Sequence[HiggsGeneration], most: int
    ) -> tuple[list[HiggsGeneration], bool]:
        """The most urgent generations that have a place in this pass, and whether it is full."""
        chosen: list[HiggsGeneration] = []
        seating, prompt_room = True, PROMPT_TOKENS * len(self._runner.network.stacks)
        for generation in generations:
            if generation.drawn >= generation.limit:
                continue
            if len(chosen) == most:
                return chosen, True
            if not generation.slot or generation.position < len(generation.given):
                if prompt_room <= 0:
                    # Its place stays empty, or a less urgent one would slow the prompts down.
                    most -= 1
                    continue
                # Nobody jumps the queue for a seat, or a large generation could wait for ever.
                if seating and not generation.slot:
                    seating = self._seat(generation)
                if not generation.slot:
                    continue
                prompt_room -= len(generation.given) - generation.position
            chosen.append(generation)
        return chosen, not seating

    def release(self, generation: HiggsGeneration) -> None:
        """A pass in flight may still write these pages, but it runs before their next holder's."""
        if generation.slot:
            self._seated.remove(generation)
            self._slots.append(generation.slot)
            self.pages.release(generation.pages)
            generation.slot, generation.pages = 0, []

    def _unseat(self, generation: HiggsGeneration) -> None:
        self.release(generation)
        generation.rewind()

    def _seat(self, generation: HiggsGeneration) -> bool:
        count = pages_for(len(generation.prefill.tokens) + generation.limit)
        while not (self._slots and (claim := self.pages.claim(count, generation.prefill.voice))):
            idlest = min(self._seated, key=lambda seated: seated.last_step)
            if self._step - idlest.last_step < IDLE_STEPS:
                return False
            self._unseat(idlest)
        generation.slot, generation.pages, generation.position = (
            self._slots.pop(),
            claim[0],
            claim[1] * PAGE,
        )
        self._seated.add(generation)
        self._runner.seat(generation.slot, generation.pages, generation.settings, generation.recent)
        return True

    def _plan(
        self, generations: Sequence[HiggsGeneration], stack: int
    ) -> tuple[Pass, list[HiggsGeneration]]:
        plan, drawing = Pass(), []
        places, draws = plan.places, plan.draws
        tokens, prompt_room = 0, PROMPT_TOKENS
        runs_audio = stack == len(self._runner.network.stacks) - 1
        for generation in generations:
            if tokens == PASS_TOKENS:
                break
            if generation.position < len(generation.given):
                count = self._plan_prompt(
                    plan, generation, stack, min(prompt_room, PASS_TOKENS - tokens)
                )
                tokens, prompt_room = tokens + count, prompt_room - count
                if generation.position < len(generation.given):
                    continue
            elif runs_audio:
                places += generation.slot, generation.position
                generation.position += 1
                tokens += 1
            else:
                continue
            draws += tokens - 1, generation.drawn, generation.key + generation.drawn
            generation.drawn += 1
            drawing.append(generation)
        return plan, drawing

    def _plan_prompt(self, plan: Pass, generation: HiggsGeneration, stack: int, room: int) -> int:
        """Add as many of the generation's given tokens as fit and belong to this stack."""
        if not room:
            return 0
        ids = generation.given[generation.position : generation.position + room]
        if len(self._runner.network.stacks) > 1:
            is_audio = ids[:, 0] < self._runner.rules.classes
            ids = ids[np.logical_and.accumulate(is_audio == bool(stack))]
        plan.given.append((len(plan.places) // 2, ids))
        for position in range(generation.position, generation.position + len(ids)):
            plan.places += generation.slot, position
        generation.position += len(ids)
        return len(ids)

    def _share_prefixes(self, generations: Sequence[HiggsGeneration]) -> None:
        for generation in generations:
            if generation.drawn == 1:
                self.pages.remember(
                    generation.prefill.voice, generation.pages[: generation.prefill.shared // PAGE]
                )

    def _deliver(
        self, outcome: Outcome, generations: list[HiggsGeneration], numbers: list[int]
    ) -> None:
        recent = outcome.wait()
        signs = self._runner.rules.read_signs(recent, np.array(numbers, np.int64))
        for generation, row, sign in zip(generations, recent[:, -1], signs.tolist(), strict=True):
            if generation.last_step != self._step:
                generation.unread = row, sign  # a paused take does not change
            elif generation.limit:
                generation.accept(row, sign)
