"""Every Triton kernel, as the families launch it, is compiled for cards that we cannot run on.

It takes minutes, so it runs only with ``--cards``.
"""

import ast
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from platformdirs import user_cache_path

from legato.models.installed import families

ROOT = Path(__file__).parents[3]
# What each card lacks.
LACKS = {
    "sm_86": {"fp8", "dependent launch", "TMA"},
    "sm_89": {"dependent launch", "TMA"},
    "sm_120": set(),
}
SHARED_BYTES = 99 << 10
each_card = pytest.mark.parametrize("card", LACKS)
pytestmark = pytest.mark.timeout(3600)


@pytest.fixture(scope="module")
def trials(request, tmp_path_factory):
    if not (extent := request.config.getoption("cards")):
        pytest.skip("compiles for minutes: give --cards=quick")
    from published_sizes import CHECKPOINTS, source_of

    folder = tmp_path_factory.mktemp("published")
    for name in CHECKPOINTS:
        source_of(name, folder)
    cache = str(user_cache_path("legato-tests") / "triton")
    environment = {"TRITON_CACHE_DIR": cache} | os.environ | {"TRITON_INTERPRET": "0"}

    def run(card):
        command = [sys.executable, ROOT / "tests/support/card_trial.py", card, folder]
        command += ["--all"] * (extent == "all")
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    with ThreadPoolExecutor() as pool:
        return dict(zip(LACKS, pool.map(run, LACKS), strict=True))


def compiled(trial):
    return [json.loads(line) for line in trial.stdout.splitlines()]


def jitted():
    """The decorators of every Triton function in the source."""
    found = {}
    for folder in ("codecs", "models", "runtime"):
        for path in (ROOT / folder).rglob("*.py"):
            module = ".".join(("legato", *path.relative_to(ROOT).with_suffix("").parts))
            for node in ast.walk(ast.parse(path.read_bytes())):
                decorators = [ast.unparse(each) for each in getattr(node, "decorator_list", ())]
                if any("jit" in each for each in decorators):
                    found[f"{module}.{node.name}"] = decorators
    return found


@each_card
def test_every_model_starts(trials, card):
    """Triton itself refuses a launch that the card has no room for."""
    assert trials[card].returncode == 0, trials[card].stderr[-4000:]


def test_no_family_and_no_kernel_is_left_out(trials):
    from published_sizes import CHECKPOINTS

    # A family that plans no memory never leaves the CPU.
    on_cards = {name for name, family in families().items() if family.memory}
    assert {each.family for each in CHECKPOINTS.values()} == on_cards
    rows = {card: compiled(trial) for card, trial in trials.items()}
    # A card may have no use for a function that kernels call, but each launches every kernel.
    called = {name for each in rows.values() for row in each for name in row["calls"]}
    for card in LACKS:
        assert jitted().keys() - called - {row["kernel"] for row in rows[card]} == set(), card


@each_card
def test_stages_that_do_not_fit_are_given_up(trials, card):
    rows, decorators = compiled(trials[card]), jitted()
    staged = {row["kernel"] for row in rows if "stages" in row["features"]}
    assert {name for name in staged if "Fitted" not in decorators[name]} == set()
    *_, too_large, taken = rows  # The trial ends with such a launch.
    assert too_large["shared"] > SHARED_BYTES >= taken["shared"]
    assert too_large["stages"] == taken["stages"] + 1


@each_card
def test_a_card_is_asked_for_just_the_features_that_it_has(trials, card):
    used = {feature for row in compiled(trials[card]) for feature in row["features"]}
    assert LACKS["sm_86"] - used == LACKS[card]


@each_card
def test_the_compilers_later_stages_add_no_shared_memory(trials, card):
    finished = [row for row in compiled(trials[card]) if "shared_in_the_end" in row]
    assert finished
    assert [row for row in finished if row["shared_in_the_end"] != row["shared"]] == []
