"""The pages of a key-value cache: who holds which, and the shared prefixes."""

from collections import OrderedDict
from collections.abc import Hashable, Sequence

PAGE = 64  # tokens


def pages_for(tokens: int) -> int:
    return -(-tokens // PAGE)


def gap_after(prefix: int) -> int:
    """The rows that a prefix of so many tokens leaves unused in its last page.

    What follows begins a new page, so that the whole prefix can be shared and none of it copied.
    """
    return -prefix % PAGE


class Pages:
    """Counts the sequences that hold each page. Page 0 is never lent: padding tokens write there.

    Remembered prefixes hold at most a quarter of the pages, and give way to any sequence.
    """

    def __init__(self, count: int) -> None:
        self.capacity = count - 1
        # The pages that a sequence holds, or several.
        self.lent = 0
        self._free = list(range(count - 1, 0, -1))
        self._holders = [0] * count
        self._prefixes: OrderedDict[Hashable, Sequence[int]] = OrderedDict()
        self._remembered: set[int] = set()

    @property
    def free(self) -> int:
        return len(self._free)

    def allocate(
        self, count: int, prefix: Hashable = None, leaving: int = 0
    ) -> tuple[list[int], bool] | None:
        """Lend ``count`` pages and say whether the first of them already hold ``prefix``.

        ``None`` means that fewer than ``leaving`` would be left.
        """
        shared = self._prefixes.get(prefix, ())
        needed = count - len(shared)
        newly_lent = needed if shared and self._holders[shared[0]] else count
        if self.lent + newly_lent + leaving > self.capacity:
            return None
        self._hold(shared)
        if shared:
            self._prefixes.move_to_end(prefix)
        while needed > self.free:
            self.forget(next(k for k, held in self._prefixes.items() if not self._holders[held[0]]))
        own = [self._free.pop() for _ in range(needed)]
        self._hold(own)
        return [*shared, *own], bool(shared)

    def release(self, pages: Sequence[int]) -> None:
        for page in pages:
            self._holders[page] -= 1
            if not self._holders[page]:
                self.lent -= 1
                if page not in self._remembered:
                    self._free.append(page)

    def remember(self, prefix: Hashable, pages: Sequence[int]) -> None:
        """Keep pages that nobody writes again, for sequences that start the same way."""
        limit = self.capacity // 4
        if prefix in self._prefixes or not 0 < len(pages) <= limit:
            return
        self._prefixes[prefix] = pages
        self._remembered.update(pages)
        while len(self._remembered) > limit:
            self.forget(next(iter(self._prefixes)))

    def forget(self, prefix: Hashable) -> None:
        pages = self._prefixes.pop(prefix, ())
        self._remembered.difference_update(pages)
        self._free += [page for page in pages if not self._holders[page]]

    def _hold(self, pages: Sequence[int]) -> None:
        for page in pages:
            self.lent += not self._holders[page]
            self._holders[page] += 1
