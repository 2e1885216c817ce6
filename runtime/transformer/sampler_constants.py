"""What the plain sampler and its fused twin must agree on."""

FAILED = -1  # sampled from logits that are not numbers
MIN_TEMPERATURE = 1e-5  # anything colder is greedy
MIX_A, MIX_B = 0x21F0AAAD, 0x735A2D97  # multipliers of a 32-bit avalanche hash
