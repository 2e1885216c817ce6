"""The seeds that Legato draws for callers who give none."""

import secrets

# Clear of the 32-bit numbers and the clock times that callers choose, and exact in JavaScript.
_DRAWN = range(10**10, 2 * 10**10)


def draw_seed() -> int:
    return secrets.choice(_DRAWN)


def voice_seed(seed: int) -> int:
    """The seed for work that is kept between utterances, such as an unheard reference.

    Drawn seeds all share one, so callers who give no seed do not wait for that work. It depends
    on the number alone, so a caller who gives a drawn seed back hears the same again.
    """
    return 0 if seed in _DRAWN else seed
