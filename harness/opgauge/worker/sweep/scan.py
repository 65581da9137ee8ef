"""Judges float32 outputs against fitted cubics. This runs in the worker."""

import os
from typing import Any

import numba
import numpy as np

from opgauge.core.arrays import Array
from opgauge.worker.sweep import columns as c
from opgauge.worker.sweep.columns import BLOCK

# A user's function, which is imported by now, is given an empty cache. The scan keeps its own.
if "OPGAUGE_NUMBA_CACHE_DIR" in os.environ:
    numba.config.CACHE_DIR = os.environ["OPGAUGE_NUMBA_CACHE_DIR"]

_INFINITY_BITS, _WITHOUT_SIGN = 0x7FF << 52, 2**63 - 1


@numba.njit(fastmath={"contract"}, error_model="numpy", cache=True)  # type: ignore[untyped-decorator]
def _scan_block(values: Any, bits: int, span: Any, out: Any) -> None:
    """Fills in one block's statistics, which start as zeros."""
    out[c.FIRST_GOT], out[c.LAST_GOT] = values[0], values[BLOCK - 1]
    must_be_nan = span[c.MODE] == c.MUST_BE_NAN
    if span[c.MODE] != c.FITTED and not must_be_nan:
        return

    step = 1.0 / span[c.LENGTH]
    origin = (bits - span[c.START]) * step
    c0, c1, c2, c3 = span[c.C0], span[c.C0 + 1], span[c.C0 + 2], span[c.C0 + 3]
    budget, budget_slope = span[c.BUDGET], span[c.BUDGET_SLOPE]
    bound, bound_slope = span[c.BOUND], span[c.BOUND_SLOPE]
    if not must_be_nan:
        # Most floats are so small or so large that nothing changes within a block.
        changes = np.int32(c1 != 0 or c2 != 0 or c3 != 0)
        for i in range(0 if changes else BLOCK):
            changes += np.int32(values[i] != values[0])
        distinct = BLOCK if changes else 1

        direction, breaks = np.float32(span[c.DIRECTION]), np.int32(0)
        for i in range(distinct - 1):
            breaks += np.int32(values[i + 1] * direction < values[i] * direction)
        if breaks:
            out[c.BREAKS], i = breaks, 0
            while not values[i + 1] * direction < values[i] * direction:
                i += 1
            out[c.FIRST_BREAK] = i + 1

        # Floats without a sign order as their bits do, NaN last, and integer maxima vectorise.
        largest: Any = 0
        for i in range(distinct):
            t = origin + np.int32(i) * step
            error = np.float64(values[i] - (c0 + t * (c1 + t * (c2 + t * c3))))
            largest = max(largest, error.view(np.int64) & _WITHOUT_SIGN)
        worst = np.int64(min(largest, _INFINITY_BITS)).view(np.float64)
        out[c.ULPS], out[c.USED] = worst / span[c.ULP], worst / (budget + origin * budget_slope)
        if worst <= bound + min(origin * bound_slope, (origin + BLOCK * step) * bound_slope):
            return

    failed, loud, loose, first, last = 0, 0, 0, BLOCK, 0
    for i in range(BLOCK):
        t = origin + np.int32(i) * step
        error = abs(values[i] - (c0 + t * (c1 + t * (c2 + t * c3))))
        fails = values[i] == values[i] if must_be_nan else not error <= budget + t * budget_slope
        failed += fails
        loud += fails and not abs(values[i]) < np.inf
        loose += not fails and error > bound + t * bound_slope
        first, last = min(first, i if fails else BLOCK), max(last, i if fails else 0)
    out[c.FAILED], out[c.LOOSE], out[c.FIRST_FAILED], out[c.LAST_FAILED] = (
        failed,
        loose,
        first,
        last,
    )
    out[c.LOUD] = loud
    if must_be_nan and failed:
        out[c.ULPS] = out[c.USED] = np.inf


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _scan_blocks(got: Any, first_bits: int, spans: Any, statistics: Any) -> None:
    span = np.searchsorted(spans[:, c.START], first_bits, "right") - 1
    for block in range(statistics.shape[0]):
        bits = first_bits + block * BLOCK
        if bits >= spans[span, c.START] + spans[span, c.LENGTH]:
            span += 1
        _scan_block(got[block * BLOCK : (block + 1) * BLOCK], bits, spans[span], statistics[block])


def scan_outputs(got: Array, first_bits: int, spans: Array, statistics: Array) -> None:
    """Fills in a row of statistics for each block."""
    got = np.ascontiguousarray(got).view()
    got.flags.writeable = False  # one signature to compile, whichever framework made it
    _scan_blocks(got, first_bits, spans, statistics)
