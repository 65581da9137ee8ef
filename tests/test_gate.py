"""Baselines, known findings and comparisons."""

import codecs

import pytest

import opgauge
from conftest import RUN
from opgauge.core.faults import Kind, Verdict
from opgauge.results.gate import baseline, ledger
from opgauge.results.rows import ResultRow

GATED = (*RUN, "--baseline", "opgauge-baseline.yaml")


def off_by(error, only="True"):
    return f"np.maximum(x, 0) * x.dtype.type(1 + {error} * ({only}))"


@pytest.fixture
def accepted(cli, bendable, tmp_path):
    """A baseline in which the case `seven` is a tenth off."""
    cli(*RUN, "--out", "old", env=bendable(off_by(0.1, "x.size == 7")), status=1)
    cli("baseline", "old")
    return tmp_path / "opgauge-baseline.yaml"


@pytest.mark.parametrize(
    ("relu", "status", "said"),
    [
        (off_by(0.1, "x.size == 7"), 0, "nothing new, 1 known finding"),
        (off_by(0.12, "x.size == 7"), 0, "nothing new"),
        (off_by(0.9, "x.size == 7"), 1, "wrong (grown)"),
        ("1 / 0 if x.size == 7 else np.maximum(x, 0)", 1, "error (grown)"),
        (off_by(0.1, "x.size != 64"), 1, "worst: after"),
        (off_by(0), 0, "fixed: relu on bendable, 4 rows"),
        (off_by("10 * 2.0**-23", "x.dtype == 'float32'"), 1, "loose (accuracy lost)"),
        (off_by("2 * 2.0**-23", "x.dtype == 'float32'"), 0, "Passed"),
        (
            "unsupported() if x.dtype == 'float16' else np.maximum(x, 0)",
            1,
            "lost coverage: dtype float16",
        ),
    ],
)
def test_what_fails_a_baseline(cli, bendable, accepted, relu, status, said):
    assert said in cli(*GATED, env=bendable(relu), status=status).text


@pytest.mark.parametrize("worse", ["np.zeros(3, x.dtype)", "np.maximum(x, 7, out=x)"])
def test_an_accepted_fault_without_numbers_covers_only_its_kind(cli, bendable, worse):
    overwriting = bendable("np.maximum(x, 0, out=x)")
    cli(*RUN, env=overwriting, status=1)
    cli("baseline")
    cli(*GATED, env=overwriting)
    cli(*GATED, env=bendable(worse), status=1)


def test_rounding_each_16_bit_step_loses_no_accuracy(tmp_path):
    """TensorFlow's bfloat16 softmax does one or the other, depending on the CPU."""
    import torch

    def stepwise(x):
        exps = (x - x.amax(-1, keepdim=True)).exp()
        return exps / exps.sum(-1, keepdim=True)

    # At gaps near 100, rounding x - max costs a quarter of the result, which is a real loss.
    cases = ["rows/normal", "rows/near-flat", "rows/dominant"]
    options = {"dtypes": "bfloat16", "cases": cases, "gradients": False}
    once = opgauge.check(lambda x: torch.softmax(x, -1), "softmax", **options)
    baseline.write(baseline.accept(once), tmp_path / "file")
    results = opgauge.check(stepwise, "softmax", baseline=tmp_path / "file", **options)
    results.assert_ok()
    assert results.frame["inaccuracy"].max() > baseline.CLEARLY_INACCURATE


@pytest.mark.quick
def test_a_finding_that_spreads_has_grown(cli, bendable):
    cli(*RUN, env=bendable("np.maximum(x, 0) * (1 + (x == x.max())).astype(x.dtype)"), status=1)
    cli("baseline")
    assert "(grown)" in cli(*GATED, env=bendable("np.maximum(x + x, 0)"), status=1).text


def test_a_lost_case_fails_unless_a_filter_leaves_it_out(cli, bendable, accepted, tmp_path):
    spec = tmp_path / "spec.yaml"
    spec.write_text(spec.read_text().replace("after", "later"))
    assert "lost coverage: op relu, case after" in cli(*GATED, env=bendable(), status=1).text
    cli(*GATED, "--case", "before", "--dtype", "float32", env=bendable())


def test_a_baseline_is_stable_and_survives_an_editor(cli, bendable, accepted):
    text = accepted.read_bytes()
    cli("baseline", "old")
    assert accepted.read_bytes() == text
    edited = text.replace(b"\n", b"  # \xe6\xb3\xa8\r\n").replace(b"float32", b"Float32")
    accepted.write_bytes(
        codecs.BOM_UTF8 + edited.replace(b"relu", b"ReLU").replace(b"bend", b"Bend")
    )
    cli(*GATED, env=bendable(off_by(0.1, "x.size == 7")))
    accepted.write_bytes(text.replace(b"format: 2", b"format: 99"))
    assert "needs a newer opgauge" in cli(*GATED, env=bendable(), status=2).text


@pytest.mark.quick
@pytest.mark.parametrize(
    "name", ["null", "1e5", "a: b", "*", "#", "名", "x\u00a0y", "\U0001f600", "true"]
)
def test_any_name_survives_a_baseline(tmp_path, name):
    rows = {"op": "relu", "backend": "numpy", "dtype": "float32", "quantity": "value", "case": name}
    entry = ledger.Entry(reason=name, rows=[ledger.Faulty(**rows, budget_used=2e6)])
    original = ledger.Ledger(
        format=1, findings=[entry], coverage=[ledger.Coverage(**rows, held="loose")]
    )
    (tmp_path / "file").write_text(ledger.text(original, "heading"), encoding="utf-8")
    assert ledger.read(tmp_path / "file") == original


@pytest.mark.parametrize("filter", [("--op", "tanh"), ("--case", "sevn"), ("--op", "rel")])
def test_a_filter_that_matches_nothing_is_an_error(cli, bendable, filter):
    cli(*RUN, *filter, env=bendable(), status=2)


def test_a_run_that_judges_nothing_does_not_pass(cli, bendable):
    assert "nothing was judged" in cli(*RUN, env=bendable("unsupported()"), status=1).text


def test_strict_fails_on_loose_results(cli, bendable):
    env = bendable(off_by("10 * 2.0**-23", "x.dtype == 'float32'"))
    cli(*RUN, env=env)
    cli(*RUN, "--strict", env=env, status=1)


@pytest.mark.quick
def test_compare_says_what_changed_with_the_versions(cli, bendable, accepted):
    cli(*RUN, "--out", "new", env=bendable(off_by(0.5, "x.size == 64"), VERSION="2"), status=1)
    text = cli("compare", "old", "new", status=1).text
    assert ["bendable", "1", "2"] in [line.split() for line in text.splitlines()]
    assert "worst: before" in text
    assert "fixed: relu on bendable" in text
    assert "0 worse, 0 better" in cli("compare", "old", "old").text


@pytest.mark.quick
def test_a_known_finding_covers_shipped_cases_alone(write):
    options = {"backends": "numpy", "dtypes": "float16", "cases": "log-softmax-fp16-vocab"}
    shipped = opgauge.run(ops="log_softmax", **options)
    assert shipped.ok
    assert [(f.status, f.worst.verdict) for f in shipped.findings] == [("known", "wrong")]
    same = "{name: log-softmax-fp16-vocab, inputs: {input: {shape: [1, 70000], fill: 0}}}"
    assert not opgauge.run(write("mine.yaml", f"op: log_softmax\ncases: [{same}]"), **options).ok


@pytest.mark.quick
def test_a_known_finding_fails_when_it_grows():
    rows = {"op": "a", "backend": "b", "dtype": "float32", "quantity": "value", "case": "c"}
    finite, nans = (
        ledger.Faulty(**rows, budget_used=size, failed=2) for size in (10, float("inf"))
    )

    def row(budget_used, failed=2):
        fault = {"verdict": Verdict.WRONG, "kind": Kind.INEXACT}
        return ResultRow(**rows, **fault, budget_used=budget_used, failed=failed)

    assert not finite.excess(row(20))
    assert "times as large" in finite.excess(row(40))
    assert not nans.excess(row(float("inf")))
    assert "times as many" in nans.excess(row(float("inf"), failed=100))


@pytest.mark.quick
def test_settings_come_from_pyproject(cli, bendable, write, tmp_path):
    settings = "[tool.opgauge]\nspecs = 'spec.yaml'\nbackends = ['bendable']\nout = 'there'\n"
    write("pyproject.toml", settings + "[tool.opgauge.run]\ndtype = 'float16'")
    cli("run", env=bendable())
    assert set(opgauge.load(tmp_path / "there").frame["dtype"]) == {"float16"}
    cli("run", "--dtype", "float64", env=bendable())
    assert set(opgauge.load(tmp_path / "there").frame["dtype"]) == {"float64"}
    write("pyproject.toml", settings + "strikt = true")
    assert "did you mean 'strict'" in cli("run", status=2).text
