from hypothesis import given
from hypothesis import strategies as st

from legato.runtime.transformer.pages import Pages


@given(st.lists(st.tuples(st.integers(3, 12), st.sampled_from("abcd"), st.booleans()), max_size=40))
def test_only_a_prefix_is_ever_shared_and_every_page_comes_back(requests):
    pages, held, contents = Pages(25), [], {}
    for count, voice, release in requests:
        if release and held:
            pages.release(held.pop(0))
        if claim := pages.allocate(count, voice):
            lent, shared = claim[0], 2 * claim[1]
            assert len(set(lent)) == count and 0 not in lent
            assert [contents[page] for page in lent[:shared]] == [(voice, n) for n in range(shared)]
            assert not set(lent[shared:]) & {page for other in held for page in other}
            contents |= {page: (voice, n) for n, page in enumerate(lent)}
            pages.remember(voice, lent[:2])
            held.append(lent)
        assert pages.lent == len({page for lent in held for page in lent})
    for lent in held:
        pages.release(lent)
    assert pages.free >= 18, "prefixes hold a quarter at most"
    assert pages.allocate(24, None), "and they give way"


def test_the_prefix_that_was_used_longest_ago_goes_first():
    pages = Pages(17)
    for voice in "abac":
        lent, _ = pages.allocate(2, voice)
        pages.remember(voice, lent)
        pages.release(lent)
    assert [pages.allocate(2, voice)[1] for voice in "abc"] == [True, False, True]
