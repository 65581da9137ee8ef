"""Which cases, dtypes and backends a command takes."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from opgauge.cases.case import Case
from opgauge.core import plugins
from opgauge.core.backend import Backend
from opgauge.core.errors import BackendError, UsageError, choose, unknown
from opgauge.core.formats import dtype_name
from opgauge.ops.registry import find_op

Job = tuple[Case, str]
"""A case and a dtype."""
PROFILES = ("default", "full")


def as_list(value: Any) -> list[Any]:
    """None, one value or many, as a list without repeats."""
    if value is None:
        return []
    many = isinstance(value, Iterable) and not isinstance(value, str | type)
    return list(dict.fromkeys(value)) if many else [value]


@cache
def _pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(".*".join(map(re.escape, pattern.split("*"))) + "(/.*)?", re.DOTALL)


def matches(name: str, patterns: Iterable[str]) -> bool:
    """`*` stands for any text, and a grid's name for all of its cases."""
    return any(_pattern(pattern).fullmatch(name) for pattern in patterns)


@dataclass(frozen=True)
class Selection:
    """The filters of a command. An empty one lets everything through."""

    ops: tuple[str, ...] = ()
    backends: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    cases: tuple[str, ...] = ()
    profile: str = "default"

    @classmethod
    def of(
        cls,
        ops: Any = None,
        backends: Any = None,
        dtypes: Any = None,
        cases: Any = None,
        profile: str = "default",
    ) -> Self:
        return cls(
            tuple(as_list(find_op(op).name for op in as_list(ops))),
            tuple(as_list(_named_backend(name).name for name in as_list(backends))),
            tuple(as_list(map(dtype_name, as_list(dtypes)))),
            tuple(as_list(cases)),
            choose("profile", profile, PROFILES),
        )

    def admits(self, op: str, backend: str, dtype: str, case: str) -> bool:
        return (
            (not self.ops or op in self.ops)
            and (not self.backends or backend in map(without_python, self.backends))
            and (not self.dtypes or dtype in self.dtypes)
            and (not self.cases or matches(case, self.cases))
        )

    def jobs(self, cases: Sequence[Case]) -> list[Job]:
        """A filter that matches nothing is an error, since it would pass in silence."""
        jobs = [
            (case, dtype)
            for case in cases
            if (not self.ops or case.op.name in self.ops)
            and (not self.cases or matches(case.name, self.cases))
            for dtype in self._dtypes_of(case)
            if not self.dtypes or dtype in self.dtypes
        ]
        names = {case.name for case, _ in jobs}
        for pattern in self.cases:
            if not any(matches(name, [pattern]) for name in names):
                if not any(matches(case.name, [pattern]) for case in cases):
                    raise UsageError(unknown("case", pattern, {case.spec.name for case in cases}))
                raise UsageError(
                    f"the case {pattern!r} matches nothing that the other filters keep"
                )
        held = {*(case.op.name for case, _ in jobs), *(dtype for _, dtype in jobs)}
        if absent := [name for name in (*self.ops, *self.dtypes) if name not in held]:
            raise UsageError(f"the filter {absent[0]} matches no case")
        if not jobs:
            raise UsageError("there is no case to run")
        return jobs

    def _dtypes_of(self, case: Case) -> tuple[str, ...]:
        if self.profile == "full" or case.spec.profile == "default":
            return case.dtypes
        if case.spec.profile == "full":
            return ()
        # Cases that differ only in their values share a dtype, and so a compiled program.
        program = (case.op.name, case.shape, sorted(case.params.items()), sorted(case.sources))
        digest = hashlib.sha256(repr(program).encode()).digest()
        return (case.dtypes[digest[0] % len(case.dtypes)],)

    def find_backends(self, here: bool = True) -> tuple[list[Backend], dict[str, str]]:
        return plugins.chosen_backends(self.backends, here)


def units_of(jobs: Sequence[Job]) -> dict[str, Job]:
    """The jobs by a key that names them in a journal."""
    return {f"{case.op.name} {dtype} {case.name}": (case, dtype) for case, dtype in jobs}


def without_python(backend: str) -> str:
    return backend.partition("@")[0]


def _named_backend(name: str) -> Backend:
    plugins.backends()
    if cause := plugins.broken.get(re.split("[:@]", name)[0]):
        raise BackendError(f"{name} failed to start: its plugin does not import: {cause}")
    return plugins.find_backend(name)
