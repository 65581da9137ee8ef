"""The verdict model, on outputs that are made by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opgauge.cases.case import Case
from opgauge.cases.loader import shipped_cases
from opgauge.cases.model import CaseSpec
from opgauge.core.formats import DEFAULT_DTYPES, FORMATS
from opgauge.core.quantities import Quantity, gradient_of
from opgauge.judge.trial import Trial
from opgauge.judge.verdicts import judge
from opgauge.ops.registry import all_ops, find_op
from opgauge.ops.wide import drift
from opgauge.worker.call import Outcome

inf, nan = np.inf, np.nan
VALUE, GRADIENT = Quantity("value"), gradient_of("input")
EPS = FORMATS["float32"].eps


def judged(op, dtype, tensors, got, quantity="value", **params):
    """A gradient is taken with an upstream of ones."""
    format, definition = FORMATS[dtype], find_op(op)
    arrays = {
        name: np.array(values) if name == definition.labels else format.round(values)
        for name, values in zip(definition.required, tensors, strict=True)
    }
    case = Case(definition, "case", CaseSpec(name="case"), params)
    shape = Trial(case, dtype, 0, tensors=arrays).truths()[VALUE][0].shape
    upstream = {"value": np.ones(shape, format.dtype)}
    trial = Trial(case, dtype, 0, tensors=arrays, upstreams=(upstream,))
    quantity = Quantity.parse(quantity)
    return judge(trial, Outcome({quantity: [format.round(got)]}), quantity)


@pytest.mark.parametrize(
    ("op", "dtype", "tensors", "got", "verdict"),
    [
        ("relu", "float32", [[1.0]], [1 + 4 * EPS], "accurate"),
        ("relu", "float32", [[1.0]], [1 + 5 * EPS], "loose"),
        ("relu", "float32", [[1.0]], [1 + 17 * EPS], "wrong"),
        ("relu", "float64", [[1.0]], [1 + 17 * 2.0**-52], "wrong"),
        # In 16 bits an op has what its steps can lose: nothing, or three roundings.
        ("relu", "bfloat16", [[1.0]], [1 + 2.0**-7], "wrong"),
        ("tanh", "bfloat16", [[9.0]], [1 - 3 * 2.0**-8], "loose"),
        ("tanh", "bfloat16", [[9.0]], [1 - 4 * 2.0**-8], "wrong"),
        # There is no fixed atol.
        ("tanh", "float32", [[1e-20]], [0], "wrong"),
        ("logsigmoid", "float32", [[20.0]], [0], "wrong"),
        # Subnormals may flush, but not float16's.
        ("relu", "float32", [[1e-40]], [0], "loose"),
        ("relu", "float16", [[1e-5]], [0], "wrong"),
        ("binary_cross_entropy", "float32", [[1e-40], [1]], inf, "loose"),
        ("relu", "float32", [[nan]], [0], "wrong"),
        ("relu", "float32", [[nan, inf, -inf]], [nan, inf, 0], "accurate"),
        # Too large for the dtype: it must be infinite, except within a budget of the edge.
        ("mse_loss", "float16", [[300.0], [0]], inf, "accurate"),
        ("mse_loss", "float16", [[300.0], [0]], 65504, "wrong"),
        ("mse_loss", "float16", [[256.0], [0]], 65504, "accurate"),
        ("mse_loss", "float16", [[250.0], [0]], inf, "wrong"),
        # Conditioning excuses logsumexp(x) - x[t] at 1e4, and its cap does not excuse 2 for log 3.
        ("cross_entropy", "float32", [[[1e4] * 3], [0]], 1.0986328, "loose"),
        ("cross_entropy", "float32", [[[1e7] * 3], [0]], 2, "wrong"),
        ("log_softmax", "float32", [[21.0, 1]], [0, -20], "loose"),
        ("softmax", "bfloat16", [[0.0, -60]], [1, 0], "wrong"),
    ],
)
def test_values(op, dtype, tensors, got, verdict):
    assert judged(op, dtype, tensors, got).verdict == verdict


@pytest.mark.parametrize(
    ("op", "tensors", "got", "verdict"),
    [
        ("sigmoid", [[19.0]], [0], "loose"),
        ("sigmoid", [[-19.0]], [0], "wrong"),
        ("relu", [[0.0, 0.0, 0.0]], [0, 0.5, 1], "accurate"),
        ("relu", [[0.0]], [1.5], "wrong"),
        ("leaky_relu", [[0.0]], [0], "wrong"),
        ("l1_loss", [[2.0], [2.0]], [-1], "accurate"),
        ("binary_cross_entropy_with_logits", [[0.0], [1.0]], [0], "wrong"),
        ("tanh", [[inf, nan, 0]], [nan, 7, 1], "accurate"),
        ("cross_entropy", [[[0, -inf]], [0]], [[0, nan]], "wrong"),
    ],
)
def test_gradients(op, tensors, got, verdict):
    assert judged(op, "float32", tensors, got, "grad:input").verdict == verdict


def test_the_worst_element_and_the_slope_at_a_kink_are_recorded():
    found = judged("relu", "float32", [[1.0, 2.0, 3.0]], [1, 2.5, 3])
    assert (found.element, found.expected, found.got, found.failed) == (1, 2, 2.5, 1)
    assert found.ulps == 0.5 / (2 * EPS)
    assert judged("relu", "float32", [[1.0, 0.0]], [1, 0.5], "grad:input").kink == 0.5


@pytest.mark.parametrize("op", [name for name, op in all_ops().items() if op.elementwise])
def test_a_zero_upstream_at_nan_or_infinity_is_not_judged(op):
    tensors, upstream = {"input": np.float32([nan, inf, -inf])}, np.zeros(3, np.float32)
    case = Case(find_op(op), "case", CaseSpec(name="case"))
    trial = Trial(case, "float32", 0, tensors=tensors, upstreams=({"value": upstream},))
    outcome = Outcome({GRADIENT: [np.full(3, nan, np.float32)]})
    assert judge(trial, outcome, GRADIENT).verdict == "accurate"


def test_long_sums_of_like_addends_are_allowed_their_bias():
    varied, count = np.random.default_rng(0).uniform(1, 2, 10_000), 10_000
    assert drift(varied) == np.sqrt(count) * EPS
    assert drift(np.ones(count)) == drift(np.r_[1e9, varied[1:]]) == count / 2 * EPS
    assert drift(np.ones(10**6)) == 1 / 256


def answered(trial, spoil=lambda quantity, array: array):
    """The outcome of a perfect implementation, with each array passed through `spoil`."""
    arrays = {
        quantity: [spoil(quantity, trial.format.round(t.value.reshape(t.shape))) for t in truths]
        for quantity, truths in trial.truths().items()
    }
    return Outcome(arrays)


SMALL = [case for case in shipped_cases() if case.shape in ((37, 67), (37, 66), (20, 5, 7))]


@given(st.sampled_from(SMALL), st.sampled_from(DEFAULT_DTYPES), st.integers(0, 2**32))
def test_the_rounded_exact_answer_is_accurate(case, dtype, seed):
    trial = Trial(case, dtype, seed)
    assert {judge(trial, answered(trial), q).verdict for q in trial.quantities} == {"accurate"}


@pytest.mark.parametrize("op", all_ops())
def test_zeros_fail_every_op_in_every_dtype_and_quantity(op):
    cases = [case for case in SMALL if case.op.name == op]
    for dtype in DEFAULT_DTYPES:
        for quantity in cases[0].op.quantities:
            trials = (Trial(case, dtype, 0) for case in cases)
            assert any(
                judge(
                    trial, answered(trial, lambda _, array: np.zeros_like(array)), quantity
                ).verdict
                == "wrong"
                for trial in trials
                if quantity in trial.quantities
            ), (dtype, quantity)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda array: array.astype(np.float16), "narrower dtype"),
        (lambda array: array.astype(np.int64), "narrower dtype"),
        (lambda array: array.T, "wrong shape"),
        (lambda array: array.astype(np.float64), ""),
    ],
)
def test_shape_and_dtype(spoil, cause):
    trial = Trial(next(case for case in SMALL if case.op.name == "relu"), "float32", 0)
    found = judge(trial, answered(trial, lambda _, array: spoil(array)), VALUE)
    assert (found.verdict, found.cause.partition(":")[0]) == (
        "wrong" if cause else "accurate",
        cause,
    )
