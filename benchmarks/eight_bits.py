"""What the benchmarks of 8-bit weights share: the flag, and a peer to judge their error by."""

import torch
import torch.nn.functional as F

TYPES = {None: None, "int8": torch.int8, "fp8": torch.float8_e4m3fn}


def add_quantization(parser):
    parser.add_argument("--quantization", choices=["int8", "fp8"], help="as for `legato serve`")


def serve_flags(quantization):
    return ("--quantization", quantization) if quantization else ()


def round_layers(layers, quantization):
    """Make transformers' layers round each product's two sides, in the plainest way there is."""

    def rounded(x):
        largest = 127 if quantization == "int8" else 448
        scale = x.float().abs().amax(-1, keepdim=True).clamp(min=1e-20) / largest
        steps = (x / scale).round() if quantization == "int8" else x / scale
        return (steps.to(TYPES[quantization]).float() * scale).to(x.dtype)

    for module in layers.modules() if quantization else ():
        if isinstance(module, torch.nn.Linear):
            module.forward = lambda x, weight=module.weight: F.linear(rounded(x), rounded(weight))
