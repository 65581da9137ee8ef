"""Times one call on one backend. This runs in the worker."""

import gc
import math
import re
import statistics
import time
import timeit
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from opgauge.core.arrays import Array, Shape
from opgauge.core.errors import Unsupported, describe
from opgauge.core.faults import Fault, Timing
from opgauge.worker.call import Call, Outcome
from opgauge.worker.host import Host
from opgauge.worker.observer import Observer

_WARM_UP_SECONDS = 0.004
_BEYOND_CACHE_BYTES = 256 * 2**20
# As Python and NumPy, torch on a CPU and a GPU, TensorFlow, XLA and the kernel's killer say it.
_OUT_OF_MEMORY = re.compile(
    r"MemoryError|can't allocate memory|not enough memory|[Oo]ut of memory"
    r"|ResourceExhaustedError|RESOURCE_EXHAUSTED|\(SIGKILL\)"
)


@dataclass(frozen=True)
class Prepared:
    status: Timing = Timing.TIMED
    cause: str = ""
    first_call_seconds: float = np.nan
    peak_bytes: float = np.nan
    moved_bytes: int = 0
    """The least that the call must read and write."""
    outcome: Outcome | None = None
    """What the first call and a later one returned, if that was asked for."""


def prepare(
    host: Host, call: Call, shapes: Mapping[str, Shape], backward: bool, keep: bool
) -> Prepared:
    """Tiles the tensors to `shapes`, places them, and makes the first calls."""
    release(host)
    adapter, observer = host.adapter, Observer(host, call) if keep else None
    try:
        with host.scope(call.dtype):
            call = tiled_call(call if backward else call.forward_only(), shapes)
            tensors, arrays = host.place(call), call.tensors
            item_bytes = next(iter(arrays.values())).itemsize
            written = item_bytes * sum(math.prod(shapes[name]) for name in call.outputs)
            moved = written + sum(array.nbytes for array in arrays.values())
            if backward:
                tensors.insert(0, host.place_upstream(call, call.upstreams[0]))
                moved += written + sum(arrays[name].nbytes for name in call.differentiate)
            program = host.program(call, backward=backward)
            call = replace(call, tensors={}, upstreams=())  # frees the host's copies
            del arrays
            run = partial(program, *tensors)
            adapter.synchronize(tensors)
            start = time.perf_counter()
            adapter.synchronize(result := run())
            first = time.perf_counter() - start
            _keep(observer, result, backward)
            del result
            peak = adapter.peak_bytes(program, *tensors)
            host.held |= {"run": run, "dtype": call.dtype}
        sample(host, _WARM_UP_SECONDS)
        if observer:
            with host.scope(call.dtype):
                _keep(observer, run(), backward)
    except Unsupported as error:
        return Prepared(Timing.UNSUPPORTED, str(Fault.of_exception(error)))
    except Exception as error:
        return failed(describe(error))
    return Prepared(
        Timing.TIMED, "", first, peak, int(moved), observer.outcome if observer else None
    )


def _keep(observer: Observer | None, result: Any, backward: bool) -> None:
    if observer:
        observer.keep_value(result[0] if backward else result)
    if observer and backward:
        observer.keep_gradients(result[1])


def failed(cause: str) -> Prepared:
    return Prepared(Timing.TOO_LARGE if _OUT_OF_MEMORY.search(cause) else Timing.ERROR, cause)


def sample(host: Host, seconds: float) -> float:
    """The median of as many calls as took about `seconds` the last time."""
    held = host.held
    evict = (
        partial(host.adapter.copy, _large_buffer(host)) if host.adapter.device != "cpu" else None
    )
    gc.disable()
    try:
        with host.scope(held["dtype"]):
            start = time.perf_counter()
            count = max(1, round(seconds / held["each"])) if "each" in held else 1
            times = host.adapter.time(held["run"], count, evict)
            held["each"] = (time.perf_counter() - start) / count
    finally:
        gc.enable()
    return statistics.median(times)


def release(host: Host) -> None:
    for key in ("run", "each"):
        host.held.pop(key, None)


def copy_rate(host: Host) -> float:
    """The bytes per second that a plain copy reads and writes on this backend's device."""
    if host.adapter.device == "cpu":  # into memory that is already mapped
        times = timeit.repeat(
            partial(np.copyto, *np.ones((2, _BEYOND_CACHE_BYTES), np.uint8)), number=1
        )
    else:
        with host.scope("float32"):
            times = host.adapter.time(partial(host.adapter.copy, _large_buffer(host)), 20, None)
    return 2 * _BEYOND_CACHE_BYTES / statistics.median(times)


def _large_buffer(host: Host) -> Any:
    """Copying it empties a GPU's cache."""
    if "buffer" not in host.held:
        with host.scope("float32"):  # which picks TensorFlow's device
            host.held["buffer"] = host.adapter.place(np.zeros(_BEYOND_CACHE_BYTES // 4, np.float32))
    return host.held["buffer"]


def tiled_call(call: Call, shapes: Mapping[str, Shape]) -> Call:
    """At full size, with its first upstream alone."""

    def at_full_size(arrays: Mapping[str, Array]) -> dict[str, Array]:
        return {name: _tiled(array, shapes[name]) for name, array in arrays.items()}

    upstreams = tuple(map(at_full_size, call.upstreams[:1]))
    return replace(call, tensors=at_full_size(call.tensors), upstreams=upstreams)


def _tiled(array: Array, shape: Shape) -> Array:
    if array.shape == shape:
        return array
    repeats = [-(-full // own) for own, full in zip(array.shape, shape, strict=True)]
    return np.tile(array, repeats)[tuple(map(slice, shape))]
