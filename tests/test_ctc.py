"""CTC against mpmath and against every path, and the conventions that a check tells apart."""

import itertools
import math
import sys
from dataclasses import replace

import mpmath
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import opgauge
from kernels.torch_ctc import ctc_autograd, ctc_native
from opgauge.cases.loader import shipped_cases
from opgauge.core.formats import FORMATS
from opgauge.ops.families.draw import Draw
from opgauge.ops.registry import find_op
from opgauge.ops.wide import WIDEST, as_float64, like, wide_type
from test_exact import assert_within_a_tenth_of_an_ulp, in_mpmath
from textbook_ctc import ctc_loss, ctc_slope, precise_tensors

OP = find_op("ctc_loss")
NAMES = OP.required
FINITE_FAMILIES = [name for name in OP.families if name != "nan"]


def drawn(family, shape, dtype, **params):
    format = FORMATS[dtype]
    with np.errstate(all="ignore"):
        tensors = OP.families[family](Draw(np.random.default_rng(7), shape, format, params))
    return tensors | {"log_probs": format.round(tensors["log_probs"])}


def evaluated(tensors, params, wide, convention=None):
    """The value, a seeded upstream, and the gradient."""
    answer = OP.evaluate(tensors, params, wide, convention)
    upstream = np.random.default_rng(7).normal(size=answer.value.value.shape)
    with np.errstate(all="ignore"):
        gradient = answer.pullback(like(answer.value.value, upstream))["log_probs"]
    return answer.value, upstream, gradient


@st.composite
def batches(draw):
    """Any lengths, so that many have no alignment, with masks and with junk in the padding."""
    frames, count, classes = (draw(st.integers(low, 4)) for low in (1, 1, 2))
    blank = draw(st.integers(0, classes - 1))
    numbers = st.floats(-30, 3) | st.just(-math.inf)
    letters = st.sampled_from([c for c in range(classes) if c != blank])
    lengths = draw(arrays(np.int64, count, elements=st.integers(0, 3)))
    labels = draw(arrays(np.int64, (count, 3), elements=letters, fill=st.nothing()))
    tensors = (
        draw(arrays(np.float64, (frames, count, classes), elements=numbers, fill=st.nothing())),
        np.where(np.arange(3) < lengths[:, None], labels, draw(st.integers(-2, 5))),
        draw(arrays(np.int64, count, elements=st.integers(0, frames), fill=st.nothing())),
        lengths,
    )
    return dict(zip(NAMES, tensors, strict=True)), blank


def by_enumeration(frames, labels, blank):
    """The loss of one sequence and its gradient, from every path."""
    likelihood, masses = 0.0, np.zeros(frames.shape)
    for path in itertools.product(range(frames.shape[1]), repeat=len(frames)):
        if [c for c, _ in itertools.groupby(path) if c != blank] == labels:
            cells = np.arange(len(frames)), np.array(path, int)
            mass = math.exp(math.fsum(frames[cells]))
            likelihood += mass
            masses[cells] += mass
    return (-math.log(likelihood), -masses / likelihood) if likelihood else (math.inf, None)


@pytest.mark.quick
@settings(max_examples=100, derandomize=True, deadline=None)
@given(batches(), st.booleans())
def test_the_definition_and_the_textbook_agree_with_every_path(batch, zero_infinity):
    tensors, blank = batch
    params = {"blank": blank, "reduction": "none", "zero_infinity": zero_infinity}
    value, upstream, gradient = evaluated(tensors, params, np.dtype(np.float64))
    textbook = ctc_loss(**precise_tensors(tensors), **params)
    log_probs, targets, frames, lengths = tensors.values()
    for n in range(len(frames)):
        labels = targets[n, : lengths[n]].tolist()
        loss, slopes = by_enumeration(log_probs[: frames[n], n], labels, blank)
        if slopes is None and zero_infinity:
            loss, slopes = 0, np.zeros_like(log_probs[: frames[n], n])
        assert [value.value[n], float(textbook[n])] == pytest.approx([loss] * 2, abs=1e-12)
        assert np.all(gradient.judged[:, n] == (slopes is not None))
        if slopes is not None:
            own = gradient.value[:, n]
            np.testing.assert_allclose(own[: frames[n]], slopes * upstream[n], rtol=1e-12)
            assert not own[frames[n] :].any()


@pytest.mark.quick
@settings(max_examples=40, derandomize=True, deadline=None)
@given(batches())
def test_every_form_of_a_batch_has_the_same_losses(batch):
    (log_probs, targets, frames, lengths), blank = batch[0].values(), batch[1]

    def losses(*tensors):
        return opgauge.exact("ctc_loss", *tensors, blank, "none")

    padded = losses(log_probs, targets, frames, lengths)
    rows = [row[:length] for row, length in zip(targets, lengths, strict=True)]
    np.testing.assert_array_equal(losses(log_probs, np.concatenate(rows), frames, lengths), padded)
    alone = losses(log_probs[:, 0], targets[0], frames[0], lengths[0])
    assert alone.shape == ()
    assert alone == pytest.approx(padded[0], rel=1e-15, abs=1e-17)


@np.errstate(all="ignore")
def assert_matches_mpmath(tensors, params, format, wide, convention=None, slopes=4):
    value, upstream, gradient = evaluated(tensors, params, wide, convention)
    precise, params = precise_tensors(tensors), params | {"convention": convention}
    # A likelihood near 1 is held to the digits of 1, as the sums of its recursion are.
    value = replace(value, terms=np.maximum(value.terms, 1))
    assert_within_a_tenth_of_an_ulp(value, ctc_loss(**precise, **params), format, "value")
    sizes = gradient.sizes
    candidates = np.flatnonzero(gradient.judged & (sizes > 1e-60))
    ours = in_mpmath(gradient.value).ravel()
    for element in np.random.default_rng(7).permutation(candidates)[:slopes]:
        error = abs(ours[element] - ctc_slope(precise, element, upstream, **params))
        # The posterior is an exponential, so float64's 11 spare bits are measured by its scale.
        size = gradient.scale.flat[element] / 64 if wide == WIDEST else 0
        assert error <= format.ulp(max(size, sizes.flat[element])) / 10


@pytest.mark.quick
@pytest.mark.parametrize("convention", [None, "softmax-gradient", "logits"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_family_matches_mpmath(dtype, convention):
    format = FORMATS[dtype]
    choices = itertools.cycle([{"reduction": "none"}, {"blank": 2}, {"reduction": "sum"}])
    with mpmath.workprec(500):
        for family, params in zip(FINITE_FAMILIES, choices, strict=False):
            tensors = drawn(family, (9, 3, 4), dtype, **params)
            assert_matches_mpmath(tensors, params, format, wide_type(format), convention)


def test_a_long_sequence_matches_mpmath():
    tensors = drawn("wide", (210, 1, 5), "float64")
    assert opgauge.exact("ctc_loss", **tensors, reduction="sum") > 745  # where float64 underflows
    with mpmath.workprec(400):
        assert_matches_mpmath(tensors, {}, FORMATS["float64"], WIDEST, slopes=1)


@pytest.mark.quick
def test_float64_matches_mpmath_in_128_bits(monkeypatch):
    quad = pytest.importorskip("numpy_quaddtype").QuadPrecDType()
    for name, module in list(sys.modules.items()):
        if name.startswith("opgauge.") and "WIDEST" in vars(module):
            monkeypatch.setattr(module, "WIDEST", quad)
    with mpmath.workprec(500):
        for family, convention in (("masked", "logits"), ("impossible", None)):
            tensors = drawn(family, (9, 3, 4), "float64")
            params = {"zero_infinity": True}
            assert_matches_mpmath(tensors, params, FORMATS["float64"], quad, convention)


@pytest.mark.quick
@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 3, 2), (20, 5, 7), (13, 5), (5, 2, 1)])
def test_only_the_impossible_family_lacks_an_alignment(shape):
    for family in FINITE_FAMILIES:
        losses = opgauge.exact("ctc_loss", **drawn(family, shape, "float16"), reduction="none")
        if family != "impossible":
            assert np.isfinite(losses).all(), family
        elif shape[0] > 6:
            assert np.isinf(losses.flat[0]) and np.isfinite(losses.ravel()[1::2]).all()


@pytest.mark.quick
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"log_probs": np.zeros(3)}, r"log_probs has shape \[3\]"),
        ({"targets": [[1, 3]]}, "a label is out of range"),
        ({"targets": [[1, 0]]}, "a label is the blank"),
        ({"targets": [[1, 1.5]]}, "targets must hold indices"),
        ({"targets": [1, 1, 1]}, r"concatenated, has shape \[3\], not \[2\]"),
        ({"targets": [[1, 1]] * 2}, r"targets has shape \[2, 2\], not \[1, 2\]"),
        ({"input_lengths": [4]}, "input_lengths holds 4, but there are 3 frames"),
        ({"input_lengths": [3, 3]}, r"input_lengths has shape \[2\]"),
        ({"target_lengths": [3]}, "targets has room for 2 labels"),
        ({"target_lengths": [-1]}, "negative"),
        ({"blank": 3}, "only 3 classes"),
    ],
)
def test_it_says_why_there_is_no_answer(changes, message):
    valid = dict(zip(NAMES, (np.zeros((3, 1, 3)), [[1, 2]], [3], [2]), strict=True))
    with pytest.raises(ValueError, match=message):
        opgauge.exact("ctc_loss", **valid | changes)


def of_logits(x, targets, frames, lengths):
    return ctc_native(x.log_softmax(2), targets, frames, lengths)


def blank_last(x, targets, frames, lengths):
    return ctc_autograd(x, targets, frames, lengths, blank=x.shape[2] - 1)


def batch_first(x, targets, frames, lengths):
    return ctc_native(x.transpose(0, 1), targets, frames, lengths)


def as_keras(x, targets, frames, lengths):
    return ctc_native(x.log_softmax(2), targets, frames, lengths, reduction="none").mean()


def by_labels(x, targets, frames, lengths):
    return ctc_native(x, targets, frames, lengths, reduction="sum") / lengths.sum()


@pytest.mark.parametrize(
    ("kernel", "convention"),
    [
        (of_logits, "logits"),
        (blank_last, "blank-last"),
        (batch_first, "batch-first+softmax-gradient"),
        (as_keras, "batch-mean+logits"),
        (by_labels, "label-mean+softmax-gradient"),
    ],
)
def test_a_convention_is_named_and_then_passes(kernel, convention):
    options = {"dtypes": "float32", "cases": ["values", "hard/unnormalised", "shapes/7x7x5"]}
    frame = opgauge.check(kernel, "ctc_loss", **options).frame
    assert set(frame["cause"][frame["fails"]]) == {OP.conventions[convention].description}
    opgauge.check(kernel, "ctc_loss", convention=convention, **options).assert_ok()


@pytest.mark.parametrize(
    ("options", "shapes"),
    [
        ({"shapes": [(8, 2, 30)], "params": {"blank": 29}}, {"8x2x30"}),
        ({"ranks": [2], "cases": "values"}, {"20x7"}),
        ({"max_size": 100, "cases": "values"}, {"2x5x7"}),
    ],
)
def test_the_cases_are_fitted_to_a_kernel(options, shapes):
    results = opgauge.check(ctc_native, "ctc_loss", dtypes="float32", **options)
    results.assert_ok()
    assert set(results.frame["shape"]) == shapes


def test_softmax_gradient_is_what_torch_returns():
    (case,) = (case for case in shipped_cases(["ctc_loss"]) if case.name == "values/normal")
    tensors = case.tensors(0, FORMATS["float32"])
    _, upstream, gradient = evaluated(tensors, case.params, np.dtype(float), "softmax-gradient")
    x, *rest = map(torch.tensor, tensors.values())
    x = x.double().requires_grad_()
    torch.nn.functional.ctc_loss(x, *rest, reduction="none").backward(torch.tensor(upstream))
    np.testing.assert_allclose(as_float64(gradient.value), x.grad, atol=1e-12)
