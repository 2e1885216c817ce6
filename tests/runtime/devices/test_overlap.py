from functools import partial

import pytest

from legato.runtime.devices.overlap import Overlap


@pytest.mark.parametrize(
    ("enabled", "expected"), [(True, [[], [0], [1, 2], []]), (False, [[0], [1], [2], [3]])]
)
def test_a_step_collects_the_one_before_it_and_its_own_only_if_it_must(enabled, expected):
    overlap, collected = Overlap(enabled=enabled), []
    for step in range(4):
        collected.append([])
        overlap.defer(partial(lambda step: collected[-1].append(step), step))
        overlap.end_step(finish=step == 2)
    assert collected == expected
