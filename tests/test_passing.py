"""A pass means that all that was asked for was judged, and was right."""

import html
import re

import numpy as np
import pytest

import opgauge
from conftest import NUMPY_RELU, RUN, relu_cases

NOTHING = "nothing was judged"
SOUND = "np.maximum(x, 0)"
BUT_FLOAT16 = f"unsupported() if x.dtype == 'float16' else {SOUND}"
LOOSE = f"{SOUND} * x.dtype.type(1 + 10 * 2.0**-23)"
HALVES = ("--dtype", "float16", "--dtype", "bfloat16")
SWEEP = ("sweep", "--backend", "bendable", "--op", "relu", "--dtype", "float16")


@pytest.fixture
def command(write, kernel):
    """The arguments with which a command takes a relu of the user's, in the 16-bit dtypes."""
    write("suite.yaml", "op: relu\ncases: [{name: small, family: normal, shape: [64]}]")

    def arguments(name, relu, framework="numpy"):
        function = kernel(relu)
        own = {
            "check": (function, "--case", "dying"),
            "sweep": (function,),
            "bench": ("suite.yaml", "--function", function),
        }
        return (name, *own[name], "--op", "relu", "--framework", framework, *HALVES)

    return arguments


@pytest.mark.parametrize("name", ["check", "sweep", "bench"])
class TestAFunction:
    def test_passes_when_every_dtype_is_judged(self, cli, command, name):
        assert NOTHING not in cli(*command(name, SOUND)).text

    @pytest.mark.parametrize("relu", ["unsupported()", BUT_FLOAT16], ids=["all", "float16"])
    def test_fails_when_a_dtype_judges_nothing(self, cli, command, name, relu):
        assert NOTHING in cli(*command(name, relu), status=1).text

    def test_fails_when_no_gradient_of_a_dtype_is_judged(self, cli, command, bendable, name):
        both = ("--quantity", "value", "--quantity", "grad") if name == "sweep" else ()
        env = bendable(SLOPE="unsupported() if x.dtype == 'float16' else x > 0")
        assert NOTHING in cli(*command(name, SOUND, "bendable"), *both, env=env, status=1).text


@pytest.mark.quick
def test_the_default_dtypes_count_as_asked_for():
    def relu(x):
        if x.dtype == np.float64:
            raise opgauge.Unsupported("not today")
        return np.maximum(x, 0)

    options = {"framework": "numpy", "cases": "dying"}
    results = opgauge.check(relu, "relu", **options)
    assert not results.ok
    assert re.search(f"{NOTHING}.*float64|float64.*{NOTHING}", str(results))
    opgauge.check(relu, "relu", dtypes=["float16", "float32"], **options).assert_ok()


def test_gradients_that_were_not_asked_for_need_no_verdict(cli, command, bendable):
    env = bendable(SLOPE="unsupported()")
    cli(*command("check", SOUND, "bendable"), "--no-gradients", env=env)
    cli(*command("sweep", SOUND, "bendable"), env=env)


def test_an_unsupported_case_asks_no_gradient_of_numpy(cli, command):
    cli(*command("check", f"{SOUND} if x.size == 4 else unsupported()"), "--case", "curve")


def test_a_sweep_of_gradients_that_numpy_cannot_take_fails(cli, command):
    both = ("--quantity", "value", "--quantity", "grad")
    assert NOTHING in cli(*command("sweep", SOUND), *both, status=1).text


@pytest.mark.parametrize(
    ("arguments", "relu"),
    [
        ((*RUN, "--backend", "numpy"), "unsupported()"),
        ((*RUN, *HALVES), BUT_FLOAT16),
        (
            ("run", "--backend", "bendable", "--op", "tanh", "--op", "elu", "--case", "values"),
            SOUND,
        ),
        ((*SWEEP, "--dtype", "bfloat16"), BUT_FLOAT16),
        ((*SWEEP, "--quantity", "value", "--quantity", "grad"), SOUND),
        (("bench", "spec.yaml", "--backend", "bendable", "--case", "seven", *HALVES), BUT_FLOAT16),
    ],
    ids=["backend", "dtype", "op", "sweep-dtype", "sweep-quantity", "bench-dtype"],
)
def test_each_name_in_a_filter_must_judge_something(cli, bendable, arguments, relu):
    assert NOTHING in cli(*arguments, env=bendable(relu), status=1).text


def test_a_backend_may_lack_what_no_filter_names(cli, bendable):
    cli(*RUN, env=bendable(BUT_FLOAT16))


def test_every_summary_counts_what_was_not_judged(cli, command, bendable, stored, tmp_path):
    env = bendable(SLOPE="x > 0")

    def summaries(relu):
        terminal = cli(*command("check", relu, "bendable"), "--case", "values", env=env).text
        names = ("summary.md", "report.html", "junit.xml")
        files = {name: (tmp_path / "opgauge-results" / name).read_text() for name in names}
        return {"terminal": terminal, "str": str(stored()), **files}

    for name, text in summaries(SOUND).items():
        assert "Not judged:" not in text, name
    for name, text in summaries(f"{SOUND} if x.size == 4 else unsupported()").items():
        line = re.search("Not judged:.*", html.unescape(text))
        assert line, name
        # Six cases, in two dtypes and two quantities.
        assert re.search(r"\b24\b.*not today", line[0]), name


SUITES = """
import numpy as np, opgauge

def relu(x):
    if x.dtype == np.float16 or x.size == 4:
        raise opgauge.Unsupported("not today")
    return np.maximum(x, 0)

options = {"framework": "numpy", "cases": ["curve", "dying"]}
"""


def test_a_suite_skips_an_unsupported_case_and_fails_an_unsupported_dtype(pytester):
    suite = "test_relu = opgauge.suite(relu, 'relu', dtypes=['float16', 'float32'], **options)"
    pytester.makepyfile(SUITES + suite)
    run = pytester.runpytest_subprocess("-v", "-p", "no:hypothesispytest")
    run.assert_outcomes(passed=1, skipped=1, failed=2)
    run.stdout.fnmatch_lines(["*float32-curve] PASSED*", "*float32-dying] SKIPPED*"])
    assert NOTHING in run.stdout.str()


@pytest.mark.quick
def test_a_suite_works_inside_a_test_class(pytester):
    pytester.makepyfile(
        """
        import numpy as np, opgauge

        class TestKernels:
            options = {"framework": "numpy", "cases": "curve", "dtypes": "float32"}
            test_good = opgauge.suite(np.tanh, "tanh", **options)
            test_bad = opgauge.suite(lambda x: x, "tanh", **options)
        """
    )
    run = pytester.runpytest_subprocess("-v", "-p", "no:hypothesispytest")
    run.assert_outcomes(passed=1, failed=1)
    run.stdout.fnmatch_lines(["*test_good*PASSED*"])


ONE_BASED = """\
op: cross_entropy
cases:
  - name: one-based
    inputs: {input: [[1, 2, 3], [3, 2, 1]], target: [1, 3]}
"""
ZERO_BASED = "  - {name: zero-based, inputs: {input: [[1, 2, 3]], target: [2]}}\n"


@pytest.mark.parametrize("others", ["", ZERO_BASED], ids=["alone", "among-others"])
def test_a_case_with_no_answer_must_say_so(cli, write, others):
    write("spec.yaml", ONE_BASED + others)
    text = cli("run", "spec.yaml", "--backend", "numpy", status=2).text
    assert re.search(r"spec\.yaml:[34]\b.*label", text)


def test_a_case_that_expects_no_answer_passes(cli, write):
    write("spec.yaml", ONE_BASED + "    expect: undefined\n" + ZERO_BASED)
    cli("run", "spec.yaml", "--backend", "numpy")


@pytest.mark.quick
def test_bench_fails_a_wrong_function(cli, write, kernel):
    write("suite.yaml", relu_cases(64))
    assert (
        "wrong" in cli("bench", "suite.yaml", "--function", kernel("x"), *NUMPY_RELU, status=1).text
    )


def test_the_speed_gate_fails_a_wrong_function_that_is_no_slower(cli, write, kernel):
    write("suite.yaml", relu_cases(64))
    function = kernel("x", setup=f"def sound(x):\n    return {SOUND}")
    sides = ("--function", function, "--against", "kernels:sound", "--threshold", "10000%")
    assert "wrong" in cli("bench", "suite.yaml", *sides, *NUMPY_RELU, status=1).text


@pytest.mark.parametrize(
    ("message", "status"),
    [
        ("CUDA error: an illegal memory access was encountered", "error"),
        ("CUDA out of memory. Tried to allocate 2.00 GiB", "does not fit in memory"),
    ],
)
def test_bench_takes_only_a_lack_of_memory_for_one(cli, write, kernel, stored, message, status):
    write("suite.yaml", relu_cases(64, 65))
    setup = f"def fail():\n    raise RuntimeError({message!r})"
    function = kernel(f"fail() if x.size == 65 else {SOUND}", setup)
    cli("bench", "suite.yaml", "--function", function, *NUMPY_RELU, status=int(status == "error"))
    forward = stored().timings.query("backend == @function and `pass` == 'forward'")
    assert list(forward["status"]) == ["timed", status]


@pytest.mark.parametrize("threshold", ["nan", "nan%", "inf%"])
def test_a_threshold_that_nothing_exceeds_is_refused(cli, write, kernel, threshold):
    write("suite.yaml", relu_cases(64))
    sides = ("--function", kernel(), "--against", "numpy", "--threshold", threshold)
    assert "threshold" in cli("bench", "suite.yaml", *sides, *NUMPY_RELU, status=2).text


def test_a_timeout_that_never_comes_is_refused(cli):
    chosen = ("--backend", "numpy", "--op", "relu", "--case", "dying")
    assert "timeout" in cli("run", *chosen, "--timeout", "nan", status=2).text
    with pytest.raises(opgauge.OpgaugeError, match="timeout"):
        opgauge.run(backends="numpy", ops="relu", cases="dying", timeout=float("nan"))


@pytest.mark.parametrize(
    "arguments",
    [("run", "spec.yaml", "--backend", "bendable"), (*SWEEP, "--dtype", "bfloat16")],
    ids=["run", "sweep"],
)
def test_a_merge_is_strict_if_any_shard_was(cli, bendable, write, arguments):
    write("spec.yaml", relu_cases(64, 65))
    # Loose in float32, and in bfloat16 at one subnormal input.
    env = bendable(f"np.where(x == 2.0**-128, 0, {LOOSE}).astype(x.dtype)")
    cli(*arguments, "--shard", "1/2", "--out", "one", env=bendable())
    cli(*arguments, "--shard", "2/2", "--out", "two", env=env)
    cli("merge", "one", "two", env=env)
    cli(*arguments, "--shard", "2/2", "--out", "two", "--strict", env=env, status=1)
    cli("merge", "one", "two", env=env, status=1)


def test_compare_fails_one_shard_of_the_old_run(cli, bendable):
    cli(*RUN, "--out", "whole", env=bendable())
    cli(*RUN, "--shard", "1/2", "--out", "shard", env=bendable())
    cli("compare", "whole", "whole")
    cli("compare", "whole", "shard", status=1)


def test_compare_fails_when_the_old_run_is_missing(cli, bendable, write):
    write("spec.yaml", relu_cases(64))
    for out in ("old", "new"):
        cli("bench", "spec.yaml", "--backend", "bendable", "--out", out, env=bendable())
    cli("compare", "old", "new")
    cli(*RUN, "--out", "old", env=bendable())
    cli("compare", "old", "new", status=1)


@pytest.mark.parametrize(
    ("relu", "status"), [(SOUND, 0), (None, 1), ("x", 1)], ids=["same", "missing", "failing"]
)
def test_compare_holds_the_new_sweep_to_the_old(cli, bendable, relu, status):
    for out in ("old", "new"):
        cli(*RUN, "--out", out, env=bendable())
    cli(*SWEEP, "--out", "old", env=bendable())
    if relu:
        cli(*SWEEP, "--out", "new", env=bendable(relu), status=status)
    cli("compare", "old", "new", status=status)
