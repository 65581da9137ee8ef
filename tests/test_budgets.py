"""Budgets in 16 bits: sound compositions pass, near misses fail, and sharpness is as published."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import opgauge
import sharpness
from compositions import SOUND
from conftest import ROOT
from kernels.torch_helpers import widened
from opgauge.cases.case import Case
from opgauge.cases.model import CaseSpec
from opgauge.core.faults import Kind
from opgauge.core.formats import DEFAULT_DTYPES, FORMATS
from opgauge.core.quantities import Quantity
from opgauge.judge.measurement import measure
from opgauge.judge.trial import Trial
from opgauge.judge.truncation import truncated
from opgauge.judge.truth import budgeted
from opgauge.ops.answer import Exact
from opgauge.ops.registry import find_op

HALVES = ["float16", "bfloat16"]
VALUE = Quantity("value")


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_composition_passes(name):
    op, function, options = SOUND[name]
    opgauge.check(function, op, **{"dtypes": HALVES, **options}).assert_ok()


def on_normal_values(function, op, dtype="bfloat16"):
    """The row for the value."""
    results = opgauge.check(function, op, dtypes=dtype, cases="values/normal", gradients=False)
    return results.frame.set_index("quantity").loc["value"]


@pytest.mark.parametrize(
    ("op", "function"),
    [
        ("gelu", lambda x: torch.where(x < -2, 0, F.gelu(x))),
        ("gelu", lambda x: x * torch.sigmoid(1.702 * x)),
        ("leaky_relu", lambda x: F.leaky_relu(x, 10 / 1024)),
        ("relu", lambda x: F.relu(x) * (1 + 2**-7)),
        ("softplus", lambda x: torch.where(x < -3, x.exp(), F.softplus(x))),
    ],
    ids=["zeroed tail", "quick gelu", "slope in fixed point", "one ulp", "early shortcut"],
)
def test_a_near_miss_is_wrong_in_bfloat16(op, function):
    assert on_normal_values(widened(function), op)["verdict"] == "wrong"


def cut(wide, dtype):
    rounded = wide.to(dtype)
    towards_zero = torch.nextafter(rounded, torch.zeros_like(rounded))
    return torch.where(rounded.float().abs() > wide.abs(), towards_zero, rounded)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize(
    "op", ["silu", "gelu", "sigmoid", "tanh", "elu", "softplus", "mish", "leaky_relu"]
)
def test_truncation_fails_by_name(op, dtype):
    row = on_normal_values(lambda x: cut(getattr(F, op)(x.float()), x.dtype), op, dtype)
    assert (row["verdict"], row["kind"]) == ("wrong", Kind.TRUNCATED)
    assert row["cause"].startswith("truncation")
    assert 1 < row["budget_used"] <= 2.001


def signature(op, dtype, inputs, compute, **params):
    format = FORMATS[dtype]
    case = Case(find_op(op), "case", CaseSpec(name="case"), params)
    trial = Trial(case, dtype, 0, gradients=False, tensors={"input": format.round(inputs)})
    got = format.round(compute(trial.lead.astype(np.float64), format))
    return truncated(measure(trial, VALUE, 0, got, None))


@pytest.mark.quick
@pytest.mark.parametrize("dtype", HALVES)
def test_a_constant_that_is_rounded_down_is_not_truncation(dtype):
    inputs = np.random.default_rng(0).normal(0, 2, 2000)
    slopes = {n / d for d in (*range(2, 30), 100) for n in range(1, d)}
    for slope in sorted(slopes):

        def compute(x, format, slope=slope):
            return np.where(x > 0, x, x * float(format.round(slope)))

        assert not signature("leaky_relu", dtype, inputs, compute, negative_slope=slope).size


@pytest.mark.quick
def test_a_logarithm_that_is_rounded_down_is_not_truncation():
    def compute(x, format):
        log_sum = np.log(np.exp(x).sum())
        return x - log_sum + format.ulp(log_sum) / 2

    inputs = np.random.default_rng(0).normal(0, 0.5, 30_000)
    assert not signature("log_softmax", "bfloat16", inputs, compute).size


@pytest.mark.quick
def test_an_answer_with_only_a_scale_has_four_eps_of_it():
    format = FORMATS["bfloat16"]
    exact = Exact(np.ones(1), 3.0).times(np.full(1, 2.0)).summed(np.ones(()))
    truth = budgeted(exact, format, format, is_gradient=False)
    assert truth.budget[0] == pytest.approx(4 * format.eps * 6, rel=1e-4)


def published(name, dtype):
    lines = (ROOT / "docs" / "sharpness.md").read_text().splitlines()
    rows = [line.strip("| ").split(" | ") for line in lines if line.startswith(f"| {name} |")]
    return {row[1]: sharpness.figures_in(row[2 + DEFAULT_DTYPES.index(dtype)]) for row in rows}


@pytest.mark.quick
@pytest.mark.parametrize("name", sharpness.NAMES)
def test_no_entry_is_blunter_than_published(name):
    for dtype in DEFAULT_DTYPES:
        found, table = sharpness.sharpness(name, dtype), published(name, dtype)
        assert found.keys() == table.keys()
        for quantity, figures in table.items():
            for key, figure in figures.items():
                measured = found[quantity].get(key, math.nan)
                holds = measured <= figure if key in ("gain", "floor") else measured >= figure
                assert holds, (dtype, quantity, key, measured)
