"""A large trial is judged in chunks. These judge small ones both ways, and compare."""

import gc
import math
from dataclasses import asdict, replace
from types import SimpleNamespace

import numpy as np
import pytest

from opgauge.cases.loader import shipped_cases
from opgauge.core import arrays
from opgauge.core.formats import DEFAULT_DTYPES
from opgauge.core.quantities import Quantity
from opgauge.engine.attempt import Attempt, measure_together
from opgauge.engine.disagreement import Disagreement
from opgauge.judge.chunks import chunks
from opgauge.judge.trial import Trial
from opgauge.ops import windows
from opgauge.ops.registry import all_ops
from opgauge.worker.call import Outcome

VALUE = Quantity("value")


def cut_small(patch, trial, pieces=3):
    """The same trial, made afresh under limits that cut it into about so many chunks."""
    patch.setattr(windows, "MOST_WHOLE", 0)
    patch.setattr(windows, "CHUNK", max(1, trial.lead.size // pieces))
    patch.setattr(arrays, "BLOCK", 1000)
    return Trial(trial.case, trial.format.name, trial.seed)


def truncate(truth):
    ulp = truth.format.ulp(truth.value)
    return np.trunc(truth.value / ulp) * ulp


def scattered(truth):
    """Errors of every kind, and some just inside the budget."""
    rng, value = np.random.default_rng(0), truth.value
    near = value + truth.budget * rng.uniform(0.4, 3, value.size)
    return np.choose(
        rng.integers(8, size=value.size), [np.nan, np.inf, 0, near, near, *[value] * 3]
    )


def last_tenth(truth):
    return np.where(np.arange(truth.size) >= 0.92 * truth.size, truth.value + 1, truth.value)


RESULTS = {
    "sound": lambda truth: truth.value,
    "scaled": lambda truth: truth.value * 1.25,
    "truncated": truncate,
    "scattered": scattered,
    "last": last_tenth,
}


def outcome_of(trial, result, convention=None):
    with np.errstate(all="ignore"):
        return Outcome(
            {
                quantity: [t.format.round(RESULTS[result](t)).reshape(t.shape) for t in truths]
                for quantity, truths in trial.truths(convention).items()
            }
        )


def findings(trial, outcomes, convention=None):
    """All that a row stores, for each outcome and quantity, and how far apart the outcomes are."""
    subject = SimpleNamespace(conventions=lambda _: (convention,))
    attempts = [Attempt(subject, trial, q, each) for each in outcomes for q in trial.quantities]
    pairs = [
        Disagreement(q, dict(enumerate(each.arrays[q][-1] for each in outcomes)))
        for q in trial.quantities
        if len(outcomes) > 1
    ]
    measure_together(trial, attempts, pairs)
    found = [asdict(attempt.judgement) for attempt in attempts]
    for evidence in (attempt.evidence for attempt in attempts if attempt.fails):
        found += [asdict(evidence.mildest), *map(asdict, evidence.faults)]
    rows = {i: SimpleNamespace(**dict.fromkeys(FIELDS, "")) for i in range(len(outcomes))}
    return found + [{"distance": row.distance} for pair in pairs for row in pair.rows(rows)]


FIELDS = ("op", "case", "dtype", "quantity", "backend", "verdict")


def assert_alike(found, expected):
    assert len(found) == len(expected)
    for ours, theirs in zip(found, expected, strict=True):
        assert not {k: (v, theirs[k]) for k, v in ours.items() if not is_same(k, v, theirs[k])}


def is_same(key, ours, theirs):
    """A sum in another order differs in the wide type's last digits: 1/2048 of a float64's."""
    if ours == theirs or not isinstance(ours, float):
        return ours == theirs
    noise = 0.01 if key in ("budget_used", "ulps", "inaccuracy", "distance", "worst") else 0
    return math.isclose(ours, theirs, rel_tol=1e-9, abs_tol=noise) or np.isnan([ours, theirs]).all()


def cases_of(op):
    """One of each way to call it, the last of which has the oddest numbers."""
    chosen = {}
    for case in shipped_cases([op]):
        if case.family and 100 <= np.prod(case.shape) <= 10_000 and not case.spec.via:
            sources = [(k, v) for k, v in case.sources.items() if isinstance(v, str)]
            key = case.params.get("reduction"), case.params.get("dim"), *sources
            chosen[key] = case
    return list(chosen.values())


def with_every_gradient(case):
    wanted = [*case.op.quantities, *case.op.optional_gradients]
    return replace(case, spec=case.spec.model_copy(update={"quantities": list(map(str, wanted))}))


@pytest.mark.parametrize("op", all_ops())
def test_chunks_change_no_verdict_count_or_stretch(op):
    were_cut = 0
    for number, case in enumerate(cases_of(op)):
        dtype = DEFAULT_DTYPES[(number + len(op)) % 4]
        whole = Trial(with_every_gradient(case), dtype, 0)
        results = list(RESULTS) if not number else ["sound", "scattered"]
        outcomes = [outcome_of(whole, result) for result in results]
        with pytest.MonkeyPatch.context() as patch:
            cut = cut_small(patch, whole)
            assert cut.undefined == whole.undefined
            found = findings(cut, outcomes)
        assert_alike(found, findings(whole, outcomes))
        were_cut += cut.is_large
    assert were_cut


@pytest.mark.parametrize("op", [name for name, op in all_ops().items() if op.conventions])
def test_each_convention_has_the_same_truths_in_chunks(op):
    cases = cases_of(op)
    for case in cases[-1:]:
        whole = Trial(case, "bfloat16", 0)
        expected = {name: whole.truths(name) for name in case.op.conventions}
        with pytest.MonkeyPatch.context() as patch:
            cut = cut_small(patch, whole, pieces=2)
            for name, truths in expected.items():
                assert cut.forms(name).keys() == truths.keys()
                for chunk in chunks(cut, name, *truths):
                    assert_part_of(chunk, truths)


def assert_part_of(chunk, truths):
    for quantity in chunk.wanted:
        for part, truth in zip(chunk.truths[quantity], truths[quantity], strict=True):
            for field in ("value", "budget", "accurate"):
                expected = chunk.cut(quantity, getattr(truth, field))
                assert np.allclose(getattr(part, field), expected, 1e-9, 0, equal_nan=True)


@pytest.mark.parametrize("op", all_ops())
def test_a_chunk_is_freed_without_the_cycle_collector(op, monkeypatch):
    trial = cut_small(monkeypatch, Trial(with_every_gradient(cases_of(op)[0]), "bfloat16", 0))
    gc.freeze()  # so that collecting is quick
    gc.disable()
    try:
        assert all(chunk.truths for chunk in chunks(trial, None, *trial.quantities))
        assert not gc.collect()
    finally:
        gc.enable()
        gc.unfreeze()
