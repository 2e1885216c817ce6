"""Rows on their way from passes to generations."""

from typing import NamedTuple

import numpy as np

from .generation import LONGEST_BLOCK, HiggsGeneration
from .rows import Ints, Rules
from .runner import Outcome


class Flight(NamedTuple):
    """A pass that has been launched, and who held each of its slots then."""

    outcome: Outcome
    tenancies: Ints


class Arrivals:
    """Rows wait here by slot, all of a pass at once, until a generation has a block or some news.

    Giving each generation its own row of every pass would take a sixth of a core at 1,000 callers.
    """

    def __init__(self, slots: int, rules: Rules) -> None:
        self._rules = rules
        self._holders: dict[int, HiggsGeneration] = {}
        # By slot: how often it has been given up, the rows that wait, and how many make a block.
        self._tenancies, self._counts, self._blocks = np.zeros((3, slots), np.int64)
        longest = max(LONGEST_BLOCK, rules.codebooks)
        self._rows, self._frames = np.empty((2, slots, longest, rules.codebooks), np.int64)

    def expect(self, generation: HiggsGeneration) -> None:
        """It has just been seated."""
        self._holders[generation.slot] = generation
        self._counts[generation.slot], self._blocks[generation.slot] = 0, generation.next_block

    def forget(self, slot: int) -> None:
        """Drop the slot's rows, both those that wait and any in flight."""
        del self._holders[slot]
        self._tenancies[slot] += 1

    def track(self, outcome: Outcome) -> Flight:
        return Flight(outcome, self._tenancies[outcome.slots])

    def land(self, flight: Flight) -> None:
        """Wait for a pass, and hand over whatever is then due."""
        outcome = flight.outcome
        wanted = self._tenancies[outcome.slots] == flight.tenancies
        slots, recent = outcome.slots[wanted], outcome.wait()[wanted]
        frames, signs = self._rules.read(recent, outcome.numbers[wanted])
        waiting = self._counts[slots]
        self._rows[slots, waiting], self._frames[slots, waiting] = recent[:, -1], frames
        self._counts[slots] = waiting + 1
        due = (signs != 0) | (waiting + 1 >= self._blocks[slots])
        for slot, sign in zip(slots[due].tolist(), signs[due].tolist(), strict=True):
            self.hand_over(slot, sign)

    def hand_over(self, slot: int, sign: int = 0) -> None:
        generation, count = self._holders[slot], self._counts.item(slot)
        generation.accept(self._rows[slot, :count], self._frames[slot, :count], sign)
        self._counts[slot], self._blocks[slot] = 0, generation.next_block
