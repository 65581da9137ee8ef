"""The cases of a reference: each family, each size of each axis, and the call patterns."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from opgauge.cases.case import Case
from opgauge.cases.model import CaseSpec
from opgauge.cases.options import CheckOptions
from opgauge.cases.patterns import PAST_LAUNCH_LIMIT, Pattern, each_in_layout, patterns
from opgauge.cases.sizes import THOUSANDS, Sizer, Sizes
from opgauge.core.formats import DEFAULT_DTYPES
from opgauge.ops.inputs import class_axes
from opgauge.ops.reference import Reference
from opgauge.worker.host import Profile

DTYPES = ("float16", "bfloat16", "float32")
"""The default. float64 has no wider type to run the reference in."""
_AT_OTHER_SIZES = ("normal", "positive", "offset-up")
"""Terms of one sign show what a long sum loses, and an offset where it overflows."""
_COSTLY = 2**20
"""A case with a tensor this large takes seconds, so one family must do."""


@dataclass
class Generator:
    op: Reference
    sizer: Sizer
    options: CheckOptions
    dtypes: Sequence[str]
    fitted: Callable[[Sizes], Sizes | None]
    """Shrinks sizes until the reference has room. None if it does not take them."""
    has_room: Callable[[Sizes], bool] = lambda sizes: True
    _known: dict[tuple[int, ...], Sizes | None] = field(default_factory=dict)

    def families(self) -> Iterator[Case]:
        for family in self.op.families:
            yield from self._case(f"inputs/{family}", family, self.sizer.usual)

    def other_sizes(self) -> Iterator[Case]:
        usual = self.sizer.usual
        seen = [self._fit(usual)]
        for axis, wanted in self.sizer.others():
            if (sizes := self._fit(wanted)) and sizes not in seen:
                seen.append(sizes)
                name = f"sizes/{axis}={sizes[axis]}" if axis else "sizes/powers-of-two"
                is_long = axis and sizes[axis] > usual[axis]
                families = self._when_long(axis) if is_long else ["normal"]
                if axis in self.sizer.free and self.sizer.largest(sizes) > _COSTLY:
                    families = families[-1:]
                for family in families:
                    yield from self._case(f"{name}/{family}", family, wanted)

    def _when_long(self, axis: str) -> list[str]:
        masked = ["masked"] * (axis in class_axes(self.op.inputs))
        return [name for name in (*_AT_OTHER_SIZES, *masked) if name in self.op.families]

    def _fit(self, sizes: Sizes) -> Sizes | None:
        key = tuple(sizes.values())
        if key not in self._known:
            self._known[key] = self.fitted(sizes)
        return self._known[key]

    def _case(self, name: str, family: str, sizes: Sizes) -> Iterator[Case]:
        return self._sized(Case(self.op, name, CaseSpec(name=name), family=family), sizes)

    def _sized(self, case: Case, wanted: Sizes) -> Iterator[Case]:
        layouts = self.options.layouts
        if sizes := self._fit(wanted):
            yield replace(
                case,
                sizes=sizes,
                shape=self.op.inputs[self.op.lead].shape(sizes),
                layout=layouts[0] if layouts and "contiguous" not in layouts else "contiguous",
                dtypes=tuple(
                    d for d in self.dtypes if case.dtypes == DEFAULT_DTYPES or d in case.dtypes
                ),
                usage=replace(case.usage, guard=math.nan),
                gradients=self.options.named_gradients,
                integers={k: e.integers for k, e in self.op.inputs.items() if e.kind == "labels"},
                drawn_as=f"{case.family} {sizes}",
            )

    def patterns(self, profile: Profile) -> Iterator[Pattern]:
        found = patterns(self.op, replace(self.options, max_size=None), profile)
        if profile.has_strides:  # as the halves of a fused projection are, or channels last
            found += [each_in_layout(self.op, self.options, n) for n in ("padded", "permuted")]
        for pattern in found:
            if pattern.name == "long-axis":
                yield self._long_axes(pattern)
                continue
            cases = [
                c for case in pattern.cases if self._matters(case) for c in self._as_used(case)
            ]
            is_too_large = pattern.name == "distant" and bool(self.options.max_size)
            yield Pattern(pattern.name, cases, pattern.skipped or "max_size" * is_too_large)

    def _long_axes(self, pattern: Pattern) -> Pattern:
        cases: list[Case] = []
        for axis in self.sizer.free:
            sizes = self.sizer.beside(axis, PAST_LAUNCH_LIMIT, smallest=True)
            if sizes[axis] < PAST_LAUNCH_LIMIT or not self.has_room(sizes):
                continue  # shrunk, it would show nothing
            for family in ["normal", *{"masked"}.intersection(self._when_long(axis))]:
                name = f"calls/long-axis/{axis}/{family}"
                case = replace(pattern.cases[0], name=name, spec=CaseSpec(name=name), family=family)
                cases += self._sized(case, sizes)
        is_too_large = (self.options.max_size or math.inf) < 3 * PAST_LAUNCH_LIMIT
        return Pattern(pattern.name, cases, "max_size" if is_too_large else "sizes" * (not cases))

    def _as_used(self, case: Case) -> Iterator[Case]:
        sizes, rows = self.sizer.usual, self.sizer.rows
        is_reduced = any(not output.axes for output in self.op.outputs.values())
        if rows in self.sizer.free and case.name == "calls/distant":
            sizes[rows] = min(3, sizes[rows])
        if is_reduced and case.name == "calls/loss-scale/1024":
            # Many rows make gradients subnormal until they are scaled, and so do unlikely classes.
            if rows in self.sizer.free:
                sizes = self.sizer.within_limit(sizes | {rows: THOUSANDS})
            if class_axes(self.op.inputs) and "wide" in self.op.families:
                case = replace(case, family="wide")
        return self._sized(case, sizes)

    def _matters(self, case: Case) -> bool:
        """Whether its layout differs from the others, on a tensor of that rank."""
        ranks = {name: len(each.axes) for name, each in self.op.inputs.items()}
        laid_out = [(ranks[name], layout) for name, layout in case.usage.layouts]
        if layout := case.usage.upstream_layout:
            outputs = [output for output in self.op.outputs.values() if output.gradient]
            laid_out.append((max((len(o.axes.split()) for o in outputs), default=0), layout))
        lowest = {"transposed": 2, "permuted": 3, "expanded-last": 2, "expanded-all": 2}
        return all(rank >= lowest.get(layout, 1) for rank, layout in laid_out)
