"""Holds a GPU back, so that work which is not ordered after what it needs runs too early."""

import torch


def stall(milliseconds=20):
    """Keep the current stream busy for about so long, while the host goes on."""
    torch.cuda._sleep(int(milliseconds * 2e6))
