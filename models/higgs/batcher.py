"""Continuous batching: which tokens go in a pass, and who has a place in the cache."""

from collections.abc import Sequence

import numpy as np

from ..base import Progress
from ..transformer.pages import PAGE, Pages, pages_for
from .runner import PASS_TOKENS, SLOTS, Outcome, Plan, Runner
from .take import HiggsTake

# Prompts get no more of a pass than this, so playing streams keep their pace.
PROMPT_TOKENS = 384
# Steps that a take must have sat out before its pages can go to one that waits.
IDLE_STEPS = 32


class Batcher:
    """A take is seated with all the pages that it can need, so a seated take never waits."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.pages = Pages(runner.pages)
        # Whether a step reads the pass before its own, which keeps a GPU busy meanwhile.
        self.pipelined = runner.device.type == "cuda"
        self._slots = list(range(SLOTS - 1, 0, -1))
        self._seated: set[HiggsTake] = set()
        self._flying: list[tuple[Outcome, list[HiggsTake], list[int]]] = []
        self._step = 0

    def step(self, takes: Sequence[HiggsTake], most: int | None) -> Progress:
        try:
            return self._advance(takes, most or PASS_TOKENS)
        except Exception:
            # What the failed pass wrote is unknown, so every take starts again from its rows.
            self._flying = []
            for take in list(self._seated):
                self._unseat(take)
            raise

    def _advance(self, takes: Sequence[HiggsTake], most: int) -> Progress:
        self._step += 1
        for take in takes:
            take.last_step = self._step
            if take.unread and take.limit:
                drawn, take.unread = take.unread, None
                take.accept(*drawn)
        chosen, full = self._choose(takes, most)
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
        return Progress(len(chosen), sum(take.drawn >= books for take in drawing), full)

    def _choose(self, takes: Sequence[HiggsTake], most: int) -> tuple[list[HiggsTake], bool]:
        """The most urgent takes that can have a place in this pass, and whether it is full."""
        chosen: list[HiggsTake] = []
        seating, prompt_room = True, PROMPT_TOKENS * len(self._runner.network.stacks)
        for take in takes:
            if take.drawn >= take.limit:
                continue
            if len(chosen) == most:
                return chosen, True
            if not take.slot or take.position < len(take.given):
                if prompt_room <= 0:
                    # Its place stays empty, or a less urgent take would slow the prompts down.
                    most -= 1
                    continue
                # Nobody jumps the queue for a seat, or a large take could wait for ever.
                if seating and not take.slot:
                    seating = self._seat(take)
                if not take.slot:
                    continue
                prompt_room -= len(take.given) - take.position
            chosen.append(take)
        return chosen, not seating

    def release(self, take: HiggsTake) -> None:
        """A pass in flight may still write these pages, but it runs before their next holder's."""
        if take.slot:
            self._seated.remove(take)
            self._slots.append(take.slot)
            self.pages.release(take.pages)
            take.slot, take.pages = 0, []

    def _unseat(self, take: HiggsTake) -> None:
        self.release(take)
        take.rewind()

    def _seat(self, take: HiggsTake) -> bool:
        count = pages_for(len(take.prompt.tokens) + take.limit)
        while not (self._slots and (claim := self.pages.claim(count, take.prompt.voice))):
            idlest = min(self._seated, key=lambda seated: seated.last_step)
            if self._step - idlest.last_step < IDLE_STEPS:
                return False
            self._unseat(idlest)
        take.slot, take.pages, take.position = self._slots.pop(), claim[0], claim[1] * PAGE
        self._seated.add(take)
        self._runner.seat(take.slot, take.pages, take.settings, take.recent)
        return True

    def _plan(self, takes: Sequence[HiggsTake], stack: int) -> tuple[Plan, list[HiggsTake]]:
        plan, drawing = Plan(), []
        places, draws = plan.places, plan.draws
        tokens, prompt_room = 0, PROMPT_TOKENS
        runs_audio = stack == len(self._runner.network.stacks) - 1
        for take in takes:
            if tokens == PASS_TOKENS:
                break
            if take.position < len(take.given):
                count = self._plan_prompt(plan, take, stack, min(prompt_room, PASS_TOKENS - tokens))
                tokens, prompt_room = tokens + count, prompt_room - count
                if take.position < len(take.given):
                    continue
            elif runs_audio:
                places += take.slot, take.position
                take.position += 1
                tokens += 1
            else:
                continue
            draws += tokens - 1, take.drawn, take.key + take.drawn
            take.drawn += 1
            drawing.append(take)
        return plan, drawing

    def _plan_prompt(self, plan: Plan, take: HiggsTake, stack: int, room: int) -> int:
        """Add as many of the take's given tokens as fit and belong to this stack."""
        if not room:
            return 0
        ids = take.given[take.position : take.position + room]
        if len(self._runner.network.stacks) > 1:
            is_audio = ids[:, 0] < self._runner.rules.classes
            ids = ids[np.logical_and.accumulate(is_audio == bool(stack))]
        plan.given.append((len(plan.places) // 2, ids))
        for position in range(take.position, take.position + len(ids)):
            plan.places += take.slot, position
        take.position += len(ids)
        return len(ids)

    def _share_prefixes(self, takes: Sequence[HiggsTake]) -> None:
        for take in takes:
            if take.drawn == 1:
                self.pages.remember(take.prompt.voice, take.pages[: take.prompt.shared // PAGE])

    def _deliver(self, outcome: Outcome, takes: list[HiggsTake], numbers: list[int]) -> None:
        recent = outcome.wait()
        signs = self._runner.rules.read_signs(recent, np.array(numbers, np.int64))
        for take, row, sign in zip(takes, recent[:, -1], signs.tolist(), strict=True):
            if take.last_step != self._step:
                take.unread = row, sign  # a paused take does not change
            elif take.limit:
                take.accept(row, sign)
