"""Writes a call as a stand-alone script. This runs in the worker."""

import itertools
import math
import textwrap
from dataclasses import dataclass

import numpy as np

from opgauge.adapter import Dialect
from opgauge.core.arrays import Array, Shape, is_discrete
from opgauge.core.faults import DEATHS, Kind
from opgauge.core.quantities import Quantity
from opgauge.worker.call import Call
from opgauge.worker.host import Host
from opgauge.worker.layouts import LAYOUTS, in_memory
from opgauge.worker.writing.source import lines_run_by, op_source, with_imports_first

SIGNATURE = "Found by opgauge"
_LONGEST_PERIOD = 16


@dataclass(frozen=True)
class Claim:
    """What the script asserts of the result, and the framework does not deliver."""

    heading: str
    quantity: Quantity
    shape: Shape
    dtype: str
    cause: str
    kind: Kind
    element: int = -1
    expected: float = math.nan
    tolerance: float = math.nan
    overflows: bool = False


def script(host: Host, call: Call, claim: Claim) -> str:
    dialect = host.adapter.dialect(call.dtype)
    definitions, expression = _call_source(host, call, claim)
    names = ", ".join(call.tensors)
    arrays = call.laid_out()
    action = dialect.forward.format(tensors=names)
    output = claim.quantity.name
    if claim.quantity.is_gradient:
        ((output, upstream),) = call.upstreams[0].items()
        arrays["upstream"] = LAYOUTS[call.upstream_layout](upstream)
        action = dialect.backward.format(tensors=names, wrt=claim.quantity.name)
    if len(call.outputs) > 1:
        expression += f"[{call.outputs.index(output)}]"
    tensors = [f"{name} = {tensor_source(dialect, array)}" for name, array in arrays.items()]
    versions = ", ".join(f"{name} {version}" for name, version in host.adapter.versions().items())
    heading = [
        f"{SIGNATURE} with {versions}.",
        "",  # in its first two lines, Python would take `coding: x` in a cause for the encoding
        *textwrap.wrap(f"{claim.heading}: {claim.cause}", 96),
    ]
    before, after = _assertion(dialect, call, claim)
    pieces = [
        "import re\nfrom math import inf, nan",
        dialect.imports,
        definitions,
        f"def call({names}):\n    return {expression}",
    ]
    pieces += ["\n".join([*tensors, *before, action]), "\n".join(after)]
    return "".join(f"# {line}".rstrip() + "\n" for line in heading) + with_imports_first(pieces)


def _call_source(host: Host, call: Call, claim: Claim) -> tuple[str, str]:
    definitions: dict[str, None] = {}
    lead = next(iter(call.tensors))
    expression = f"{lead} * 1" if host.in_place and claim.quantity.is_gradient else lead
    executed = None
    if host.function is None and claim.kind not in DEATHS:
        chain = host.chain(call.steps, tuple(call.tensors), native=True)
        with host.scope(call.dtype):
            tensors, package = host.place(call), type(host.adapter).__module__.partition(".")[0]
            executed = lines_run_by(lambda: host.adapter.trace(chain, *tensors), package)
    for step in call.steps:
        if step.op is None:
            expression = f"{expression} * {step.scale!r} + {step.shift!r}"
            continue
        source, function = op_source(host, step.op, executed)
        definitions[source] = None
        arguments = [expression, *step.positional, *(f"{name}={name}" for name in step.keywords)]
        arguments += [f"{name}={value!r}" for name, value in step.params]
        expression = f"{function}({', '.join(arguments)})"
    return "\n".join(definitions), expression


def _assertion(dialect: Dialect, call: Call, claim: Claim) -> tuple[list[str], list[str]]:
    """The lines that go before and after the call."""
    if claim.kind == Kind.OVERWRITES:
        names = ["upstream"] if claim.quantity.is_gradient else call.tensors
        contents = ", ".join(dialect.numbers.format(tensor=name) for name in names)
        changed = f"assert repr([{contents}]) == before, 'the call changed its arguments'"
        return [f"before = repr([{contents}])"], [changed]
    if claim.kind == Kind.NARROWER_DTYPE:
        return [], [f"assert re.search(r'\\b{claim.dtype}\\b', str(result.dtype)), result.dtype"]
    if claim.element < 0:
        return [], [f"assert tuple(result.shape) == {claim.shape}, result.shape"]
    test = f"abs(got - expected) <= {claim.tolerance:.3g}"
    if math.isnan(claim.expected):
        test = "got != got"
    elif claim.overflows:
        test = f"got == {math.copysign(math.inf, claim.expected)}"
    return [], [
        f"got = {dialect.numbers.format(tensor='result')}[{claim.element}]",
        f"expected = {claim.expected!r}  # the exact answer for these inputs",
        f"assert {test}, f'expected {{expected}}, got {{got}}'",
    ]


def tensor_source(dialect: Dialect, array: Array) -> str:
    dtype = array.dtype.name
    if array.flags.c_contiguous or not dialect.strided:
        return dialect.tensor.format(values=_list(array.ravel()), dtype=dtype, shape=array.shape)
    memory, strides, offset = in_memory(array)
    return dialect.strided.format(
        values=_list(memory),
        dtype=dtype,
        shape=array.shape,
        strides=tuple(strides),
        bytes=array.strides,
        offset=offset,
    )


def _list(flat: Array) -> str:
    """A short Python expression for a flat array, with its repeats written as products."""
    values = flat if is_discrete(flat) else flat.astype(np.float64)
    if values.size > _LONGEST_PERIOD:
        for period in range(1, _LONGEST_PERIOD + 1):
            if np.array_equal(values[period:], values[:-period], equal_nan=True):
                repeats, rest = divmod(values.size, period)
                tail = f" + {values[:rest].tolist()}" if rest else ""
                return f"{values[:period].tolist()} * {repeats}{tail}"
        if np.count_nonzero(values[1:] != values[:-1]) < _LONGEST_PERIOD:
            runs = itertools.groupby(values.tolist())
            return " + ".join(f"[{value}] * {len(list(run))}" for value, run in runs)
    return str(values.tolist())
