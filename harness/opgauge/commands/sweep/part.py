"""Sweeps one stretch of a dtype's bit patterns, and sums up what it finds."""

import json
import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from opgauge.commands.sweep import plan
from opgauge.core.arrays import Array
from opgauge.core.errors import BackendError, Unavailable
from opgauge.core.faults import DEATHS, Kind, Verdict
from opgauge.core.formats import FORMATS
from opgauge.core.quantities import Quantity
from opgauge.engine.process import Died
from opgauge.engine.session import Record
from opgauge.engine.subjects import Subject
from opgauge.judge.measurement import measure
from opgauge.judge.verdicts import Judgement, judge, verdict_on
from opgauge.results.rows import BinadeRow, PartRow
from opgauge.worker.call import Call, Outcome
from opgauge.worker.sweep import columns as c
from opgauge.worker.sweep import drive

PART = 2**26
MOST_RANGES = 16
_MOST_BLOCKS_AT_ONCE = 256


@dataclass(frozen=True)
class Part:
    op: str
    backend: str
    dtype: str
    quantity: str
    first_bits: int

    @property
    def key(self) -> dict[str, Any]:
        return {
            "op": self.op,
            "backend": self.backend,
            "dtype": self.dtype,
            "quantity": self.quantity,
        }


@dataclass
class PartFacts:
    """What `parts.parquet` holds of a part, as JSON. One that was not swept has a verdict alone."""

    inputs: int = 0
    verdict: str = ""
    cause: str = ""
    kind: str = ""
    first_bits: int = 0
    failed: int = 0
    loud: int = 0
    """How many of those that failed are NaN or infinite."""
    loose: int = 0
    breaks: int = 0
    first_break: int | None = None
    ranges: list[list[int]] = field(default_factory=list)
    ends: list[list[float]] = field(default_factory=list)
    """The first and the last result, each with the exact function's direction there."""
    worst: dict[str, dict[str, Any]] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)


def from_bits(bits: Any, dtype: str) -> Array:
    format = FORMATS[dtype]
    return np.asarray(bits).astype(f"uint{format.bits}").view(format.dtype)


def fewest_ranges(ranges: list[list[int]]) -> list[list[int]]:
    """Joins sorted ranges that touch, and then those that lie closest, down to `MOST_RANGES`."""
    if not ranges:
        return []
    firsts, lasts = np.array(ranges).T
    gaps = firsts[1:] - lasts[:-1]
    cuts = np.sort(
        [i for i in np.argsort(-gaps, kind="stable")[: MOST_RANGES - 1] if gaps[i] > 1]
    ).astype(int)
    return np.c_[firsts[np.r_[0, cuts + 1]], lasts[np.r_[cuts, -1]]].tolist()


class Sweeper:
    """The scan finds where to look; every number that is reported is then judged point by point."""

    def __init__(self, subject: Subject, part: Part) -> None:
        self.subject, self.part, self.format = subject, part, FORMATS[part.dtype]
        self.quantity = Quantity.parse(part.quantity)
        self.binade = round(1 / self.format.eps)
        self.block = min(c.BLOCK, self.binade)
        self.count = min(PART, 2**self.format.bits)
        self.statistics: Array
        self.directions: Array
        self.convention: str | None = None
        self.worst: dict[str, dict[str, Any]] = {}
        """The worst element by each measure."""

    def sweep(self) -> Record:
        """By the first of the subject's conventions that passes, as in a run."""
        part = self.part
        everything = np.arange(part.first_bits, part.first_bits + min(self.count, 2**16))
        trial = plan.trial_at(
            part.op, from_bits(everything if self.format.is_half else everything[:8], part.dtype)
        )
        call = trial.call(self.subject.named)
        call = call if self.quantity.is_gradient else call.forward_only()
        outcome, conventions = self.subject.worker.execute(call), self.subject.conventions(trial)
        first = judge(trial, outcome, self.quantity, conventions)
        if first.element < 0:
            return self._refusal(first)
        summaries = []
        for self.convention in conventions:
            self.worst = {}
            try:
                self._sweep(call, outcome)
            except Unavailable:
                raise
            except BackendError as error:
                kind = error.fault.kind if isinstance(error, Died) else Kind.RAISES
                return self._refusal(Judgement(Verdict.ERROR, str(error), kind))
            with np.errstate(all="ignore"):
                summaries.append((self.statistics[:, c.FAILED].sum(), self._summary()))
            if not summaries[-1][0]:
                break
        failed, summary = min(summaries, key=lambda each: each[0])
        if first.verdict == Verdict.WRONG and not failed:
            return self._refusal(replace(first, cause=f"on its first call: {first.cause}"))
        return summary

    def _sweep(self, call: Call, outcome: Outcome) -> None:
        self.statistics = np.zeros((self.count // self.block, c.STATISTICS), np.float32, "F")
        self.directions = np.zeros(len(self.statistics))
        with np.errstate(all="ignore"):
            if self.format.is_half:
                self._judge(np.arange(len(self.statistics)), outcome.arrays[self.quantity][0])
            else:
                self._scan(call)

    def _refusal(self, judgement: Judgement) -> Record:
        facts = PartFacts(verdict=judgement.verdict, cause=judgement.cause, kind=judgement.kind)
        return {"parts": [self._row(facts)]}

    def _row(self, facts: PartFacts) -> PartRow:
        if facts.kind not in DEATHS:
            facts.files = self.subject.worker.ask(drive.files_used)
        return PartRow(
            **self.part.key, first_bits=self.part.first_bits, facts=json.dumps(vars(facts))
        )

    def _scan(self, call: Call) -> None:
        part, ask = self.part, self.subject.worker.ask
        spans = plan.spans(part.op, self.quantity, self.convention)
        offsets = spans[:, c.START] - part.first_bits
        spans = spans[(offsets >= 0) & (offsets < self.count)]
        statistics = self.statistics
        for k, column in ask(drive.scan, call, part.first_bits, self.count, spans).items():
            statistics[:, k] = column
        lengths = (spans[:, c.LENGTH] // c.BLOCK).astype(int)
        modes, ulps, self.directions = (
            spans[:, k].repeat(lengths) for k in (c.MODE, c.ULP, c.DIRECTION)
        )

        def look_at(blocks: Array) -> None:
            for start in range(0, blocks.size, _MOST_BLOCKS_AT_ONCE):
                some = blocks[start : start + _MOST_BLOCKS_AT_ONCE]
                first_bits = (part.first_bits + some * c.BLOCK).tolist()
                self._judge(some, ask(drive.blocks, call, first_bits))

        unsure = modes == c.POINTWISE
        if part.first_bits % 2**31 == 0:  # a subnormal input may have been flushed, which is loose
            unsure[: c.BINADE // c.BLOCK] |= statistics[: c.BINADE // c.BLOCK, c.FAILED] > 0
        look_at(np.flatnonzero(unsure))
        errors, used, failed = (statistics[:, k].copy() for k in (c.ULPS, c.USED, c.FAILED))
        normal_errors = np.where(ulps > self.format.smallest_subnormal, errors, 0)
        scores = (errors, used, normal_errors, failed > 0)
        look_at(np.unique([np.where(unsure, -1, score).argmax() for score in scores]))
        # A fault that shows in one call and not in the next is still a fault.
        vanished = (statistics[:, c.FAILED] == 0) & (used > 1.01)
        statistics[vanished, c.FAILED] = failed[vanished]

    def _judge(self, blocks: Array, got: Array) -> None:
        """Judges whole blocks point by point."""
        part = self.part
        bits = part.first_bits + blocks[:, None] * self.block + np.arange(self.block)
        trial = plan.trial_at(part.op, from_bits(bits.ravel(), part.dtype))
        measured = measure(trial, self.quantity, 0, got, self.convention)
        truth, values, used, ulps = measured.truth, measured.got, measured.used, measured.ulps
        is_normal = np.abs(truth.value) >= self.format.smallest_normal
        measures = {"ulps": ulps, "used": used, "normal": np.where(is_normal, ulps, 0)}
        for name, scores in measures.items():
            i = int(scores.argmax())
            if scores[i] > self.worst.get(name, {}).get("score", -1):
                where = {
                    "input": float(trial.lead[i]),
                    "expected": truth.value[i],
                    "got": values[i],
                }
                self.worst[name] = {"score": float(scores[i]), **where}
                if name == "used":
                    found = verdict_on(measured)
                    self.worst[name] |= {"cause": found.cause, "kind": found.kind}

        rows = values.reshape(bits.shape)
        direction = plan.directions(trial, self.quantity, self.convention).reshape(bits.shape)
        breaks = (np.diff(rows) * direction[:, 1:] < 0) & (direction[:, 1:] == direction[:, :-1])
        fails = measured.is_wrong.reshape(bits.shape)
        columns = {
            c.ULPS: ulps.reshape(bits.shape).max(1),
            c.USED: used.reshape(bits.shape).max(1),
            c.FAILED: fails.sum(1),
            c.LOUD: (fails & ~np.isfinite(rows)).sum(1),
            c.LOOSE: measured.is_loose.reshape(bits.shape).sum(1),
            c.FIRST_FAILED: fails.argmax(1),
            c.LAST_FAILED: self.block - 1 - fails[:, ::-1].argmax(1),
            c.BREAKS: breaks.sum(1),
            c.FIRST_BREAK: breaks.argmax(1) + 1,
            c.FIRST_GOT: rows[:, 0],
            c.LAST_GOT: rows[:, -1],
        }
        for column, each in columns.items():
            self.statistics[blocks, column] = each
        self.directions[blocks] = np.where(direction[:, 0] == direction[:, -1], direction[:, 0], 0)

    def _summary(self) -> Record:
        part, statistics, directions = self.part, self.statistics, self.directions
        starts = part.first_bits + np.arange(len(statistics)) * self.block
        failing, broken = statistics[:, c.FAILED] > 0, statistics[:, c.BREAKS] > 0
        ends = statistics[failing][:, [c.FIRST_FAILED, c.LAST_FAILED]].astype(int)
        ranges = starts[failing, None] + ends
        steps = (statistics[1:, c.FIRST_GOT] - statistics[:-1, c.LAST_GOT]) * directions[1:]
        between = starts[1:][(steps < 0) & (directions[1:] == directions[:-1])]
        within = starts[broken] + statistics[broken, c.FIRST_BREAK].astype(int)
        failed, loud, loose, breaks = (
            int(statistics[:, k].sum(dtype=np.float64))
            for k in (c.FAILED, c.LOUD, c.LOOSE, c.BREAKS)
        )
        facts = PartFacts(
            first_bits=part.first_bits,
            inputs=self.count,
            failed=failed,
            loud=loud,
            loose=loose,
            breaks=breaks + between.size,
            first_break=min([*within[:1].tolist(), *between[:1].tolist()], default=None),
            ranges=fewest_ranges(ranges.tolist()),
            ends=[
                [float(statistics[i, k]), directions[i]]
                for i, k in ((0, c.FIRST_GOT), (-1, c.LAST_GOT))
            ],
            worst=self.worst,
        )
        by_binade = np.split(statistics, self.count // self.binade)
        inputs = from_bits(starts[:: self.binade // self.block], part.dtype).astype(np.float64)
        binades = [
            BinadeRow(
                **part.key,
                input=float(lowest or math.copysign(self.format.smallest_subnormal, lowest)),
                max_ulps=float(rows[:, c.ULPS].max()),
                budget_used=float(rows[:, c.USED].max()),
                failed=int(rows[:, c.FAILED].sum(dtype=np.float64)),
            )
            for lowest, rows in zip(inputs, by_binade, strict=True)
        ]
        return {"parts": [self._row(facts)], "binades": binades}
