"""Runs an op on a range of float32 inputs, a chunk at a time. This runs in the worker."""

import sys

import numpy as np

from opgauge.adapter import Function
from opgauge.core.arrays import Array, reuse_freed_pages
from opgauge.core.errors import Unavailable
from opgauge.worker.call import Call
from opgauge.worker.host import Host
from opgauge.worker.sweep.columns import BLOCK, STATISTICS

_CHUNK_ON_CPU, _CHUNK_ON_DEVICE = 2**18, 2**23
"""Inputs in one call: few enough to stay in a CPU's cache, or enough to hide a GPU's launch."""


def scan(host: Host, call: Call, first_bits: int, count: int, spans: Array) -> dict[int, Array]:
    """The blocks' statistics by column, without the many columns that are all zeros."""
    try:
        from opgauge.worker.sweep.scan import scan_outputs
    except ModuleNotFoundError as error:
        install = f"{sys.executable} -m pip install {error.name}"
        raise Unavailable(f"a float32 sweep needs {error.name}; run: {install}") from None

    reuse_freed_pages()
    adapter, size = host.adapter, _chunk(host)
    statistics = np.zeros((count // BLOCK, STATISTICS), np.float32, "F")
    with host.scope("float32"):
        outputs = _outputs(host, call)
        for bits, rows in zip(
            range(first_bits, first_bits + count, size),
            np.split(statistics, count // size),
            strict=True,
        ):
            inputs = adapter.float32_range(bits, size)
            got = adapter.fetch(outputs(inputs))
            if bits == first_bits and host.function:
                _require_unchanged(adapter.fetch(inputs), bits)
            scan_outputs(_float32(got, size), bits, spans, rows)
    return {k: column for k, column in enumerate(statistics.T) if column.view(np.uint32).max()}


def blocks(host: Host, call: Call, first_bits: list[int]) -> Array:
    """The outputs of some blocks, from the very calls that `scan` made."""
    size, chunk, got, picked = _chunk(host), None, np.empty(0), []
    with host.scope("float32"):
        outputs = _outputs(host, call)
        for bits in first_bits:
            if bits - bits % size != chunk:
                chunk = bits - bits % size
                got = host.adapter.fetch(outputs(host.adapter.float32_range(chunk, size)))
            picked.append(got[bits % size : bits % size + BLOCK].copy())
    return np.concatenate(picked)


def files_used(host: Host) -> dict[str, str]:
    """The digests of those that the function has come to use, if they are being noted."""
    return host.witness.news() if host.witness else {}


def _chunk(host: Host) -> int:
    return _CHUNK_ON_CPU if host.adapter.device == "cpu" else _CHUNK_ON_DEVICE


def _require_unchanged(inputs: Array, first_bits: int) -> None:
    bits = np.arange(first_bits, first_bits + inputs.size, dtype=np.uint32)
    if not np.array_equal(inputs, bits.view(np.float32), equal_nan=True):
        raise ValueError("the function overwrites its input")


def _outputs(host: Host, call: Call) -> Function:
    """From a chunk of inputs to their values, or their gradients."""
    program = host.program(call, backward=bool(call.differentiate))
    if not call.differentiate:
        return program
    if "ones" not in host.held:
        host.held["ones"] = host.adapter.place(np.ones(_chunk(host), np.float32))
    return lambda inputs: program(host.held["ones"], inputs)[1][0]


def _float32(got: Array, size: int) -> Array:
    if got.shape != (size,):
        raise ValueError(f"the result has shape {list(got.shape)} for an input of [{size}]")
    if got.dtype.kind != "f" or got.itemsize < 4:
        raise ValueError(f"the result is {got.dtype}, which is narrower than float32")
    return got.astype(np.float32, copy=False)  # a wider result is rounded, as its user would
