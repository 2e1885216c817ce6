"""What any network needs: checkpoints, devices, kernels and transformers."""

import os
import time

# Source files that have changed since this may not be the code that is running.
IMPORTED_AT = time.time()

# On a CPU, oneDNN and torch's wrapper of it each keep the plans for 1,024 shapes of convolution.
# A clip's length is hardly ever seen twice, and the plans for each hold tens of megabytes of the
# heap. The sizes are read once, at the first convolution, and have no other setting.
for _cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_cache, "64")
