"""Counts the faulty kernels that are caught, and the sound ones that are rejected.

opgauge runs with its defaults. Beside it runs what people do today: `torch.testing.assert_close`
against torch's op on normal random inputs, for values and gradients, in the same dtypes.

    python benchmarks/catches.py [kernels | kernels.blind | kernels.blind_catalogue] [NAME_PART]
"""

import inspect
import sys

import numpy as np
import torch

import opgauge
from kernels.registry import load
from opgauge.core import plugins
from opgauge.core.arrays import is_discrete
from opgauge.core.formats import DEFAULT_DTYPES, FORMATS
from opgauge.ops.families.draw import Draw
from opgauge.ops.registry import find_op
from opgauge.worker.call import Call, Step
from opgauge.worker.host import Host

ROWS, COLUMNS = 32, 100
_KINDS = (
    "poisson_nll gaussian_nll soft_margin multilabel_soft_margin hinge_embedding margin_ranking"
)
_KINDS += " cosine_embedding triplet_margin multi_margin multilabel_margin"
_OF_THEIR_OWN = {f"{kind}_loss": (ROWS, COLUMNS) for kind in _KINDS.split()}
_OF_THEIR_OWN["ctc_loss"] = (50, 16, 20)
"""The shapes of the losses whose tensors are plain random ones of their own kinds."""


def random_tensors(kernel, format, rng):
    if (op := find_op(kernel.op)).name in _OF_THEIR_OWN:
        drawn = op.families["normal"](Draw(rng, _OF_THEIR_OWN[op.name], format, {}))
        return {name: a if is_discrete(a) else format.round(a) for name, a in drawn.items()}
    x, other = rng.normal(size=(2, ROWS, COLUMNS))
    if kernel.op == "binary_cross_entropy":
        x = 1 / (1 + np.exp(-x))
    if kernel.op in ("nll_loss", "kl_div"):
        x = x - np.log(np.exp(x).sum(1, keepdims=True))
    tensors = {"input": x}
    if kernel.op.startswith("binary"):
        tensors["target"] = (other > 0) * 1.0
    elif kernel.options.get("probability_targets") or kernel.op == "kl_div":
        tensors["target"] = np.exp(other) / np.exp(other).sum(1, keepdims=True)
    elif kernel.op in ("nll_loss", "cross_entropy"):
        tensors["target"] = rng.integers(COLUMNS, size=ROWS)
    elif kernel.op.endswith("_loss"):
        tensors["target"] = other
    elif kernel.op == "prelu":
        tensors["weight"] = np.full(COLUMNS, 0.25)
    return {name: a if is_discrete(a) else format.round(a) for name, a in tensors.items()}


def is_close(got, expected, dtype):
    got, expected = (
        torch.tensor(a.astype(np.float64)).to(getattr(torch, dtype)) for a in (got, expected)
    )
    try:
        torch.testing.assert_close(got, expected)
    except AssertionError:
        return False
    return True


def passes_assert_close(kernel):
    op, rng = find_op(kernel.op), np.random.default_rng(0)
    host = Host(
        plugins.find_backend(kernel.framework),
        kernel.function,
        kernel.options.get("in_place", False),
    )
    reference = Host(plugins.find_backend("torch"))
    params = {**op.defaults, **kernel.options.get("params", {})}
    if op.name == "threshold":  # torch has no defaults for it
        params |= {"threshold": 0.1, "value": 20.0}
    named = {k: v for k, v in params.items() if k in inspect.signature(kernel.function).parameters}
    for dtype in kernel.options.get("dtypes", DEFAULT_DTYPES):
        format = FORMATS[dtype]
        tensors = random_tensors(kernel, format, rng)

        def outcome(on, given, upstreams=(), dtype=dtype, tensors=tensors):
            step = Step(op.name, op.required[1:], params=tuple(given.items()))
            wrt = tuple(q.name for q in op.quantities if q.is_gradient and upstreams)
            wrt = wrt if kernel.options.get("gradients", True) else ()
            return on.execute(Call((step,), dtype, tensors, differentiate=wrt, upstreams=upstreams))

        if not (values := outcome(reference, params).arrays.get(op.quantities[0])):
            continue  # torch has no kernel for this dtype
        value = values[0]
        upstreams = ({"value": format.round(rng.normal(size=value.shape))},)
        expected, got = outcome(reference, params, upstreams), outcome(host, named, upstreams)
        if got.value_failure or got.gradient_failure:
            return False
        pairs = [(arrays[0], expected.arrays[q][0]) for q, arrays in got.arrays.items()]
        if not all(is_close(*pair, dtype) for pair in pairs):
            return False
    return True


def print_tally(kernels, rejected):
    faulty = {kernel.name for kernel in kernels if kernel.fault}
    print(f"\n{len(faulty)} faulty and {len(kernels) - len(faulty)} sound kernels")
    for method, names in rejected.items():
        print(f"{method:>12}: {len(names & faulty)} caught, {len(names - faulty)} false alarms")


def main(package="kernels", name_part=""):
    kernels = [kernel for kernel in load(package) if name_part in kernel.name]
    rejected = {"opgauge": set(), "assert_close": set()}
    for kernel in kernels:
        results = opgauge.check(
            kernel.function, kernel.op, framework=kernel.framework, **kernel.options
        )
        if not results.ok:
            rejected["opgauge"].add(kernel.name)
        if not passes_assert_close(kernel):
            rejected["assert_close"].add(kernel.name)
        mistaken = "" if results.ok == (kernel.fault is None) else "MISTAKEN "
        cause = " | ".join(f.cause for f in results.findings if f.fails) or "passes"
        print(f"{mistaken}{kernel.name} ({kernel.fault or 'sound'}): {cause}", flush=True)
    print_tally(kernels, rejected)


if __name__ == "__main__":
    main(*sys.argv[1:])
