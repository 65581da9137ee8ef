"""Writes a call as a stand-alone script. This runs in the worker."""

import itertools
import math
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opgauge.adapter import Dialect
from opgauge.core.arrays import Array, Shape, is_discrete
from opgauge.core.faults import DEATHS, SIDE_EFFECTS, Kind
from opgauge.core.quantities import Quantity
from opgauge.core.usage import Sequence
from opgauge.worker.call import Call, Step, matched, writable
from opgauge.worker.host import Host
from opgauge.worker.layouts import in_memory, laid_out
from opgauge.worker.observer import EDIT, decoy, retuned
from opgauge.worker.simulation import parameters
from opgauge.worker.writing.source import lines_run_by, op_source, with_imports_first

SIGNATURE = "Found by opgauge"
_TAKEN = (
    *("upstream", "result", "call", "record", "pullback", "gradient", "gradients", "leaves", "got"),
    *("expected", "before", "first", "second", "function", "tape", "outer", "inf", "nan"),
)
_LONGEST_PERIOD = 16
_LARGEST_WRITTEN = 2**30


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
    is_recorded: bool = False
    """Whether a value is wrong only while gradients are recorded."""


def script(host: Host, call: Call, claim: Claim) -> str:
    dialect = host.adapter.dialect(call.dtype)
    call, claim = _with_plain_names(call, claim)
    definitions, expression = _call_source(host, call, claim)
    names, guard = ", ".join(call.tensors), host.guard(call)
    arrays, output = call.laid_out(guard), claim.quantity.name
    if claim.quantity.is_gradient:
        ((output, upstream),) = call.upstreams[0].items()
        arrays["upstream"] = laid_out(upstream, call.upstream_layout, guard)
    if claim.quantity.order == 2:
        arrays |= {f"along_{name}": call.directions[name].copy() for name in call.differentiate}
    if call.sequence in (Sequence.INTERLEAVED, Sequence.INFERENCE, Sequence.REFILLED):
        arrays |= {f"other_{name}": array for name, array in decoy(call).laid_out().items()}
    if len(call.outputs) > 1:
        expression += f"[{call.outputs.index(output)}]"
    action = _action(dialect, call, claim)
    tensors = [f"{name} = {tensor_source(dialect, name, array)}" for name, array in arrays.items()]
    versions = ", ".join(f"{name} {version}" for name, version in host.adapter.versions().items())
    heading = [
        f"{SIGNATURE} with {versions}.",
        "",  # in its first two lines, Python would take `coding: x` in a cause for the encoding
        *textwrap.wrap(f"{claim.heading}: {claim.cause}", 96),
    ]
    before, after = _assertion(dialect, arrays, claim)
    pieces = [
        "import re\nfrom math import inf, nan",
        dialect.imports,
        definitions,
        f"def call({names}):\n    return {expression}",
    ]
    if other := _retuned(call):
        pieces.append(f"def other_call({names}):\n    return {_call_source(host, other, claim)[1]}")
    pieces += ["\n".join([*tensors, *before, action]), "\n".join(after)]
    return "".join(f"# {line}".rstrip() + "\n" for line in heading) + with_imports_first(pieces)


def _with_plain_names(call: Call, claim: Claim) -> tuple[Call, Claim]:
    """A user's name for a tensor may hold a dot, or be one that the script has a use for."""

    def plain(name: str) -> str:
        return name.replace(".", "_") + "_" * (name in _TAKEN and name in call.tensors)

    def renamed(by_name: Mapping[str, Any]) -> dict[str, Any]:
        return {plain(name): value for name, value in by_name.items()}

    plainly = replace(
        call,
        steps=tuple(replace(s, positional=tuple(map(plain, s.positional))) for s in call.steps),
        differentiate=tuple(map(plain, call.differentiate)),
        tensors=renamed(call.tensors),
        layouts=renamed(call.layouts),
        directions=renamed(call.directions),
    )
    return plainly, replace(
        claim, quantity=claim.quantity._replace(name=plain(claim.quantity.name))
    )


def _retuned(call: Call) -> Call | None:
    return retuned(call) if call.sequence == Sequence.INTERLEAVED and call.differentiate else None


def _action(dialect: Dialect, call: Call, claim: Claim) -> str:
    """The lines that set `result`."""
    is_gradient, names = claim.quantity.is_gradient, list(call.tensors)
    words = {"tensors": ", ".join(names), "wrt": claim.quantity.name if is_gradient else names[0]}
    others = ", ".join(f"other_{name}" for name in names)
    record = dialect.record.format(**words) + "\nresult, pullback = record({tensors})\n".format(
        **words
    )
    if claim.quantity.order == 2:
        return dialect.second.format(
            tensors=words["tensors"],
            wrt=words["wrt"] if words["wrt"] in names else "upstream",
            leaves=", ".join(call.differentiate),
            directions=", ".join(f"along_{name}" for name in call.differentiate),
        )
    if call.sequence == Sequence.INTERLEAVED and dialect.record and call.differentiate:
        between = f"{record}_, other_pullback = record({others})"
        between += f"\nother_call({others})" if _retuned(call) else ""
        return between + "\nresult = pullback(upstream)\nother_pullback(upstream)" * is_gradient
    if call.sequence == Sequence.TWICE and dialect.record:
        twice = "first = pullback(upstream)\nsecond = pullback(upstream)"
        return record + twice + "\nresult = second" * is_gradient
    if call.sequence == Sequence.EDITED and dialect.record and is_gradient:
        edit = dialect.refill.format(tensor="result", values=EDIT)
        return f"{record}{edit}\nresult = pullback(upstream)"
    if claim.is_recorded and dialect.record:
        return record.rstrip()
    if is_gradient:
        return dialect.backward.format(**words)
    forward = dialect.forward.format(**words)
    if call.sequence == Sequence.INTERLEAVED:
        return f"{forward}\ncall({others})"
    if call.sequence == Sequence.REFILLED:
        refills = [dialect.refill.format(tensor=f"other_{name}", values=name) for name in names]
        return "\n".join([f"call({others})", *refills, dialect.forward.format(tensors=others)])
    if call.sequence == Sequence.INFERENCE:
        return dialect.inference.format(**words, others=others)
    return forward


def _call_source(host: Host, call: Call, claim: Claim) -> tuple[str, str]:
    definitions: dict[str, None] = {}
    lead = next(iter(call.tensors))
    copied = writable(host.in_place, call.tensors) if claim.quantity.is_gradient else []
    passed = {name: f"{name} * 1" if name in copied else name for name in call.tensors}
    expression = passed[lead]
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
        arguments = [expression, *(passed[name] for name in step.positional)]
        own = None if step.parameters is None else parameters(host)
        if own is not None:
            expression = _of_module(
                host.adapter.dialect(call.dtype), function, arguments, own, step
            )
            continue
        arguments += [f"{name}={name}" for name in step.keywords]
        arguments += [f"{name}={value!r}" for name, value in step.params]
        expression = f"{function}({', '.join(arguments)})"
    return "\n".join(definitions), expression


def _of_module(
    dialect: Dialect, module: str, arguments: list[str], own: Iterable[str], step: Step
) -> str:
    names = matched(own, step.parameters or ())
    count = len(arguments) - len(names)
    pairs = (f"{name!r}: {tensor}" for name, tensor in zip(names, arguments[count:], strict=True))
    words = {"parameters": f"{{{', '.join(pairs)}}}", "tensors": ", ".join(arguments[:count])}
    return dialect.with_parameters.format(module=module, **words)


def _assertion(
    dialect: Dialect, arrays: Mapping[str, Array], claim: Claim
) -> tuple[list[str], list[str]]:
    """The lines that go before and after the call."""
    if claim.kind in SIDE_EFFECTS:
        shown = dialect.memory if claim.kind == Kind.STRAY_STORE else dialect.numbers
        sizes = {name: in_memory(array)[0].size for name, array in arrays.items()}
        contents = ", ".join(shown.format(tensor=name, size=size) for name, size in sizes.items())
        writing = ["result[...] = 7"] if claim.kind == Kind.ALIASES else []
        changed = f"assert repr([{contents}]) == before, 'the call changed its arguments'"
        return [f"before = repr([{contents}])"], [*writing, changed]
    if claim.kind == Kind.NARROWER_DTYPE:
        return [], [f"assert re.search(r'\\b{claim.dtype}\\b', str(result.dtype)), result.dtype"]
    numbers = dialect.numbers.format(tensor="result")
    if claim.element < 0:
        read = f"got = {numbers}  # a lazy framework computes nothing until it is read"
        return [], [read, f"assert tuple(result.shape) == {claim.shape}, result.shape"]
    test = f"abs(got - expected) <= {claim.tolerance:.3g}"
    if math.isnan(claim.expected):
        test = "got != got"
    elif claim.overflows:
        test = f"got == {math.copysign(math.inf, claim.expected)}"
    return [], [
        f"got = {numbers}[{claim.element}]",
        f"expected = {claim.expected!r}  # the exact answer for these inputs",
        f"assert {test}, f'expected {{expected}}, got {{got}}'",
    ]


def tensor_source(dialect: Dialect, name: str, array: Array) -> str:
    dtype, (memory, strides, offset) = array.dtype.name, in_memory(array)
    packed = dialect.tensor.format(values=_list(array.ravel()), dtype=dtype, shape=array.shape)
    if (array.flags.c_contiguous and memory.size == array.size) or not dialect.strided:
        return packed
    words = {"dtype": dtype, "shape": array.shape, "strides": tuple(strides), "offset": offset}
    if memory.size > _LARGEST_WRITTEN:
        return dialect.scattered.format(
            **words, bytes=array.strides, size=memory.size, name=name, tensor=packed
        )
    return dialect.strided.format(**words, bytes=array.strides, values=_list(memory))


def _list(flat: Array) -> str:
    """A short Python expression for a flat array, with its repeats written as products."""
    values = flat if is_discrete(flat) else flat.astype(np.float64)
    for end, side in ((-1, "{} + {}"), (0, "{1} + {0}")):  # guards, and the room before an offset
        ordered = values[:: 2 * end + 1]
        is_same = (ordered == ordered[:1]) | (np.isnan(ordered) & np.isnan(ordered[:1]))
        if not is_same.all() and (count := int(is_same.argmin())) > 4 * _LONGEST_PERIOD:
            others = flat[:-count] if end else flat[count:]
            return side.format(_list(others), f"[{values[end].item()}] * {count}")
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
