"""`opgauge port`: the difference has a name, and the printed code matches."""

import itertools
from contextlib import contextmanager
from functools import cache

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import opgauge
from opgauge.commands.port import api
from opgauge.core import plugins
from opgauge.engine.process import InProcess
from opgauge.engine.subjects import Subject
from opgauge.ops.registry import all_ops

FRAMEWORKS = ("torch", "jax", "tensorflow", "keras")


@pytest.fixture
def port(monkeypatch):
    """The real frameworks, but in this process, so that each is imported once."""

    @contextmanager
    def started(candidates):
        yield [subject_of(candidate.name) for candidate in candidates]

    monkeypatch.setattr(api, "started", started)
    return opgauge.port


@cache
def subject_of(name):
    return Subject(InProcess(plugins.find_backend(name), None))


@pytest.mark.parametrize("op", all_ops())
def test_every_pair_has_a_matching_call(port, op):
    for source, target in itertools.permutations(FRAMEWORKS, 2):
        found = port(op, source, target)
        assert found.matching, (source, target)
        assert "opgauge" not in found.matching
        assert not any("no named convention" in reason for reason in found.reasons), (
            source,
            target,
        )


@pytest.mark.quick
@pytest.mark.parametrize(
    ("op", "source", "target", "params", "reason"),
    [
        ("leaky_relu", "torch", "tensorflow", {}, "negative slope is 0.2 in tensorflow, not 0.01"),
        ("gelu", "torch", "jax", {}, "tanh approximation"),
        ("cross_entropy", "torch", "jax", {}, "class axis is last"),
        (
            "cross_entropy",
            "torch",
            "keras",
            {"weight": [1, 2, 5]},
            "mean divides by the batch size",
        ),
        (
            "cross_entropy",
            "keras",
            "torch",
            {"weight": [1, 2, 5]},
            "mean divides by the batch size",
        ),
        (
            "cross_entropy",
            "torch",
            "tensorflow",
            {"ignore_index": 0, "label_smoothing": 0.1},
            "has no ignore_index",
        ),
        ("binary_cross_entropy", "keras", "torch", {}, "clipped at 1e-7"),
        ("smooth_l1_loss", "torch", "keras", {"beta": 0.25}, "this is Huber loss"),
        (
            "smooth_l1_loss",
            "jax",
            "torch",
            {"beta": 0.25, "reduction": "sum"},
            "this is Huber loss",
        ),
        ("mse_loss", "torch", "keras", {"reduction": "sum"}, "the last axis is averaged"),
        ("mse_loss", "keras", "jax", {"reduction": "none"}, "the last axis is averaged"),
        ("kl_div", "torch", "jax", {"reduction": "batchmean"}, "the last axis is summed"),
        (
            "binary_cross_entropy_with_logits",
            "torch",
            "jax",
            {"pos_weight": [2, 3]},
            "has no pos_weight",
        ),
        ("softplus", "torch", "keras", {"beta": 2}, "has no beta"),
    ],
)
def test_the_difference_is_named(port, op, source, target, params, reason):
    found = port(op, source, target, params)
    assert any(reason in each for each in found.reasons), found.reasons
    assert found.difference.tensors["input"].size <= 27
    assert found.matching


@pytest.mark.quick
def test_calls_that_agree_are_said_to(port):
    found = port("leaky_relu", "torch", "jax", {"negative_slope": 0.1})
    assert (found.difference, found.reasons) == (None, [])
    assert found.kink == pytest.approx((0.1, 1))


def test_the_printed_code_runs_and_matches(cli):
    text = cli("port", "cross_entropy", "--from", "torch", "--to", "jax").stdout
    namespace = {}
    exec(text.split("```python")[1].removesuffix("```\n"), namespace)
    rng = np.random.default_rng(3)
    logits, labels = rng.normal(size=(2, 5, 7)).astype(np.float32), rng.integers(5, size=(2, 7))
    expected = F.cross_entropy(torch.tensor(logits), torch.tensor(labels)).item()
    assert float(namespace["call"](logits, labels)) == pytest.approx(expected, rel=1e-5)
