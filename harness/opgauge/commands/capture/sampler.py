"""Decides which of a model's calls become cases, so that a long run takes no more than a short."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from opgauge.adapter import ModelCall
from opgauge.commands.capture.sample import Sample, take_sample, with_answer
from opgauge.core.errors import Unsupported, describe
from opgauge.ops.op import Op

_SHAPES_IN_A_PLACE = 4
"""Past these, a shape is taken only if it is twice the size of any before it."""
_MOST_FAILURES = 10
"""Of one line of one module. A later batch may have the answer that the first one lacks."""


@dataclass
class Group:
    """The calls that are the same but for their numbers, and share a case."""

    sample: Sample
    calls: int = 0
    callers: dict[str, None] = field(default_factory=dict)
    trained: set[str] = field(default_factory=set)
    """The tensors for which any of the calls asked a gradient."""


@dataclass
class _Place:
    """One line of one module, with one op, one set of parameters and one precision."""

    groups: dict[Hashable, Group] = field(default_factory=dict)
    """By shapes and strides."""
    largest: int = 0


class Sampler:
    """The `Listener` of a capture."""

    def __init__(self, ops: Mapping[str, Op], max_elements: int, max_cases: int) -> None:
        self._ops, self._max_elements, self._max_cases = ops, max_elements, max_cases
        self._places: dict[Hashable, _Place] = {}
        self._cases: Counter[str] = Counter()
        self._failures: dict[Hashable, list[str]] = defaultdict(list)
        self.groups: dict[Hashable, Group] = {}
        self.left_out: Counter[tuple[str, str]] = Counter()
        self.remarks: list[str] = []

    def missed(self, name: str, reason: str) -> None:
        self.left_out[name, reason] += 1

    def called(self, call: ModelCall) -> None:
        """A call that has been seen before costs two look-ups, and touches no tensor."""
        op = self._ops[call.op]
        params = tuple(item for item in call.params.items() if item[0] not in op.tensors)
        origin = (call.op, call.precision, call.module, call.line)
        place, form = self._places.get((origin, params)) or _Place(), (call.shapes, call.strides)
        if form not in place.groups:
            size = math.prod(call.shapes[0])
            if len(place.groups) >= _SHAPES_IN_A_PLACE and size < 2 * place.largest:
                return self.missed(op.name, "the same line already has cases of other shapes")
            if self._cases[op.name] >= self._max_cases:
                return self.missed(op.name, f"it has reached max_cases={self._max_cases}")
            failures = self._failures[origin]
            if len(failures) >= _MOST_FAILURES:
                return self.missed(op.name, failures[-1])
            try:
                place.groups[form] = self._group_for(op, call)
            except Exception as error:
                is_worded = isinstance(error, Unsupported | ValueError)
                failures.append(str(error) if is_worded else describe(error))
                return self.missed(op.name, failures[-1])
            place.largest, self._places[origin, params] = max(place.largest, size), place
        place.groups[form].calls += 1

    def _group_for(self, op: Op, call: ModelCall) -> Group:
        """Of layers that make the same call, the one with the largest input gives the tensors."""
        sample = take_sample(op, call, self._max_elements)
        group = self.groups.get(sample.kind)
        if group is None:
            group = self.groups[sample.kind] = Group(with_answer(sample, call))
            self._cases[op.name] += 1
        elif sample.peak > group.sample.peak:
            group.sample = with_answer(sample, call)
        group.callers[sample.caller] = None
        group.trained.update(sample.trained)
        return group
