import os
import subprocess
import sys

import pytest
import torch

SCRIPT = """
import torch, legato.runtime
for length in [0, 0, *range(1, 100), 0]:
    torch.conv1d(torch.ones(2, 8, 1000 + length), torch.ones(8, 8, 7))
"""


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_onednn_keeps_a_recent_length_and_forgets_an_old_one():
    variables = {k: v for k, v in os.environ.items() if not k.endswith("CACHE_CAPACITY")}
    variables["ONEDNN_VERBOSE"] = "profile_create"
    log = subprocess.check_output([sys.executable, "-c", SCRIPT], env=variables, text=True)
    plans = [line for line in log.splitlines() if ",convolution," in line and "iw1000" in line]
    assert ["cache_miss" in line for line in plans] == [True, False, True]
