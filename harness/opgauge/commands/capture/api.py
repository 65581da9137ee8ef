"""`opgauge.capture`: writes the losses and activations that a model calls as specs."""

import os
import pkgutil
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from opgauge.cases.model import MAX_ELEMENTS
from opgauge.commands.capture import specs
from opgauge.commands.capture.folder import SUMMARY, Folder
from opgauge.commands.capture.sampler import Sampler
from opgauge.core import plugins
from opgauge.core.errors import OpgaugeError, UsageError
from opgauge.ops.registry import all_ops

_MOST_LINES = 20


@dataclass
class Capture:
    """What was captured. It is filled in when the block ends."""

    folder: Path
    cases: dict[str, list[str]] = field(default_factory=dict)
    """Their names, by op."""
    left_out: dict[tuple[str, str], int] = field(default_factory=dict)
    """How many calls got no case, by function and reason."""
    summary: str = ""


@contextmanager
def capture(
    folder: str | os.PathLike[str], *, max_elements: int = 2**22, max_cases: int = 50
) -> Iterator[Capture]:
    """Writes the losses and activations that torch runs in the block to `folder`, as specs.

    A tensor is cut by rows to `max_elements`, and an op gets at most `max_cases`. The specs hold
    your data. docs/capture.md has the rules.
    """
    if not isinstance(folder, str | os.PathLike):
        raise UsageError(f"capture takes the folder to write, not a {type(folder).__name__}")
    if not (isinstance(max_elements, int) and 0 < max_elements <= MAX_ELEMENTS):
        raise UsageError(f"max_elements should be a whole number from 1 to {MAX_ELEMENTS:,}")
    if not (isinstance(max_cases, int) and max_cases > 0):
        raise UsageError("max_cases should be a whole number above 0")
    adapter = pkgutil.resolve_name(plugins.find_backend("torch").required().adapter)()
    destination, ops = Folder(folder), all_ops()
    destination.prepare()  # so that no long run ends in a refusal
    sampler, captured = Sampler(ops, max_elements, max_cases), Capture(destination.path)
    try:
        with adapter.watch(ops, sampler):
            yield captured
    except BaseException as error:
        sampler.remarks.append("The block raised an exception, so later calls are missing.")
        try:
            _finish(captured, sampler, destination, keep_earlier=not sampler.groups)
        except OpgaugeError as failure:  # which must not hide the user's own
            error.add_note(f"opgauge.capture failed too: {failure}")
        raise
    _finish(captured, sampler, destination, keep_earlier=False)


def _finish(captured: Capture, sampler: Sampler, folder: Folder, keep_earlier: bool) -> None:
    named = specs.by_op_and_name(sampler.groups.values())
    captured.cases = {op: list(groups) for op, groups in named.items()}
    captured.left_out = dict(sampler.left_out)
    if folder.earlier_files():
        fate = "kept" if keep_earlier else "replaced" if named else "removed"
        sampler.remarks.append(f"The earlier capture in {folder.name} was {fate}.")
    captured.summary = "\n".join(_summary(named, sampler, folder.name))
    if not keep_earlier:
        files = specs.files(named)
        folder.replace(files | {SUMMARY: f"{captured.summary}\n"} if files else {})
    print(captured.summary, file=sys.stderr)


def _summary(named: specs.Named, sampler: Sampler, folder: str) -> Iterator[str]:
    groups = list(sampler.groups.values())
    if groups:
        calls = sum(group.calls for group in groups)
        yield f"Captured {specs.count(len(groups), 'case')} from {specs.count(calls, 'call')}:"
    else:
        yield "Captured nothing: no torch call in the block gave a case."
    cases = [(op, name, group.sample) for op, each in named.items() for name, group in each.items()]
    for op, name, sample in cases[:_MOST_LINES]:
        yield f"  {op}, {sample.dtype}: {name}{specs.cut_remark(sample)}"
    if rest := cases[_MOST_LINES:]:
        cut = sum(sample.is_cut for _, _, sample in rest)
        ops = ", ".join(dict.fromkeys(op for op, _, _ in rest))
        yield f"  and {len(rest)} more, {cut or 'none'} of them cut: {ops}"
    for (name, reason), calls in sampler.left_out.items():
        yield f"Left out {specs.count(calls, 'call')} of {name}: {reason}."
    yield from sampler.remarks
    if groups:
        quoted = shlex.quote(folder)
        yield f"The specs hold your data. Next: `opgauge run {quoted}` or `opgauge bench {quoted}`"
