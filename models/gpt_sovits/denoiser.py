"""Takes canvases of many requests through the DiT together."""

from collections.abc import Sequence
from itertools import compress

import torch
from torch import Tensor

from ...runtime.devices.work import Work, complete
from .canvas import Branch, Canvas
from .dit import PASS_DOCUMENTS, PASS_FRAMES, Dit, DitLayout


class Denoiser:
    def __init__(self, dit: Dit, *, batched: bool) -> None:
        """Unless ``batched``, a pass holds one canvas, and takes many steps of the engine."""
        self._dit, self._batched = dit, batched

    def step(self, canvases: Sequence[Canvas]) -> list[Canvas]:
        """Move on the most urgent, and return those."""
        if not self._batched:
            self._resume(canvases[0])
            return [canvases[0]]
        chosen, frames, documents = [], PASS_FRAMES, PASS_DOCUMENTS
        for canvas in canvases:
            if canvas.footprint <= frames and len(canvas.branches) <= documents:
                chosen.append(canvas)
                frames, documents = frames - canvas.footprint, documents - len(canvas.branches)
        complete(self._pass(chosen))
        return chosen

    def _resume(self, canvas: Canvas) -> None:
        # Should it fail, the canvas is left with no work, and a retry begins the pass again.
        work, canvas.work = canvas.work or self._pass([canvas]), None
        for _ in work:
            canvas.work = work
            break

    def _pass(self, canvases: Sequence[Canvas]) -> Work[None]:
        dit, branches = self._dit, [branch for canvas in canvases for branch in canvas.branches]
        layout = yield from self._layout(branches)
        noisy = torch.cat([branch.canvas.noisy for branch in branches])
        conditions = torch.cat([branch.condition for branch in branches])
        entered = yield from dit.enter(noisy, conditions, *layout)
        early = yield from dit.early(entered, *layout)
        if any(canvas.threshold for canvas in canvases):
            late = yield from self._late_or_guessed(branches, layout, entered, early)
        else:
            late = yield from dit.late(early, *layout)
        velocities = yield from dit.leave(late, *layout)
        parts = velocities.split_with_sizes([canvas.footprint for canvas in canvases])
        for canvas, part in zip(canvases, parts, strict=True):
            canvas.advance(part)

    def _late_or_guessed(
        self, branches: Sequence[Branch], layout: DitLayout, entered: Tensor, early: Tensor
    ) -> Work[Tensor]:
        """The late blocks run only for the branches that cannot guess what they would give."""
        before, after = _by_branch(branches, entered), _by_branch(branches, early)
        late = {branch: branch.guess(after[branch]) for branch in _steady(before, after)}
        if rest := [branch for branch in branches if branch not in late]:
            if late:
                layout = yield from self._layout(rest)
                early = torch.cat([after[branch] for branch in rest])
            late |= _by_branch(rest, (yield from self._dit.late(early, *layout)))
            for branch in rest:
                branch.remember(before[branch], after[branch], late[branch])
        return torch.cat([late[branch] for branch in branches])

    def _layout(self, branches: Sequence[Branch]) -> Work[DitLayout]:
        modulations = []
        for branch in branches:
            time = branch.canvas.step / branch.canvas.steps
            modulations.append((yield from self._dit.modulation(time)))
        return DitLayout.of([len(branch.condition) for branch in branches], modulations)


def _steady(before: dict[Branch, Tensor], after: dict[Branch, Tensor]) -> list[Branch]:
    """One wait for the device serves them all."""
    asked = {
        branch: answer
        for branch in before
        if (answer := branch.steadiness(before[branch], after[branch])) is not None
    }
    return list(compress(asked, torch.stack([*asked.values()]).tolist())) if asked else []


def _by_branch(branches: Sequence[Branch], rows: Tensor) -> dict[Branch, Tensor]:
    parts = rows.split_with_sizes([len(branch.condition) for branch in branches])
    return dict(zip(branches, parts, strict=True))
