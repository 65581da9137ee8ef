"""The exact definitions against textbook formulas and their numerical derivatives, in mpmath."""

from dataclasses import replace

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
from opgauge.ops.registry import all_ops
from opgauge.ops.wide import WIDEST, as_float64, like, wide_type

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
    """A float64 or 128-bit array, to more than 100 bits."""
    high = as_float64(wide)
    low = np.where(np.isfinite(high), as_float64(wide - high), 0)
    return np.asarray(textbook.precise(high) + textbook.precise(low), object)


def assert_within_a_tenth_of_an_ulp(exact, expected, format, where):
    ours, expected = in_mpmath(exact.value), np.asarray(expected, object)
    sizes = np.abs(as_float64(exact.value)) if exact.terms is None else exact.terms
    skipped = np.zeros(ours.shape, bool) | (False if exact.judged is None else ~exact.judged)
    skipped |= exact.kink.where if exact.kink else False
    for index in np.ndindex(ours.shape):
        a, b = ours[index], expected[index]
        if skipped[index] or a == b or (abs(b) > format.max and abs(a) > format.max and a * b > 0):
            continue
        # Below float64's range the two halves of `ours` cannot hold a tenth of its smallest step.
        allowed = max(mpmath.mpf(float(format.ulp(sizes[index]))) / 10, mpmath.mpf(2) ** -1074)
        assert abs(a - b) <= allowed or (mpmath.isnan(a) and mpmath.isnan(b)), (where, index, a, b)


@pytest.mark.parametrize("dtype", DEFAULT_DTYPES)
@pytest.mark.parametrize("op", all_ops())
def test_values_and_gradients_match_the_textbook(op, dtype):
    format, formula = FORMATS[dtype], getattr(textbook, op)
    with mpmath.workprec(BITS[dtype]), np.errstate(all="ignore"):
        step = mpmath.mpf(format.smallest_subnormal) * mpmath.mpf(2) ** -80
        for case in small_cases(op):
            tensors = case.tensors(7, format)
            tensors["input"] = np.where(np.isnan(tensors["input"]), 1, tensors["input"]).astype(
                format.dtype
            )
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


@given(st.floats(-30, 27))
def test_erfc_in_128_bits(z):
    from opgauge.ops.wide import erfc

    with mpmath.workprec(200):
        ours = mpmath.mpf(str(erfc(np.array([z]).astype(WIDEST))[0]))
        assert abs(ours / mpmath.erfc(z) - 1) < 1e-20
