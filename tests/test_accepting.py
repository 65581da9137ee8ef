"""A baseline accepts the fault that it saw, and no other in the same case."""

import numpy as np
import pytest

import opgauge
from conftest import NUMPY_RELU

RELU = {"op": "relu", "dtypes": "float16", "cases": "every-value"}
SMALL = {"op": "relu", "dtypes": "float32", "cases": "curve"}
SOFTMAX = {"op": "softmax", "dtypes": "float32", "cases": "rows/offset-up"}


def unshifted(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def relu_but(*faults):
    """Each fault is an input, and the result for it."""

    def relu(x):
        y = np.maximum(x, 0)
        for input, result in faults:
            y[x == input] = result
        return y

    return relu


def narrow(x):
    return np.maximum(x, 0).astype(np.float16)


def raising(error):
    def relu(x):
        raise error

    return relu


NAN_AT_INFINITY, NAN_AT_60000 = (-np.inf, np.nan), (60000, np.nan)
NO_TILE = raising(ValueError("no tile fits"))


def check(function, options, **more):
    # One name for them all, as when a kernel is edited.
    options = {"framework": "numpy", "reach": "extreme", **options, **more}
    return opgauge.check(lambda x: function(x), **options)


@pytest.fixture
def accepting(cli, tmp_path):
    """Makes a baseline of one function, and returns the way to check others against it."""

    def accept(function, options):
        assert not check(function, options, out=tmp_path / "opgauge-results").ok
        cli("baseline")
        return lambda later: check(later, options, baseline=tmp_path / "opgauge-baseline.yaml")

    return accept


@pytest.mark.parametrize(
    ("options", "accepted", "later"),
    [
        pytest.param(
            SOFTMAX,
            unshifted,
            lambda x: np.nan_to_num(unshifted(x), nan=12345),
            id="a-number-for-the-nan",
        ),
        pytest.param(
            RELU,
            relu_but(NAN_AT_INFINITY),
            relu_but(NAN_AT_INFINITY, (60000, 0)),
            id="another-kind-beside-it",
        ),
        pytest.param(
            RELU,
            relu_but(NAN_AT_INFINITY),
            relu_but(NAN_AT_INFINITY, NAN_AT_60000),
            id="the-same-kind-beside-it",
        ),
        pytest.param(
            RELU, relu_but(NAN_AT_INFINITY), relu_but(NAN_AT_60000), id="the-same-kind-elsewhere"
        ),
        pytest.param(RELU, relu_but((2, 3)), relu_but((4, 6)), id="the-same-error-elsewhere"),
        pytest.param(SMALL, narrow, lambda x: 0 * narrow(x), id="zeros-in-the-narrower-dtype"),
        pytest.param(SMALL, NO_TILE, raising(TypeError("no tile fits")), id="another-exception"),
        pytest.param(
            SMALL, NO_TILE, raising(ValueError("the buffer is gone")), id="another-message"
        ),
    ],
)
def test_another_fault_in_an_accepted_case_is_a_finding(accepting, options, accepted, later):
    gated = accepting(accepted, options)
    gated(accepted).assert_ok()
    results = gated(later)
    assert not results.ok
    assert results.frame["fails"].any()


def test_zeros_behind_an_accepted_overwritten_input_are_a_finding(accepting):
    gated = accepting(lambda x: np.maximum(x, 0, out=x), SMALL)
    gated(lambda x: np.maximum(x, 0, out=x)).assert_ok()
    assert not gated(lambda x: 0 * np.maximum(x, 0, out=x)).ok


@pytest.mark.parametrize("faults", [[NAN_AT_INFINITY, NAN_AT_60000], [NAN_AT_INFINITY, (60000, 0)]])
def test_a_partial_fix_passes(accepting, faults):
    gated = accepting(relu_but(*faults), RELU)
    for left in faults:
        gated(relu_but(left)).assert_ok()


def test_a_baseline_of_another_function_applies_and_is_named(cli, kernel):
    function = kernel("x * (x > 0)", setup="def other(x):\n    return x * (x > 0)")
    options = (*NUMPY_RELU, "--dtype", "float32", "--case", "values/special", "--reach", "extreme")
    cli("check", function, *options, status=1)
    cli("baseline")
    text = cli("check", "kernels:other", *options, "--baseline", "opgauge-baseline.yaml").text
    assert "kernels:other" in text
    assert function in text


# As opgauge 0.1.0 wrote them.
HEADING = """\
# An opgauge baseline: the findings that are accepted, and what a run must cover.
format: 1
seed: 0
"""
OLD_NAN = """\
versions: {numpy: "2.4.6", scipy: "1.17.1"}
findings:
- reason: "NaN where the exact answer is a number, as after an overflow"
  rows:
  - {op: softmax, backend: numpy, dtype: float32, quantity: value, \
case: rows/offset-up, budget_used: .inf, failed: 2479}
coverage:
- op: softmax
  backend: numpy
  dtype: float32
  quantity: value
  held: judged
  case:
  - rows/offset-up
"""
OLD_ONE_NAN = """\
versions: {numpy: "2.4.6", scipy: "1.17.1"}
findings:
- reason: "NaN from an infinite input, as in 0·inf or inf - inf"
  rows:
  - {op: relu, backend: numpy, dtype: float16, quantity: value, \
case: every-value, budget_used: .inf, failed: 1}
coverage:
- op: relu
  backend: numpy
  dtype: float16
  quantity: value
  held: judged
  case:
  - every-value
"""
OLD_NUMBER = """\
versions: {numpy: "2.4.6", scipy: "1.17.1"}
findings:
- reason: "the error is past the budget"
  rows:
  - {op: relu, backend: numpy, dtype: float16, quantity: value, \
case: every-value, budget_used: 1.3e+02, failed: 1}
coverage:
- op: relu
  backend: numpy
  dtype: float16
  quantity: value
  held: judged
  case:
  - every-value
"""
OLD_NARROW = """\
versions: {numpy: "2.4.6", scipy: "1.17.1"}
findings:
- reason: "narrower dtype: returns float16 for float32"
  rows:
  - {op: relu, backend: numpy, dtype: float32, quantity: value, \
case: curve, budget_used: .inf, kind: "narrower dtype"}
coverage:
- op: relu
  backend: numpy
  dtype: float32
  quantity: value
  held: judged
  case:
  - curve
"""
OLD_ERROR = """\
versions: {numpy: "2.4.6", scipy: "1.17.1"}
findings:
- reason: "raises ValueError: no tile fits"
  rows:
  - {op: relu, backend: numpy, dtype: float32, quantity: value, \
case: curve, verdict: error, budget_used: .inf, kind: "raises ValueError"}
coverage:
- op: relu
  backend: numpy
  dtype: float32
  quantity: value
  held: judged
  case:
  - curve
"""


@pytest.mark.parametrize(
    ("text", "options", "function"),
    [
        (OLD_NAN, SOFTMAX, unshifted),
        (OLD_ONE_NAN, RELU, relu_but(NAN_AT_INFINITY)),
        (OLD_NUMBER, RELU, relu_but((2, 3))),
        (OLD_NARROW, SMALL, narrow),
        (OLD_ERROR, SMALL, NO_TILE),
    ],
    ids=["nan", "one-nan", "number", "narrow", "error"],
)
def test_a_baseline_of_the_first_release_still_passes_its_kernel(write, text, options, function):
    assert not check(function, options).ok
    check(function, options, baseline=write("baseline.yaml", HEADING + text)).assert_ok()
