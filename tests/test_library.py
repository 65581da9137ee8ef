"""One baseline file serves a whole pytest run, and one flag updates it."""

import pytest

TESTS = """
import os
import numpy as np
import pytest
import opgauge

def relu(x):
    return np.maximum(x, 0) + (x > 1) * x.dtype.type(os.environ.get("EXCESS", 1))

def other_relu(x):
    return np.maximum(x, 0) + (x < -1) * x.dtype.type(os.environ.get("OTHER", 0))

options = dict(framework="numpy", dtypes=["float16", "float32"], cases="values/normal")
test_relu = opgauge.suite(relu, "relu", **options)
test_other = opgauge.suite(other_relu, "relu", **options)

@pytest.mark.parametrize("name", ["a: 'b' #c"])
def test_check(name):
    opgauge.check(other_relu, "relu", **options).assert_ok()
    opgauge.check(relu, "relu", **options).assert_ok()
"""


@pytest.fixture
def run(pytester):
    pytester.makepyfile(test_kernels=TESTS)
    return lambda *more: pytester.runpytest_subprocess("-p", "no:cacheprovider", "-q", *more)


def failed(result):
    return {line.split("::")[1].partition("[")[0] for line in result.outlines if "FAILED" in line}


def test_each_test_keeps_its_own_findings(run, pytester, monkeypatch):
    assert failed(run()) == {"test_relu", "test_check"}
    assert run("--opgauge-update").ret == 0
    file = pytester.path / "opgauge-tests.yaml"
    accepted = file.read_text()
    assert run().ret == 0

    # A part of the run, or several processes, write just the same.
    assert run("--opgauge-update", "-k", "float16 and test_relu").ret == 0
    assert file.read_text() == accepted
    file.unlink()
    assert run("--opgauge-update", "-n", "2").ret == 0
    assert file.read_text() == accepted

    monkeypatch.setenv("OTHER", "1")
    assert failed(run()) == {"test_other", "test_check"}
    monkeypatch.setenv("OTHER", "0")
    monkeypatch.setenv("EXCESS", "50")
    assert failed(run()) == {"test_relu", "test_check"}
    monkeypatch.setenv("EXCESS", "0")
    assert run("--opgauge-update").ret == 0
    assert "verdict" not in file.read_text() and "budget_used" not in file.read_text()


def test_a_reference_with_capitals_is_accepted(pytester):
    pytester.makepyfile(
        """
        import opgauge, torch
        test_it = opgauge.suite(
            lambda W: W.tanh() * 1.1, torch.tanh, inputs={"W": "values[n]"}, cases="inputs/normal"
        )
        """
    )
    named = ("--opgauge-baseline", "held/mine.yaml")
    assert pytester.runpytest_inprocess(*named, "--opgauge-update").ret == 0
    pytester.runpytest_inprocess(*named).assert_outcomes(passed=3)
    pytester.runpytest_inprocess().assert_outcomes(failed=3)


def test_a_missing_or_foreign_file_is_refused_and_left_alone(run, pytester):
    missing = run("--opgauge-baseline", "absent.yaml")
    assert missing.ret == pytest.ExitCode.USAGE_ERROR and "absent.yaml" in missing.stderr.str()
    foreign = pytester.makefile(".yaml", notes="precious: 1")
    assert run("--opgauge-baseline", "notes.yaml", "--opgauge-update").ret == 4
    assert foreign.read_text() == "precious: 1"
