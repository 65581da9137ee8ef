"""The default run, once: its table and its known findings."""

import itertools

import pytest

import default_run
from conftest import ROOT
from opgauge.cases.loader import shipped_cases
from opgauge.core import plugins
from opgauge.core.formats import DEFAULT_DTYPES
from opgauge.ops.registry import all_ops
from opgauge.results.gate import ledger

pytestmark = pytest.mark.xdist_group("default-run")
CPU_BACKENDS = {"numpy", "torch", "jax", "tensorflow", "keras"}
EVERYWHERE = {
    *("l1_loss", "mse_loss", "smooth_l1_loss", "huber_loss", "nll_loss", "cross_entropy", "kl_div"),
    *("binary_cross_entropy", "binary_cross_entropy_with_logits", "softmax", "log_softmax"),
    *("sigmoid", "tanh", "relu", "leaky_relu", "prelu", "softplus", "logsigmoid", "silu", "mish"),
    *("gelu", "elu"),
}
"""The ops that a backend composes if its framework has no call for them."""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return default_run.results(tmp_path_factory.getbasetemp())


def test_every_op_is_judged_in_every_dtype_on_every_backend_that_has_it(results):
    frame, cell = results.frame, ["op", "backend", "dtype"]
    tried = set(frame[cell].itertuples(index=False))
    assert tried == set(itertools.product(all_ops(), CPU_BACKENDS, DEFAULT_DTYPES))
    assert not frame.duplicated([*cell, "case", "quantity"]).any()

    judged = frame[frame["verdict"].isin(["accurate", "loose"]) | frame["known"]]
    held = set(judged[[*cell, "quantity"]].itertuples(index=False))
    lacking = frame[frame["kind"] == "unsupported"]
    lacked = set(lacking[cell].itertuples(index=False)) - {key[:3] for key in held}
    assert held >= {
        (op, backend, dtype, str(quantity))
        for op, backend, dtype in tried - lacked
        for quantity in all_ops()[op].quantities[: 1 if backend == "numpy" else None]
    }
    assert not [key for key in lacked if key[1] == "torch" and key[2] in ("float32", "float64")]
    assert not [key for key in lacked if key[0] in EVERYWHERE]


@pytest.mark.parametrize(
    ("op", "backend", "dtype", "quantity", "verdict"),
    [
        ("leaky_relu", "tensorflow", "float64", "value", "wrong"),
        ("cross_entropy", "torch", "float16", "value", "wrong"),
        ("mse_loss", "tensorflow", "float16", "value", "wrong"),
        ("log_softmax", "jax", "float16", "value", "wrong"),
        ("log_softmax", "jax", "float16", "grad:input", "wrong"),
        ("cross_entropy", "jax", "float32", "value", "wrong"),
        ("cross_entropy", "torch", "float32", "grad:input", "wrong"),
        ("elu", "tensorflow", "float32", "value", "wrong"),
        ("gelu", "torch", "float64", "value", "wrong"),
        ("kl_div", "torch", "float32", "value", "wrong"),
        ("sigmoid", "torch", "float32", "grad:input", "loose"),
        ("tanh", "jax", "float32", "grad:input", "loose"),
        ("log_softmax", "numpy", "float32", "value", "loose"),
        ("silu", "jax", "float64", "grad:input", "loose"),
        ("mish", "jax", "float32", "value", "loose"),
    ],
)
def test_the_families_find_each_reported_kind_unaided(
    results, op, backend, dtype, quantity, verdict
):
    query = "family != '' and op == @op and backend == @backend and dtype == @dtype"
    assert verdict in set(results.frame.query(f"{query} and quantity == @quantity")["verdict"])


def test_a_known_nan_is_not_shown_by_another_fault_in_its_rows(results):
    overflows = [f for f in results.findings if f.cause.startswith("For huge inputs a product")]
    (gelu,) = [f for f in overflows if (f.worst.op, f.worst.backend) == ("gelu", "tensorflow")]
    assert gelu.reach == "large"
    assert gelu.mildest_text.endswith("got nan")


def test_the_worked_examples_hold_on_every_backend(results):
    examples = {(c.op.name, c.name) for c in shipped_cases() if c.spec.printed or c.spec.via}
    rows = results.frame[
        [key in examples for key in zip(results.frame["op"], results.frame["case"], strict=True)]
    ]
    assert set(rows["backend"]) == CPU_BACKENDS
    assert set(rows.query("verdict == 'wrong'")["op"]) <= {"leaky_relu"}


def test_what_frameworks_do_without_an_answer_is_recorded(results):
    rows = results.frame.query("op == 'cross_entropy' and case == 'label-negative'").set_index(
        "backend"
    )
    assert set(rows["verdict"]) == {"undefined"}
    assert "raises IndexError" in rows.loc["torch", "cause"]
    assert "silently returns 1.46437" in rows.loc["jax", "cause"]


def test_defaults_are_measured(results):
    seen = {(row["op"], row["backend"]): row["behaviour"] for row in results.meta["defaults"]}
    assert seen["leaky_relu", "keras"] == "negative slope is 0.2, not 0.01"
    assert seen["gelu", "jax"] == "tanh approximation"
    assert seen["cross_entropy", "tensorflow"] == "class axis is last"
    assert seen["gelu", "torch"] == "as the mathematics"


@pytest.mark.quick
def test_the_docs_list_every_known_finding():
    text = (ROOT / "docs/findings.md").read_text()
    for path in plugins.shipped_files("known"):
        for entry in ledger.read(path).findings:
            assert entry.reason in text
            assert entry.versions
