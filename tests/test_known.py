"""The known findings, from their files: each is shown by one of its rows, and linked rightly."""

import math
from contextlib import ExitStack
from functools import cache
from types import SimpleNamespace

import mpmath
import numpy as np
import pytest

import confirming
from conftest import ROOT
from opgauge.cases.loader import shipped_cases
from opgauge.cases.selection import matches
from opgauge.core import plugins
from opgauge.core.quantities import Quantity
from opgauge.engine.candidate import Candidate
from opgauge.engine.subjects import started
from opgauge.judge.trial import Trial
from opgauge.judge.verdicts import judge
from opgauge.results.gate import ledger

pytestmark = pytest.mark.xdist_group("known")
ENTRIES = [
    (path.stem, entry)
    for path in sorted((ROOT / "specs/opgauge_specs/known").glob("*.yaml"))
    for entry in ledger.read(path).findings
]
TRACKERS = {
    "jax": {"jax-ml/jax", "google-deepmind/optax"},
    "keras": {"keras-team/keras"},
    "numpy": {"numpy/numpy", "scipy/scipy"},
    "tensorflow": {"tensorflow/tensorflow"},
    "torch": {"pytorch/pytorch"},
}
# What each thread is about. Read a thread before you add it.
SUBJECTS = {
    "google-deepmind/optax#896": {"cross_entropy"},
    "google-deepmind/optax#1786": {"kl_div"},
    "jax-ml/jax#40409": {"log_softmax"},
    "pytorch/pytorch#11551": {"cross_entropy"},
    "pytorch/pytorch#29429": {"nll_loss"},
    "pytorch/pytorch#49844": {"binary_cross_entropy_with_logits"},
    "pytorch/pytorch#85791": {"cross_entropy"},
    "pytorch/pytorch#175084": {"nll_loss"},
    "pytorch/pytorch#189803": {"elu"},
    "pytorch/pytorch#192318": {"gelu"},
    # tf.reduce_mean, which is the call that takes these losses' mean.
    "tensorflow/tensorflow#56890": {
        "mse_loss",
        "binary_cross_entropy_with_logits",
        "cross_entropy",
    },
    "tensorflow/tensorflow#55328": {"ctc_loss"},
    "tensorflow/tensorflow#55405": {"ctc_loss"},
    "tensorflow/tensorflow#116943": {"elu"},
}


def ops_of(entry):
    return sorted({op for rows in entry.rows for op in rows.op})


def test_a_report_is_in_the_frameworks_own_tracker_and_about_the_op():
    for framework, entry in ENTRIES:
        named = {backend.partition(":")[0] for rows in entry.rows for backend in rows.backend}
        assert named == {framework}, entry.reason
        if entry.report:
            assert entry.report.partition("#")[0] in TRACKERS[framework], entry.report
            assert set(ops_of(entry)) <= SUBJECTS[entry.report], entry.report


def test_the_docs_link_the_same_reports():
    lines = (ROOT / "docs/findings.md").read_text().splitlines()
    for reason in {entry.reason for _, entry in ENTRIES}:
        (line,) = (line for line in lines if line[2:].startswith(reason))
        reports = {entry.report for _, entry in ENTRIES if entry.reason == reason} - {""}
        assert all(f"[{report}]" in line for report in reports), reason
        assert line.count("https://") == len(reports), reason


@pytest.fixture(scope="module")
def subject():
    """Starts each backend once, when it is first wanted."""
    with ExitStack() as stack:
        yield cache(
            lambda name: stack.enter_context(started([Candidate(plugins.find_backend(name))]))[0]
        )


@cache
def cases_of(op):
    return shipped_cases([op])


def judged(subject, trial, quantity):
    outcome = subject.submit(trial.call(subject.named)).result()
    return judge(trial, outcome, Quantity.parse(quantity), subject.conventions(trial))


def confirm(trial, quantity, judgement):
    row = SimpleNamespace(op=trial.op.name, quantity=quantity, **vars(judgement))
    kink = trial.truths(row.convention or None)[Quantity.parse(quantity)][row.upstream].kink
    with mpmath.workprec(200), np.errstate(all="ignore"):
        number = confirming.number(trial, row)
    expected = [row.expected]
    if kink and kink.where[row.element]:  # the textbook takes the slope on one side
        expected += [end[row.element] * kink.unit[row.element] for end in (kink.low, kink.high)]
    assert number in [pytest.approx(each, rel=1e-9, abs=1e-45, nan_ok=True) for each in expected]


def named_rows(entry, op):
    """The cheapest first: on a default backend, and then the shortest."""
    named = [
        (plugins.find_backend(backend), case, dtype, quantity, rows.verdict)
        for rows in entry.rows
        for name, pattern, backend, dtype, quantity in rows.combinations()
        if name == op
        for case in cases_of(op)
        if matches(case.name, [pattern]) and dtype in case.dtypes
    ]
    return sorted(named, key=lambda row: (not row[0].default, math.prod(row[1].lead_shape or ())))


@pytest.mark.parametrize(
    ("entry", "op"),
    [
        pytest.param(entry, op, id=f"{framework}-{op}-{'-'.join(entry.reason.split()[:5])}")
        for framework, entry in ENTRIES
        for op in ops_of(entry)
    ],
)
def test_mpmath_confirms_each_known_finding(subject, entry, op):
    """A row's expected number is the textbook's, so the framework's is not."""
    for backend, case, dtype, quantity, verdict in named_rows(entry, op):
        if not backend.default and (reason := backend.missing()):
            pytest.skip(reason)
        trial = Trial(case, dtype, 0, gradients=quantity != "value")
        judgement = judged(subject(backend.name), trial, quantity)
        if judgement.verdict == verdict:
            if judgement.element >= 0:  # an exception or a wrong shape has no number
                confirm(trial, quantity, judgement)
            return
    if "oneDNN" in entry.reason:
        pytest.skip("this CPU does not take that path")
    pytest.fail("none of its rows shows it")


def trial_of(op, case, dtype):
    (case,) = (each for each in cases_of(op) if each.name == case)
    return Trial(case, dtype, 0)


def test_mpmath_confirms_the_readmes_example(subject):
    trial = trial_of("log_softmax", "log-softmax-fp16-vocab", "float16")
    judgement = judged(subject("torch"), trial, "value")
    assert (trial.lead.size, judgement.got) == (70_000, -math.inf)
    confirm(trial, "value", judgement)


@pytest.mark.parametrize(
    ("op", "case", "required_by"),
    [
        ("cross_entropy", "soft-targets-unnormalised", ("tensorflow", "keras")),
        ("softplus", "high-threshold", ("torch",)),
    ],
)
def test_a_precondition_excuses_only_the_frameworks_that_have_it(subject, op, case, required_by):
    trial = trial_of(op, case, "float32")
    for backend in ("torch", "jax", "tensorflow", "keras"):
        verdict = judged(subject(backend), trial, "grad:input").verdict
        assert verdict in (["unsupported"] if backend in required_by else ["accurate", "loose"])


@pytest.mark.parametrize(
    ("op", "case", "dtype"),
    [
        ("mse_loss", "mse-fp16-mean", "float16"),
        ("binary_cross_entropy", "values/certain/reduction=none", "bfloat16"),
        ("cross_entropy", "blocks/flat", "float16"),
        ("kl_div", "values/wide/reduction=none", "float16"),
        ("mse_loss", "keras-loss-downcast", "float64"),
    ],
)
def test_keras_is_told_no_dtype_but_float64(subject, op, case, dtype):
    verdict = judged(subject("keras"), trial_of(op, case, dtype), "value").verdict
    assert verdict in ("accurate", "loose")
