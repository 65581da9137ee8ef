"""The exact definitions against textbook formulas and their numerical derivatives, in mpmath."""

import sys
from dataclasses import replace
from functools import partial

import ml_dtypes
import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import opgauge
import textbook
from opgauge.cases.loader import shipped_cases
from opgauge.core.formats import DEFAULT_DTYPES, FORMATS
from opgauge.ops.registry import all_ops, find_op
from opgauge.ops.wide import WIDEST, as_float64, like, normal_cdf, wide_type

# Enough bits for the plain formulas to lose nothing over the dtype's whole range.
BITS = {"float16": 300, "bfloat16": 900, "float32": 900, "float64": 3600}


def small_cases(op):
    """Each family and each set of parameters of the op's spec, once, on a few elements."""
    distinct = {}
    for case in shipped_cases([op]):
        if case.family not in (None, "network", "padded", "nan") and not case.spec.quantities:
            kinds = sorted(case.sources.items())
            small = replace(case, shape=(2, 3, 2) if len(case.shape) > 2 else (3, 3))
            arguments = {k: v for k, v in case.params.items() if k != "reduction"}
            if abs(arguments.get("dim", 0)) <= 1:
                distinct.setdefault(case.family, small)
                distinct.setdefault(repr((case.params, kinds)), small)
    return list({case.name: case for case in distinct.values()}.values())


def in_mpmath(wide):
    """A float64 or wider array, to more than 100 bits."""
    high = as_float64(wide)
    low = np.where(np.isfinite(high), as_float64(wide - high), 0)
    return np.asarray(textbook.precise(high) + textbook.precise(low), object)


def assert_within_a_tenth_of_an_ulp(exact, expected, format, where):
    ours, expected = in_mpmath(exact.value), np.asarray(expected, object)
    sizes = np.abs(as_float64(exact.value)) if exact.terms is None else exact.terms
    skipped = np.zeros(ours.shape, bool) | (False if exact.judged is None else ~exact.judged)
    if exact.kink:  # the difference takes the slope on one side
        skipped |= exact.kink.located(lambda step: step.value == 0).where
    for index in np.ndindex(ours.shape):
        a, b = ours[index], expected[index]
        if skipped[index] or a == b or (abs(b) > format.max and abs(a) > format.max and a * b > 0):
            continue
        # Below float64's range the two halves of `ours` cannot hold a tenth of its smallest step.
        allowed = max(mpmath.mpf(float(format.ulp(sizes[index]))) / 10, mpmath.mpf(2) ** -1074)
        assert abs(a - b) <= allowed or (mpmath.isnan(a) and mpmath.isnan(b)), (where, index, a, b)


@pytest.mark.parametrize("dtype", DEFAULT_DTYPES)
@pytest.mark.parametrize("op", [op for op in all_ops() if op != "ctc_loss"])  # see test_ctc.py
def test_values_and_gradients_match_the_textbook(op, dtype):
    format, formula = FORMATS[dtype], getattr(textbook, op)
    with mpmath.workprec(BITS[dtype]), np.errstate(all="ignore"):
        step = mpmath.mpf(format.smallest_subnormal) * mpmath.mpf(2) ** -80
        for case in small_cases(op):
            tensors = case.tensors(7, format)
            lead = tensors[case.op.lead]
            lead[np.isnan(lead)] = 1
            answer = case.op.evaluate(tensors, case.params, wide_type(format))
            precise = {name: textbook.precise(array) for name, array in tensors.items()}
            value = formula(**precise, **case.params)
            assert_within_a_tenth_of_an_ulp(answer.value, value, format, case.name)

            rng = case.rng(7, "test")
            upstream = rng.normal(size=np.shape(value)) * np.isfinite(
                as_float64(answer.value.value)
            )
            if not np.all(upstream) and not case.op.elementwise:
                continue  # an infinite log-probability has no numerical derivative
            for name, gradient in answer.pullback(like(answer.value.value, upstream)).items():
                gradient = gradient() if callable(gradient) else gradient
                slopes = np.empty(tensors[name].shape, object)
                chosen = rng.permutation(slopes.size)[:3]
                for position in chosen:
                    moved = precise[name].copy()
                    moved.flat[position] += step
                    change = formula(**precise | {name: moved}, **case.params) - value
                    if case.op.elementwise:
                        change = np.where(moved == precise[name], 0, change)
                    slopes.flat[position] = np.sum(textbook.times(upstream, change)) / step
                tried = np.isin(np.arange(slopes.size), chosen).reshape(slopes.shape)
                judged = tried if gradient.judged is None else tried & gradient.judged
                checked = replace(gradient, judged=judged)
                assert_within_a_tenth_of_an_ulp(checked, slopes, format, (case.name, name))


@pytest.mark.parametrize("format", FORMATS.values(), ids=FORMATS)
def test_formats_agree_with_ml_dtypes(format):
    info = ml_dtypes.finfo(format.dtype)
    theirs = (info.eps, info.smallest_subnormal, info.smallest_normal, info.max)
    assert (format.eps, format.smallest_subnormal, format.smallest_normal, format.max) == theirs


def test_exact_takes_torchs_arguments_and_returns_float64():
    logits, labels = np.array([[2.0, 0.5, -1.0], [0.0, 0.0, 3.0]], np.float32), np.array([0, 2])
    total = opgauge.exact("cross_entropy", logits, labels, reduction="sum")
    assert total.dtype == np.float64
    assert total == pytest.approx(0.33623425307811, rel=1e-13)
    assert opgauge.exact("leaky_relu", [-2, 3], 0.5).tolist() == [-1, 3]
    assert opgauge.exact("sigmoid", 0.0).shape == ()


def test_a_confident_row_keeps_its_tiny_loss():
    assert opgauge.exact("cross_entropy", [[100.0, 0.0]], [0]) == pytest.approx(
        np.exp(-100), rel=1e-15, abs=0
    )


@pytest.mark.parametrize(
    ("op", "arguments", "keywords", "message"),
    [
        ("sofmax", [[1.0]], {}, "did you mean 'softmax'"),
        ("mse_loss", [[1.0]], {}, "missing a required argument"),
        ("mse_loss", [[1.0], [1.0, 2.0]], {}, "mismatched shapes"),
        ("mse_loss", [[1.0], [1.0]], {"reduction": "avg"}, "unknown reduction"),
        ("nll_loss", [[[1.0, 2.0]], [2]], {}, "out of range"),
        ("binary_cross_entropy", [[-0.6], [1.0]], {}, "outside"),
    ],
)
def test_exact_says_why_there_is_no_answer(op, arguments, keywords, message):
    with pytest.raises(ValueError, match=message):
        opgauge.exact(op, *arguments, **keywords)


LOGITS = arrays(np.float64, (3, 4), elements=st.floats(-300, 300))


@given(LOGITS)
def test_identities_between_ops(x):
    exact, labels = opgauge.exact, np.array([0, 3, 1])
    np.testing.assert_allclose(exact("softmax", x).sum(-1), 1, rtol=1e-15)
    np.testing.assert_array_equal(exact("tanh", -x), -exact("tanh", x))
    np.testing.assert_array_equal(exact("softplus", -x), -exact("logsigmoid", x))
    by_index = exact("cross_entropy", x, labels)
    assert by_index == exact("cross_entropy", x, np.eye(4)[labels])
    assert by_index == pytest.approx(
        exact("nll_loss", exact("log_softmax", x), labels), rel=1e-15, abs=1e-300
    )


@pytest.fixture(params=["native", "quaddtype"])
def widest(request, monkeypatch):
    """This machine's widest type, and then that of a machine whose `longdouble` is float64."""
    if request.param == "native":
        return WIDEST
    quad = pytest.importorskip("numpy_quaddtype").QuadPrecDType()
    for name, module in list(sys.modules.items()):
        if name.startswith("opgauge.") and "WIDEST" in vars(module):
            monkeypatch.setattr(module, "WIDEST", quad)
    return quad


@pytest.mark.parametrize(
    ("op", "lowest", "params"),
    [
        ("gelu", -38, {}),
        ("gelu", -21.4, {"approximate": "tanh"}),
        ("softplus", -2400, {"beta": 0.3}),
        ("silu", -720, {}),
        ("mish", -720, {}),
        ("softmax", -720, {}),
    ],
)
def test_float64_is_exact_where_exp_magnifies_a_rounding(op, lowest, params, widest):
    rng, format = np.random.default_rng(0), FORMATS["float64"]
    # The small ones have bits that a sum with a large one rounds away.
    x = np.stack([rng.uniform(lowest, 0, 100), rng.normal(0, 1e-3, 100)], axis=1)
    upstream = np.broadcast_to([1.0, 0.0], x.shape)
    with mpmath.workprec(1400), np.errstate(all="ignore"):
        answer = find_op(op).evaluate({"input": x}, find_op(op).defaults | params, widest)
        formula, step = partial(getattr(textbook, op), **params), mpmath.mpf(2) ** -100
        value = formula(textbook.precise(x))
        assert_within_a_tenth_of_an_ulp(answer.value, value, format, "value")
        slopes = (formula(textbook.precise(x) + upstream * step) - value) / step
        gradient = answer.pullback(like(answer.value.value, upstream))["input"]
        assert_within_a_tenth_of_an_ulp(replace(gradient, judged=upstream > 0), slopes, format, op)


def test_float64_is_exact_in_a_long_sum_across_memory(widest):
    x = np.full((65_539, 2), -0.1)
    x[0] = 0
    answer = find_op("softmax").evaluate({"input": x}, {"dim": 0}, widest)
    with mpmath.workprec(200):
        expected = 1 / (1 + 65_538 * mpmath.exp(-0.1))
        first = replace(answer.value, value=answer.value.value[0])
        assert_within_a_tenth_of_an_ulp(first, [expected] * 2, FORMATS["float64"], "first row")


def test_the_normal_cdf_in_128_bits(widest):
    one = np.ones(1).astype(widest)
    if one + 2.0**-100 == one:
        pytest.skip("this type has fewer bits")
    with mpmath.workprec(200):
        for x in np.linspace(-38, 42, 161):
            ours = mpmath.mpf(str(normal_cdf(x * one)[0]))
            assert abs(ours / mpmath.ncdf(x) - 1) < 1e-20


def test_float64_verdicts_are_the_same_in_either_wide_type(widest):
    def rough(x):
        return np.tanh(x) * (1 + 2.0**-44)

    options = {"op": "tanh", "framework": "numpy", "dtypes": "float64"}
    opgauge.check(np.tanh, **options).assert_ok()
    assert not opgauge.check(rough, **options).ok
