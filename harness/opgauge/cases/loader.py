"""Reads spec files into cases, and reports everything that is wrong with them at once."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from opgauge.cases.case import Case, case_name
from opgauge.cases.claims import broken_claims
from opgauge.cases.document import Document, Place, Problems, explain
from opgauge.cases.model import (
    MAX_CASES,
    MAX_ELEMENTS,
    MAX_TIMED_ELEMENTS,
    CaseSpec,
    Lengths,
    Source,
    SpecFile,
    checked_shape,
    listed,
)
from opgauge.cases.parameters import checked_param, checked_params
from opgauge.core import plugins
from opgauge.core.arrays import Shape
from opgauge.core.errors import UsageError, choose, unknown
from opgauge.core.formats import FORMATS
from opgauge.ops.answer import Undefined
from opgauge.ops.evaluation import require_answer
from opgauge.ops.op import Op
from opgauge.ops.registry import all_ops, find_op
from opgauge.worker.layouts import LAYOUTS

_LENGTHS = TypeAdapter(Lengths)
_MOST_VERIFIED = 2**20


def load_cases(
    paths: Iterable[str | PathLike[str]], seed: int | None = 0, timed: bool = False
) -> list[Case]:
    """The cases of spec files and folders. With a seed, their shapes and claims are verified."""
    problems: list[str] = []
    return _load(_files(paths, problems), seed, problems, timed)


def cases_for(op: Op, paths: Iterable[str | PathLike[str]]) -> list[Case]:
    """Of specs for an op that no plugin offers. Nothing is verified."""
    problems: list[str] = []
    return _load(_files(paths, problems), None, problems, ops={op.name: op})


def _files(paths: Iterable[str | PathLike[str]], problems: list[str]) -> list[Path]:
    files = []
    for path in map(Path, paths):
        found = plugins.yaml_files(path) if path.is_dir() else [path]
        if not found:
            problems.append(f"{path}: there is no .yaml or .yml file in this folder")
        files += found
    return list({file.resolve(): file for file in files}.values())


def shipped_cases(ops: Sequence[str] = ()) -> list[Case]:
    """The plugins' cases. Their own tests verify them, so that every run need not."""
    others = set(all_ops()) - set(ops) if ops else set()
    files = [file for file in plugins.shipped_files("ops") if file.stem not in others]
    order = {name: position for position, name in enumerate(all_ops())}
    cases = sorted(_read_once(tuple(files)), key=lambda case: order[case.op.name])
    return [case for case in cases if case.op.name not in others]


@cache
def _read_once(files: tuple[Path, ...]) -> list[Case]:
    return _load(list(files), None, [])


def _load(
    files: list[Path],
    seed: int | None,
    problems: list[str],
    timed: bool = False,
    ops: Mapping[str, Op] | None = None,
) -> list[Case]:
    shipped = {file.resolve() for file in plugins.shipped_files("ops")}
    cases: list[Case] = []
    names: dict[tuple[str, str], str] = {}
    for file in files:
        try:
            reader = _Reader(Document(file), names, seed, file.resolve() in shipped, timed)
            cases += reader.cases(ops or all_ops())
            problems += sorted(reader.document.problems, key=_line_number)
        except Problems as error:
            problems += error.lines
    if problems:
        raise Problems(problems)
    return cases


def _line_number(problem: str) -> int:
    return int(problem.split(": ")[0].rpartition(":")[2])


@dataclass
class _Reader:
    """Reads one file."""

    document: Document
    names: dict[tuple[str, str], str]
    """Where each case of the run was first seen."""
    seed: int | None
    """None skips verifying the cases."""
    shipped: bool
    timed: bool

    def cases(self, known: Mapping[str, Op]) -> Iterator[Case]:
        document = self.document
        document.validated(SpecFile, document.data)
        data = document.data if isinstance(document.data, dict) else {}
        ops = []
        for name in listed(data.get("op") or []):
            with self._reporting(["op"]):
                ops.append(known[choose("op", name, known)])
        entries = data["cases"] if isinstance(data.get("cases"), list) else []
        specs = [
            document.validated(CaseSpec, entry, ("cases", i)) for i, entry in enumerate(entries)
        ]
        count = len(ops) * sum(math.prod(map(len, spec.grid.values())) for spec in specs if spec)
        if len(self.names) + count > MAX_CASES:
            document.report(["cases"], f"{count:,} cases pass the limit of {MAX_CASES:,} in a run")
            return
        for op, (position, spec) in itertools.product(ops, enumerate(specs)):
            if spec:
                yield from self._expand(op, spec, ("cases", position))
            elif isinstance(entry := entries[position], dict):  # its arguments may hold more faults
                usable = {k: v for k in ("params", "inputs") if isinstance(v := entry.get(k), dict)}
                self._fixed_settings(
                    op, CaseSpec.model_construct(None, **usable), ("cases", position)
                )

    @contextmanager
    def _reporting(self, place: Place) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            self.document.report(place, explain(error.errors()[0]))
        except (ValueError, OverflowError) as error:
            self.document.report(place, str(error))

    def _expand(self, op: Op, spec: CaseSpec, place: Place) -> Iterator[Case]:
        before = len(self.document.problems)
        fixed = self._fixed_settings(op, spec, place)
        grid = {
            key: [self._setting(op, key, v, [*place, "grid", key, i]) for i, v in enumerate(values)]
            for key, values in spec.grid.items()
        }
        self._check_options(op, spec, place)
        if len(self.document.problems) > before:
            return
        for point in itertools.product(*grid.values()):
            varied = dict(zip(grid, point, strict=True))
            labels = {k: _label(v, grid[k]) for k, v in varied.items() if v is not None}
            settings = {k: v for k, v in (fixed | varied).items() if v is not None}
            with self._reporting(place):
                case = self._case(op, spec, case_name(spec.name, labels), settings)
                self._verify(case, place)
                yield case
            if len(self.document.problems) > before:
                return

    def _fixed_settings(self, op: Op, spec: CaseSpec, place: Place) -> dict[str, Any]:
        own = spec.model_dump(include={"family", "shape", "layout"}, exclude_none=True)
        settings = {key: self._setting(op, key, value, [*place, key]) for key, value in own.items()}
        for section, entries in (("params", spec.params), ("inputs", spec.inputs)):
            for key, value in entries.items():
                at = [*place, section, key]
                if section == "inputs" and key not in op.tensors:
                    self.document.report(at, unknown(f"{op.name} input", key, op.tensors))
                elif key in settings or key in spec.grid:
                    self.document.report(at, f"{key} is given twice in this case")
                else:
                    settings[key] = self._setting(op, key, value, at)
        return settings

    def _setting(self, op: Op, key: str, value: Any, place: Place) -> Any:
        limit = MAX_TIMED_ELEMENTS if self.timed else MAX_ELEMENTS
        with self._reporting(place):
            if key == "family":
                return choose(f"{op.name} family", value, op.families)
            if key == "layout":
                return choose("layout", value, LAYOUTS)
            if key == "shape":
                return tuple(checked_shape(_LENGTHS.validate_python(value), limit))
            if value is None and key in op.signature.parameters:
                return None
            if key not in op.tensors:
                return checked_param(op, key, value)
            if isinstance(value, str) and key in op.companions:
                return choose(f"kind of {key}", value, op.companions[key])
            source = self.document.validated(Source, value, place)
            checked_shape((source and source.shape) or [], limit)
            return source
        return None

    def _check_options(self, op: Op, spec: CaseSpec, place: Place) -> None:
        quantities, tensors = (
            list(map(str, op.quantities + op.optional_gradients)),
            [*op.tensors, *op.outputs],
        )
        for quantity in set(spec.quantities or ()) - set(quantities):
            self.document.report([*place, "quantities"], unknown("quantity", quantity, quantities))
        for name in set(spec.pinned) - set(tensors):
            self.document.report([*place, "pinned", name], unknown("tensor", name, tensors))
        for position, link in enumerate(spec.via):
            with self._reporting([*place, "via", position]):
                if link.op:
                    linked = find_op(link.op)
                    link.op, link.params = linked.name, checked_params(linked, link.params)
                    if absent := set(linked.required) - set(op.required):
                        raise UsageError(f"{link.op} needs {absent.pop()}, which {op.name} lacks")

    def _case(self, op: Op, spec: CaseSpec, name: str, settings: dict[str, Any]) -> Case:
        family, shape = settings.get("family"), settings.get("shape")
        if family and not (shape and all(shape)):
            raise UsageError("a family needs a shape, with no empty axis")
        if not family:
            if shape:
                raise UsageError("shape is for a family; give each input its own")
            if absent := [n for n in op.required if not isinstance(settings.get(n), Source)]:
                raise UsageError(f"{op.name} needs a family, or inputs with {' and '.join(absent)}")
        return Case(
            op,
            name,
            spec,
            params={key: settings[key] for key in op.defaults if key in settings},
            sources={key: settings[key] for key in op.tensors if key in settings},
            family=family,
            shape=shape,
            layout=settings["layout"],
            dtypes=tuple(name for name in FORMATS if name in spec.dtypes),
            file=self.document.path,
            shipped=self.shipped,
            is_users=not self.shipped,
        )

    def _verify(self, case: Case, place: Place) -> None:
        key = (case.op.name, case.name)
        if key in self.names:
            raise UsageError(f"duplicate case name {case.name!r}, first used at {self.names[key]}")
        self.names[key] = self.document.locate(place)
        if self.seed is None:
            return
        expect = case.spec.expect
        sample = case.leading_block(_MOST_VERIFIED) if self.timed else case
        if self.timed:
            for source in sample.sources.values():
                checked_shape(getattr(source, "shape", None) or [])
        tensors = sample.unrounded(self.seed, FORMATS["float64"])
        if case.spec.cut_from is not None:
            _check_cut(case, tensors[case.op.lead].shape)
        if not (expect and expect.undefined):
            case.op.require_fit(tensors, case.params)
        if not (expect or case.spec.printed):
            try:
                require_answer(case.op, tensors, case.params)
            except Undefined as reason:
                raise UsageError(
                    f"{case.name} has no exact answer, so nothing could be judged: {reason}; "
                    "add `expect: undefined` if that is meant"
                ) from None
        if (expect or case.spec.printed) and not self.timed:
            for section, complaint in broken_claims(case, self.seed):
                self.document.report([*place, section], f"{case.name}: {section}: {complaint}")


def _check_cut(case: Case, shape: Shape) -> None:
    op, full, rank = case.op, case.spec.cut_from or [], len(shape)
    if case.lead_shape is not None:
        raise UsageError("cut_from is for stored tensors; give a generated one its full shape")
    if len(full) != rank or any(not 0 < own <= n for own, n in zip(shape, full, strict=True)):
        raise UsageError(f"cut_from: {op.lead}, of shape {list(shape)}, is no part of {full}")
    whole = op.mixed_axes(rank, case.params) if rank and op.has_axis_for(rank, case.params) else ()
    for position, axis in enumerate(op.axes(op.lead, rank, rank)):
        if axis in whole and shape[position] != full[position]:
            raise UsageError(f"cut_from: {op.name} works along axis {position}, so that is not cut")


def _label(value: Any, choices: list[Any]) -> Any:
    """An array is named by its place in the grid."""
    if isinstance(value, Source):
        return f"#{[choice is value for choice in choices].index(True) + 1}"
    return value
