"""Who has a place in the key-value cache."""

from collections.abc import Container

from ...runtime.transformer.pages import PAGE, Pages, gap_after, pages_for
from .arrivals import Arrivals
from .generation import HiggsGeneration
from .runner import Runner, Seating

# Steps that a generation must have sat out before its pages can go to any that waits.
IDLE_STEPS = 32
# Seconds by which one that is running must be further ahead of its listener than one that waits,
# to give way. Its cache has to be rebuilt later, so the two should not change places often.
LEAD_TO_GIVE_WAY = 2.0


class Seats:
    """A generation gets pages as it goes. When they run out, whoever can best wait gives up theirs.

    That one keeps the rows that it has accepted, and goes on from them when its turn comes.
    """

    def __init__(self, runner: Runner, arrivals: Arrivals) -> None:
        self._runner, self._arrivals = runner, arrivals
        self.pages = Pages(runner.pages)
        self._slots = list(range(runner.pages - 1, 0, -1))
        self._seated: dict[HiggsGeneration, None] = {}

    @property
    def share(self) -> float:
        """The part of the cache that a generation holds on average, with its room to grow."""
        count = len(self._seated)
        return (self.pages.lent / count + 1) / self.pages.capacity if count else 0.0

    def seat(self, generation: HiggsGeneration) -> bool:
        """Give it the pages for its prompt, if that leaves one for each of the others to grow."""
        prefill, gap = generation.prefill, gap_after(generation.prefill.shared)
        count = pages_for(len(generation.given) + gap)
        if not (claim := self.pages.claim(count, prefill.prefix, leaving=len(self._seated))):
            return False
        generation.slot, (generation.pages, known) = self._slots.pop(), claim
        generation.position = prefill.shared if known else 0
        generation.page_end = count * PAGE - gap
        self._seated[generation] = None
        lengths = prefill.shared, len(prefill.tokens), len(generation.given)
        sampling = generation.key, generation.settings, generation.recent
        self._runner.seat(generation.slot, Seating(generation.pages, *lengths, *sampling))
        self._arrivals.expect(generation)
        return True

    def seat_in_place_of_others(
        self, generation: HiggsGeneration, step: int, safe: Container[HiggsGeneration]
    ) -> bool:
        for other in self._by_patience(step, safe):
            ahead = other.lead > generation.lead + LEAD_TO_GIVE_WAY
            if not ahead and step - other.last_step < IDLE_STEPS:
                break
            self.unseat(other)
            if self.seat(generation):
                return True
        return False

    def grow(self, generation: HiggsGeneration) -> bool:
        """Give it one more page, if there is one."""
        if not (claim := self.pages.claim(1)):
            return False
        generation.pages += claim[0]
        generation.page_end += PAGE
        self._runner.list_pages(generation.slot, generation.pages)
        return True

    def grow_in_place_of_others(
        self, generation: HiggsGeneration, step: int, safe: Container[HiggsGeneration]
    ) -> bool:
        for other in self._by_patience(step, safe):
            if other is not generation:
                self.unseat(other)
                if self.grow(generation):
                    return True
        return False

    def share_prefix(self, generation: HiggsGeneration) -> None:
        """Its prompt has been run, so others in its voice need not."""
        prefill = generation.prefill
        self.pages.remember(prefill.prefix, generation.pages[: pages_for(prefill.shared)])

    def release(self, generation: HiggsGeneration) -> None:
        """A pass in flight may still write these pages, but it runs before their next holder's."""
        if generation.slot:
            del self._seated[generation]
            self._slots.append(generation.slot)
            self._arrivals.forget(generation.slot)
            self.pages.release(generation.pages)
            generation.slot, generation.pages, generation.feeding = 0, [], False

    def unseat(self, generation: HiggsGeneration) -> None:
        self.release(generation)
        generation.rewind()

    def unseat_all(self) -> None:
        for generation in list(self._seated):
            self.unseat(generation)

    def _by_patience(self, step: int, safe: Container[HiggsGeneration]) -> list[HiggsGeneration]:
        """The idle first, then those furthest ahead of their listeners, then the newest.

        One whose last row is in flight is about to leave anyway.
        """

        def patience(generation: HiggsGeneration) -> tuple[int, float]:
            return max(step - generation.last_step - IDLE_STEPS, -1), generation.lead

        staying = (g for g in reversed(self._seated) if g.drawn < g.limit or g.last_step < step)
        return sorted((each for each in staying if each not in safe), key=patience, reverse=True)
