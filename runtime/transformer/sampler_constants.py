"""What the plain sampler and its fused twin must agree on."""

FAILED = -1  # sampled from logits that are not numbers
MIN_TEMPERATURE = 1e-5  # anything colder is greedy
MIX_A, MIX_B = 0x21F0AAAD, 0x735A2D97  # multipliers of a 32-bit avalanche hash


def is_greedy(temperature: float, top_k: int) -> bool:
    """Whether noise has no say, so that another try would give the same tokens."""
    return temperature < MIN_TEMPERATURE or top_k == 1
