"""Sweeps, against the plain script that judges every element on its own."""

import numpy as np
import pytest

import opgauge
from opgauge.commands.sweep import plan
from opgauge.commands.sweep.part import PART, Part, Sweeper, from_bits
from opgauge.commands.sweep.summary import sweeps_table
from opgauge.core import plugins
from opgauge.core.quantities import Quantity
from opgauge.engine.process import InProcess
from opgauge.engine.subjects import Subject
from opgauge.ops.registry import all_ops
from opgauge.results.tables import table
from opgauge.worker.sweep import columns

ELEMENTWISE = [name for name, op in all_ops().items() if op.elementwise]


def bits_of(x):
    return int(np.float32(x).view(np.uint32))


def swept(function, op, around, quantity="value", framework="numpy"):
    """The row for the one part of the float32 inputs that holds `around`."""
    subject = Subject(InProcess(plugins.find_backend(framework), function), named=frozenset())
    part = Part(op, framework, "float32", quantity, bits_of(around) // PART * PART)
    parts = table("parts", Sweeper(subject, part).sweep()["parts"])
    return sweeps_table(parts, is_function=True, strict=False).iloc[0]


@pytest.mark.parametrize("quantity", ["value", "grad:input"])
@pytest.mark.parametrize("op", ELEMENTWISE)
def test_the_spans_cover_every_input_and_hold_between_their_nodes(op, quantity):
    quantity = Quantity.parse(quantity)
    spans = plan.spans(op, quantity)
    starts, lengths = spans[:, columns.START], spans[:, columns.LENGTH]
    assert np.array_equal(np.r_[starts, 2**32], np.r_[0, np.cumsum(lengths)])
    assert lengths[spans[:, columns.MODE] == columns.POINTWISE].sum() < 2**32 / 200

    fitted = spans[spans[:, columns.MODE] == columns.FITTED].repeat(4, 0)
    offsets = np.random.default_rng(0).integers(fitted[:, columns.LENGTH])
    truth = plan.trial_at(op, from_bits(fitted[:, columns.START] + offsets, "float32")).truths()[
        quantity
    ][0]
    t = offsets / fitted[:, columns.LENGTH]
    cubic = np.polynomial.polynomial.polyval(t, fitted[:, columns.C0 :].T, tensor=False)
    assert np.max(np.abs(cubic - truth.value) / fitted[:, columns.ULP]) < 2e-4
    below, above = (truth.format.ulp(truth.value * (1 + nudge)) for nudge in (-1e-14, 1e-14))
    assert np.all((below <= fitted[:, columns.ULP]) & (fitted[:, columns.ULP] <= above))
    budget = fitted[:, columns.BUDGET] + t * fitted[:, columns.BUDGET_SLOPE]
    np.testing.assert_allclose(budget, truth.budget, rtol=1e-3)


def test_the_same_answer_as_the_plain_script():
    def rough_tanh(x):
        return np.expm1(2 * x) / (np.expm1(2 * x) + 2)

    row = swept(rough_tanh, "tanh", around=0.1)
    first, worst, breaks = bits_of(0.1) // PART * PART, 0, 0
    for start in range(first, first + PART, 2**22):
        x = from_bits(np.arange(start, min(start + 2**22 + 1, first + PART)), "float32")
        got, exact = rough_tanh(x), np.tanh(x.astype(np.float64))
        worst = max(worst, np.max(np.abs(got - exact) / np.ldexp(1.0, np.frexp(exact)[1] - 24)))
        breaks += np.count_nonzero(np.diff(got) < 0)
    assert row["max_ulps"] == pytest.approx(worst, abs=2e-4)
    assert row["monotonic_breaks"] == breaks > 0
    assert (row["inputs"], row["failed"]) == (PART, 0)


@pytest.mark.parametrize("x", [0.7312345, -3e-30, 1e-42, 0.0, 3e38, np.inf])
@pytest.mark.parametrize("spoil", [np.nan, 0.5])
def test_a_fault_at_one_input_is_found(x, spoil):
    def planted(inputs):
        return np.where(inputs.view(np.uint32) == bits_of(x), np.float32(spoil), np.tanh(inputs))

    row = swept(planted, "tanh", around=x)
    assert (row["verdict"], row["failed"], row["input"]) == ("wrong", 1, np.float32(x))
    assert row["failing_ranges"] == [[np.float32(x)] * 2]


def test_a_swallowed_nan_and_a_gradient_are_found():
    import torch

    assert swept(lambda x: np.fmax(x, 0), "relu", around=np.inf)["failed"] > 2**22
    row = swept(
        lambda x: torch.where(x > 3, x.tanh().detach(), x.tanh()), "tanh", 3, "grad:input", "torch"
    )
    assert row["failing_ranges"][0][0] == np.nextafter(np.float32(3), np.float32(4))


def test_the_command_sweeps_16_bits(cli, write, tmp_path):
    write(
        "kernels.py",
        "import numpy as np\ndef tanh(x):\n    return np.where((x > 2) & (x < 3), x, np.tanh(x))",
    )
    dtypes = ("--dtype", "float16", "--dtype", "bfloat16")
    text = cli(
        "sweep", "kernels:tanh", "--op", "tanh", "--framework", "numpy", *dtypes, status=1
    ).text
    assert "Fails within 2.002 to 2.998" in text
    sweeps = opgauge.load(tmp_path / "opgauge-results").sweeps
    assert sweeps[["inputs", "failed"]].to_numpy().tolist() == [[2**16, 511], [2**16, 63]]
    assert "is not elementwise" in cli("sweep", "--op", "softmax", status=2).text
