"""The same scan on a GPU, with a thread for each block. This runs in the worker."""

from typing import Any

import numba_cuda  # noqa: F401  (without it, `numba.cuda` is an older one that takes no DLPack)
import numpy as np
from numba import cuda

from opgauge.core.arrays import Array
from opgauge.worker.sweep.columns import BLOCK, STATISTICS
from opgauge.worker.sweep.scan import scan_block

_THREADS = 64
_scan_block = cuda.jit(device=True)(scan_block)


@cuda.jit  # type: ignore[untyped-decorator]
def _scan_blocks(got: Any, first_bits: int, spans: Any, statistics: Any) -> None:
    block = cuda.grid(1)
    if block < statistics.shape[0]:
        for column in range(STATISTICS):
            statistics[block, column] = 0
        _scan_block(got, block, first_bits, spans, statistics)


def scan_on_gpu(got: Any, first_bits: int, spans: Array) -> Array:
    """`got` is the framework's own finished tensor, which numba-cuda takes by DLPack."""
    blocks = got.shape[0] // BLOCK
    statistics = cuda.device_array((blocks, STATISTICS), np.float32)
    launch = _scan_blocks[-(-blocks // _THREADS), _THREADS]
    launch(got, first_bits, cuda.to_device(spans), statistics)
    return statistics.copy_to_host()
