"""What cannot be checked is refused in a sentence."""

import random

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

import opgauge
from opgauge.ops.inputs import parsed_inputs

pytestmark = pytest.mark.quick
X = {"x": "values[n, h]"}


def refusal(reference=torch.tanh, kernel=torch.tanh, **options):
    with pytest.raises(opgauge.OpgaugeError) as caught:
        opgauge.check(kernel, reference, **{"inputs": X, "dtypes": "float32", **options})
    return str(caught.value)


@pytest.mark.parametrize(
    ("inputs", "said"),
    [
        (None, "say what the reference takes"),
        ({}, "should be a dict"),
        (["values[n]"], "should be a dict"),
        ({"x": 3}, "write KIND[AXES]"),
        ({"x": "values"}, "write KIND[AXES]"),
        ({"x": "values[n, h"}, "write KIND[AXES]"),
        ({"x": "value[n]"}, "did you mean 'values'"),
        ({"x": "values[n h]"}, "commas between"),
        ({"x": "values[n,, h]"}, "commas between"),
        ({"x": "values[0]"}, "above 0"),
        ({"x": "values[n] float33"}, "unknown dtype"),
        ({"x": "values[n] of v"}, "only labels"),
        ({"x": "logits[]"}, "an axis for their classes"),
        ({**X, "y": "labels[n]"}, "labels[n] of v"),
        ({**X, "y": "labels[n] of h float32"}, "int32 or int64"),
        ({"y": "mask[n]"}, "no floating-point tensor"),
        ({"a b": "values[n]"}, "identifier"),
        ({"value": "values[n]"}, "taken"),
        ({"x": f"values[{', '.join('abcdefghi')}]"}, "limit of 8"),
    ],
)
def test_malformed_inputs(inputs, said):
    assert said in refusal(inputs=inputs)


@given(st.text("valuesbmk[], of-10hn_٣²", max_size=24) | st.text(max_size=8))
def test_any_declaration_is_read_or_refused(text):
    for declaration in (text, f"values[{text}]", f"labels[n] of {text}"):
        try:
            inputs = parsed_inputs({"x": "values[n]", "y": declaration})
        except opgauge.OpgaugeError as error:
            assert "inputs['y']" in str(error)
        else:
            assert all(axis.isidentifier() or int(axis) > 0 for axis in inputs["y"].axes)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"sizes": {"k": [3]}}, "unknown axis 'k'"),
        ({"sizes": [3]}, "should be a dict"),
        ({"sizes": {"h": [0]}}, "above 0"),
        ({"sizes": {"h": []}}, "above 0"),
        ({"sizes": {"h": [2.5]}}, "whole numbers"),
        ({"sizes": {"n": [10**6], "h": [10**6]}}, "past the limit of 16,777,216"),
        ({"sizes": {"h": [8, 10**12]}}, "past the limit of 16,777,216"),
        ({"order": 3}, "1 or 2"),
        ({"shapes": [(3, 3)]}, "use sizes"),
        ({"params": {"eps": 1}}, "functools.partial"),
        ({"gradients": ["y"]}, "unknown tanh gradient 'y'"),
        ({"in_place": ["y"]}, "unknown tensor 'y'"),
        ({"size": {"h": [3]}}, "did you mean 'sizes'"),
    ],
)
def test_bad_options(options, said):
    assert said in refusal(**options)


def raises_backward(x):
    y = x.exp()
    return y.add_(1)


@pytest.mark.parametrize(
    ("reference", "said"),
    [
        (lambda x: 1 / 0, "the reference raises ZeroDivisionError"),
        (lambda x, y: x, "missing 1 required positional argument"),
        (lambda x: x.reshape(-1, 1000), "name them in sizes"),
        (lambda x: torch.tensor(x.detach().numpy()), "must be plain torch"),
        (raises_backward, "modified by an inplace operation"),
        (lambda x: None, "returns a NoneType, not a tensor"),
        (lambda x: x.sum().item(), "returns a float, not a tensor"),
        (lambda x: {"loss": x}, "returns a dict, not a tensor"),
        (lambda x: (), "returns a tuple, not a tensor"),
        (lambda x: x * 0, "only zeros"),
        (lambda x: x * 1j, "complex128, which is not judged"),
        (lambda x: F.dropout(x, 1e-9), "is random"),
        (lambda x: x * random.random(), "is random"),
        (lambda x: torch.linalg.svdvals(x), "cannot be simulated"),
        (lambda x: x.new_ones(10**6, 10**6).sum() * x, "over 1 GB"),
        (torch.nn.Tanh, "is a class"),
        (3, "is not a reference"),
    ],
)
def test_a_reference_that_will_not_do(reference, said):
    before = torch.get_rng_state()
    assert said in refusal(reference)
    assert torch.equal(before, torch.get_rng_state())


def test_a_kernel_that_cannot_be_called_so():
    assert "needs 'eps' besides" in refusal(kernel=lambda x, eps: x)
    norm = torch.nn.RMSNorm(8)
    assert "passed x, weight by position, but it takes only 1" in refusal(norm, lambda x: x)
    assert "must match by name or in order" in refusal(norm, torch.nn.LayerNorm(8))


def test_options_of_the_other_kind_of_check():
    assert "is for a reference" in refusal("tanh")
    assert "order=2 needs a reference" in refusal("tanh", inputs=None, order=2)
    assert "either the op" in refusal(None)


def test_the_command_refuses_without_a_traceback(cli):
    check = ("check", "torch:tanh", "--reference", "torch:tanh")
    assert "should be like 'x=values[n, h]'" in cli(*check, "--input", "values[n]", status=2).text
    assert (
        "should be like h=64"
        in cli(*check, "--input", "x=values[h]", "--size", "h=a", status=2).text
    )
    assert "either the op" in cli("check", "torch:tanh", status=2).text
