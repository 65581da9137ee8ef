"""Samples as the files of specs that a person can read."""

import hashlib
import io
import itertools
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import LiteralScalarString

from opgauge.commands.capture.sample import Sample
from opgauge.commands.capture.sampler import Group
from opgauge.core.arrays import Array, shape_text
from opgauge.core.quantities import gradient_of

Named = Mapping[str, Mapping[str, Group]]
"""By op, and by the name of the case."""
_HEADER = "# Written by opgauge.capture. The tensors are your model's own data.\n"
_LONGEST_NAME, _MOST_CALLERS = 200, 100


def by_op_and_name(groups: Iterable[Group]) -> Named:
    named: dict[str, dict[str, Group]] = {}
    for group in groups:
        sample = group.sample
        taken = named.setdefault(sample.op.name, {})
        name = f"{_printable(sample.caller)}/{shape_text(sample.cut.full_shape)}"
        names = itertools.chain([name], (f"{name}/{n}" for n in itertools.count(2)))
        taken[next(each for each in names if each not in taken)] = group
    return named


def files(named: Named) -> dict[str, str | Array]:
    """A spec for each op, and the tensors, by their paths in the folder."""
    contents: dict[str, str | Array] = {}
    for op, groups in named.items():
        cases = []
        for name, group in groups.items():
            inputs = {}
            for tensor, array in group.sample.arrays.items():
                path = f"tensors/{op}-{tensor}-{_digest(array)}.npy"
                contents[path] = array
                inputs[tensor] = _in_line({"file": path, "shape": list(array.shape)})
            cases.append(_case(name, group) | {"inputs": inputs})
        contents[f"{op}.yaml"] = _HEADER + _yaml({"op": op, "cases": cases})
    return contents


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def cut_remark(sample: Sample) -> str:
    kept = shape_text(sample.arrays[sample.op.lead].shape)
    return f", cut to {kept}" if sample.is_cut else ""


def _case(name: str, group: Group) -> dict[str, Any]:
    sample, op = group.sample, group.sample.op
    asked = [q for q in op.optional_gradients if q in map(gradient_of, group.trained)]
    usual = [q for q in op.quantities if not q.is_gradient or q.name in sample.arrays]
    case = {
        "name": name,
        "note": LiteralScalarString("\n".join(_note(group)) + "\n"),
        "dtypes": _in_line([sample.dtype]),
        "pinned": _in_line(sample.pinned),
        "params": _in_line(sample.params),
        "layout": sample.layout != "contiguous" and sample.layout,
        "cut_from": sample.is_cut and _in_line(sample.cut.full_shape),
        "quantities": asked and _in_line([str(quantity) for quantity in usual + asked]),
    }
    return {key: value for key, value in case.items() if value}


def _note(group: Group) -> Iterator[str]:
    sample, lead = group.sample, group.sample.op.lead
    module = f"{_printable(sample.module)} at " if sample.module else ""
    yield f"From {module}{_printable(sample.line)}, of {count(group.calls, 'such call')}."
    others = [_printable(caller) for caller in group.callers if caller != sample.caller]
    if others:
        more = f" and {len(others) - _MOST_CALLERS} more" if len(others) > _MOST_CALLERS else ""
        listed = f"Also called by {', '.join(others[:_MOST_CALLERS])}{more}."
        yield from textwrap.wrap(listed, 90, break_long_words=False, break_on_hyphens=False)
    if sample.is_cut:
        yield f"Cut by rows to {sample.cut}."
    if sample.undefined:
        yield f"More rows have no exact answer: {sample.undefined}."
    for name, array in sample.arrays.items():
        own = zip(sample.shapes[name], sample.cut.window[name], strict=True)
        if array.shape != tuple(len(range(length)[rows]) for length, rows in own):
            yield f"Its {name} was broadcast from {list(sample.shapes[name])}."
    if sample.layout != "contiguous" or 0 in sample.strides:
        yield f"Its {lead} had the strides {list(sample.strides)}; the layout is the nearest."


def _printable(name: str) -> str:
    """On one line. A long name keeps its end, which tells most."""
    escaped = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)
    return escaped if len(escaped) <= _LONGEST_NAME else f"...{escaped[-_LONGEST_NAME:]}"


def _digest(array: Array) -> str:
    described = f"{array.dtype}{array.shape}".encode()
    return hashlib.sha256(described + array.tobytes()).hexdigest()[:12]


def _in_line(items: Any) -> Any:
    styled = CommentedMap(items) if isinstance(items, Mapping) else CommentedSeq(items)
    styled.fa.set_flow_style()
    return styled


def _yaml(data: Any) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.indent(sequence=4, offset=2)
    yaml.width = 1000
    yaml.dump(data, text)
    return text.getvalue()
