"""A plugin a framework: `__init__` lists it, `ops` holds its calls, `adapter` runs them."""

import os

CUDA_DRIVER = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"
