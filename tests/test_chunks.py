"""A large trial is judged in chunks. These judge small ones both ways, and compare."""

import gc
import math
import tracemalloc
from concurrent.futures import Future
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from opgauge.cases.case import Case
from opgauge.cases.loader import shipped_cases
from opgauge.cases.model import CaseSpec
from opgauge.core import arrays
from opgauge.core.formats import DEFAULT_DTYPES, FORMATS
from opgauge.core.quantities import Quantity
from opgauge.engine.attempt import Attempt, measure_together
from opgauge.engine.disagreement import Disagreement
from opgauge.engine.onsets import narrowed
from opgauge.engine.samples import samples
from opgauge.judge import excerpt
from opgauge.judge.chunks import chunks
from opgauge.judge.evidence import evidence
from opgauge.judge.ordering import places_in_order
from opgauge.judge.trial import Trial
from opgauge.judge.verdicts import judge
from opgauge.ops import wide, windows
from opgauge.ops.answer import Answer, Exact
from opgauge.ops.op import op as op_of
from opgauge.ops.registry import all_ops, find_op
from opgauge.worker.call import Outcome

VALUE = Quantity("value")


def cut_small(patch, trial, pieces=3):
    """The same trial, made afresh under limits that cut it into about so many chunks."""
    patch.setattr(windows, "MOST_WHOLE", 0)
    patch.setattr(windows, "CHUNK", max(1, trial.lead.size // pieces))
    patch.setattr(arrays, "BLOCK", 1000)
    return Trial(trial.case, trial.format.name, trial.seed, tensors=trial.tensors)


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
    found = [vars(attempt.judgement) for attempt in attempts]
    for shown in (attempt.evidence for attempt in attempts if attempt.fails):
        found += [vars(shown.mildest), *map(vars, shown.faults)]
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


@cache
def cases_of(op):
    """Up to ten that differ in their reduction, their axis or their further tensors."""
    chosen = {}
    for case in shipped_cases([op]):
        if case.family and 100 <= np.prod(case.shape) <= 10_000 and not case.spec.via:
            sources = [(k, v) for k, v in case.sources.items() if isinstance(v, str)]
            key = case.params.get("reduction"), case.params.get("dim"), *sources
            chosen[key] = case
    return list(chosen.values())[:: 1 + len(chosen) // 10]


def with_every_gradient(case):
    wanted = [*case.op.quantities, *case.op.optional_gradients]
    return replace(case, spec=case.spec.model_copy(update={"quantities": list(map(str, wanted))}))


@pytest.mark.parametrize("op", all_ops())
def test_chunks_change_no_verdict_count_or_stretch(op):
    were_cut = 0
    for number, case in enumerate(cases_of(op)):
        dtype = DEFAULT_DTYPES[(number + len(op)) % 4]
        whole = Trial(with_every_gradient(case), dtype, 0)
        results = ["sound", ["scattered", "scaled", "truncated", "last"][number % 4]]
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


def trial_of(op, dtype, params=None, **tensors):
    format, case = FORMATS[dtype], Case(find_op(op), "case", CaseSpec(name="case"), params or {})
    rounded = {k: a if a.dtype.kind == "i" else format.round(a) for k, a in tensors.items()}
    return Trial(case, dtype, 0, tensors=rounded)


def normal(*shape):
    return np.random.default_rng(0).normal(0, 2, shape)


@pytest.mark.parametrize("result", RESULTS)
@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_a_thinned_excerpt_has_the_verdict_of_the_whole(dtype, result, monkeypatch):
    whole = trial_of("tanh", dtype, input=normal(40, 500))
    outcomes = [outcome_of(whole, result)]
    expected = findings(whole, outcomes)
    monkeypatch.setattr(excerpt, "SAMPLE", 1500)
    assert_alike(findings(cut_small(monkeypatch, whole, pieces=7), outcomes), expected)


WEIGHTS = np.r_[np.zeros(600), np.linspace(0.5, 2, 600)]
ODD_CALLS = {
    "an ignored chunk": (
        "cross_entropy",
        {"input": normal(60, 20), "target": np.r_[np.full(40, -100), np.arange(20)]},
    ),
    "all ignored": ("cross_entropy", {"input": normal(60, 20), "target": np.full(60, -100)}),
    "a late bad label": ("nll_loss", {"input": normal(60, 20), "target": np.arange(60) // 2}),
    "a weightless chunk": (
        "mse_loss",
        {"input": normal(1200), "target": np.ones(1200), "weight": WEIGHTS},
    ),
    "infinities that cancel across chunks": (
        "nll_loss",
        {"input": np.r_[np.inf, np.zeros(98), -np.inf][:, None], "target": np.zeros(100, int)},
    ),
    "a NaN in another chunk": (
        "mse_loss",
        {"input": np.r_[np.inf, np.zeros(98), np.nan], "target": np.r_[np.inf, np.zeros(99)]},
    ),
    "one variance for each row": (
        "gaussian_nll_loss",
        {"input": normal(30, 30), "target": np.ones((30, 30)), "var": np.arange(1.0, 31)},
    ),
    "one variance for each column": (
        "gaussian_nll_loss",
        {"input": normal(600, 2), "target": np.ones((600, 2)), "var": np.array([[1.0, 2.0]])},
    ),
    "a slope whose sum spans chunks": (
        "prelu",
        {"input": normal(600, 2), "weight": np.array([0.1, 0.3])},
    ),
}


@pytest.mark.parametrize("dtype", ["float16", "float64"])
@pytest.mark.parametrize("name", ODD_CALLS)
def test_what_spans_chunks_is_found_as_in_the_whole(name, dtype, monkeypatch):
    op, tensors = ODD_CALLS[name]
    whole = trial_of(op, dtype, **tensors)
    outcomes = [] if whole.undefined else [outcome_of(whole, "sound"), outcome_of(whole, "scaled")]
    expected = findings(whole, outcomes)
    cut = cut_small(monkeypatch, whole, pieces=5)
    assert cut.is_large
    assert cut.undefined == whole.undefined
    assert_alike(findings(cut, outcomes), expected)


def test_a_subnormal_input_may_be_flushed_in_any_chunk(monkeypatch):
    whole = trial_of("relu", "float32", input=np.r_[np.ones(99), 1e-40])
    outcome = Outcome({VALUE: [np.r_[np.ones(99), 0].astype(np.float32)]})
    found = judge(cut_small(monkeypatch, whole), outcome, VALUE)
    assert (found.verdict, found.element) == ("loose", 99)


def test_a_plugins_op_is_not_cut_unless_it_says_that_it_may_be(monkeypatch):
    @op_of()
    def centred(input):
        return Answer(Exact(input - input.mean(), 1.0), lambda upstream: {})

    monkeypatch.setattr(windows, "MOST_WHOLE", 0)
    monkeypatch.setattr(windows, "CHUNK", 10)
    assert not windows.Windows.of(centred, {"input": normal(100)}, {}).lengths


def test_upstreams_are_the_numbers_of_one_draw(monkeypatch):
    monkeypatch.setattr(arrays, "BLOCK", 7)
    trial = trial_of("tanh", "float32", input=normal(10, 10))
    drawn = np.clip(trial.case.rng(0, "upstream").normal(size=(10, 10)), -3, 3)
    for upstream, expected in zip(trial.upstreams, (drawn, 1 + np.abs(drawn)), strict=True):
        np.testing.assert_array_equal(upstream["value"], expected.astype(np.float32))


@pytest.mark.parametrize("dtype", DEFAULT_DTYPES)
def test_sorting_by_ranges_is_a_stable_sort(dtype, monkeypatch):
    monkeypatch.setattr(arrays, "BLOCK", 100)
    odd = np.resize([0.0, -0.0, np.nan, np.inf, -np.inf, 1, 1, 1], 1500)
    values = FORMATS[dtype].round(np.random.default_rng(0).permutation(np.r_[normal(1500), odd]))
    order = np.argsort(values.astype(np.float64), kind="stable")
    np.testing.assert_array_equal(places_in_order(values)[order], np.arange(values.size))


def test_a_sum_is_biased_whatever_its_addends_only_where_the_most_spread_ones_are():
    eps = FORMATS["float32"].eps
    count = next(n for n in range(2**19, 2**20, 1024) if wide.drift_of_any(n, eps) is not None)
    assert wide.drift_of(np.arange(float(count)), eps, None) == wide.drift_of_any(count, eps)


@pytest.mark.parametrize("op", ["tanh", "softmax", "mse_loss", "prelu"])
def test_a_wrong_result_is_judged_in_less_room_than_its_truth(op, monkeypatch):
    monkeypatch.setattr(windows, "MOST_WHOLE", 0)
    monkeypatch.setattr(windows, "CHUNK", 2**12)
    monkeypatch.setattr(arrays, "BLOCK", 2**13)
    monkeypatch.setattr(excerpt, "SAMPLE", 2**9)
    lead = normal(512, 512)
    others = {"mse_loss": {"target": -lead}, "prelu": {"weight": lead[0]}}.get(op, {})
    trial = trial_of(op, "float32", input=lead, **others)
    gradient = Quantity("input", 1)
    outcome = Outcome({gradient: [np.full_like(trial.lead, 3)]})
    tracemalloc.start()
    try:
        found = evidence(trial, outcome, gradient, [None])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert sum(fault.count for fault in found.faults) > 0.99 * lead.size
    assert peak < 2 * lead.nbytes  # a whole truth is four such arrays


@pytest.mark.parametrize("sample", [0, 9])
def test_the_samples_of_a_large_result_are_its_own_elements(sample, monkeypatch):
    case = Case(find_op("tanh"), "case", CaseSpec(name="case", sample=sample))
    whole = Trial(case, "float32", 0, tensors={"input": normal(40, 50).astype(np.float32)})
    (got,), truth = outcome_of(whole, "last").arrays[VALUE], whole.truths()[VALUE][0]
    row = SimpleNamespace(**dict.fromkeys(FIELDS, "wrong"), convention="", tamed=False)
    monkeypatch.setattr(excerpt, "SAMPLE", 50)
    (found,) = samples(cut_small(monkeypatch, whole), VALUE, [(row, [got])])
    places = np.array(found.element, int)
    assert places.size == sample or min(found.budget_used) < 1 < max(found.budget_used)
    assert found.expected == truth.value[places].tolist()
    assert (found.input, found.got) == (whole.lead.flat[places].tolist(), got.flat[places].tolist())


def test_a_large_failure_is_probed_on_a_chunk_that_shows_it(monkeypatch):
    def submit(call):
        future, x = Future(), call.tensors["input"]
        future.set_result(Outcome({VALUE: [np.where(x == 50, np.nan, np.tanh(x))]}))
        return future

    subject = SimpleNamespace(conventions=lambda _: (None,), submit=submit, named=None)
    whole = trial_of("tanh", "float32", input=np.insert(normal(999), 700, 50))
    cut = cut_small(monkeypatch, whole, pieces=10)
    part = narrowed(Attempt.make(subject, cut, VALUE))
    assert (part.judgement.kind, part.trial.lead.size, part.trial.lead[0]) == ("nan", 100, 50)
