import copy

from legato.session.frontend.usage import MOST_SERIES, OTHERS, Usage


def counts(usage):
    return {labels: series["characters"] for labels, series in usage.totals().items()}


def test_a_worker_goes_on_with_the_counts_of_the_one_that_it_replaces():
    usage = Usage(2)
    usage.of("kokoro", None).add("characters", 1)
    usage.of("piper", "red").add("characters", 2)
    for model in ("piper", "higgs", "piper"):
        worker = copy.copy(usage)  # As a new process has it: the memory, and nothing else.
        worker.use_row(1)
        worker.of(model, "red").add("characters", 5)
    assert counts(usage) == {("kokoro", "owner"): 1, ("piper", "red"): 12, ("higgs", "red"): 5}


def test_names_without_end_make_a_bounded_number_of_series_and_lose_no_count():
    usage = Usage()
    for number in range(MOST_SERIES + 10):
        usage.of(f"édition-{number}", "red").add("characters")
    usage.of("édition-0", "red").add("characters")
    counted = counts(usage)
    assert len(counted) == MOST_SERIES
    assert (counted["édition-0", "red"], counted[OTHERS]) == (2, 11)
