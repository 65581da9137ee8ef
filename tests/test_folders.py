"""What is in a folder of results tells the truth at every moment."""

import shutil
import signal
from xml.etree import ElementTree

import pytest

import opgauge
from conftest import NUMPY_RELU, RUN, wait_for

SWEEP = ("sweep", "--backend", "numpy", "--op", "relu", "--dtype", "float16")
WAIT = (
    "open('reached', 'w') and [time.sleep(0.05) for _ in iter(lambda: os.path.exists('go'), True)]"
)


def claims_of_a_pass(folder):
    pages = [folder / name for name in ("summary.md", "report.html", "junit.xml")]
    claims = [page.name for page in pages if page.exists() and "Passed" in page.read_text()]
    if ElementTree.parse(folder / "junit.xml").find(".//error") is None:
        claims.append("no error in junit.xml")
    return claims + ["load"] * opgauge.load(folder).ok


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGHUP], ids=lambda how: how.name)
@pytest.mark.parametrize("moment", ["RELU", "AT_START"], ids=["in-a-case", "at-start-up"])
def test_a_killed_run_leaves_no_claim_of_a_pass(cli, start, bendable, tmp_path, moment, how):
    out = tmp_path / "opgauge-results"
    cli(*RUN, env=bendable())
    assert {"summary.md", "report.html", "load"} <= set(claims_of_a_pass(out))

    run = start(*RUN, env=bendable() | {moment: WAIT})
    wait_for((tmp_path / "reached").exists)
    run.send_signal(how)
    assert run.wait(120) != 0
    (tmp_path / "go").touch()  # for a worker that outlives it
    assert not claims_of_a_pass(out)

    cli(*SWEEP, status=(0, 3))
    assert not opgauge.load(out).sweeps["fails"].any()
    assert not claims_of_a_pass(out)
    cli(*RUN, env=bendable())
    assert opgauge.load(out).ok


def test_a_second_command_into_a_busy_folder_is_refused(cli, start, bendable, stored, tmp_path):
    out = tmp_path / "opgauge-results"

    def contents():
        return {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}

    first = start(*RUN, env=bendable(f"({WAIT}, x)[1]"))
    wait_for((tmp_path / "reached").exists)
    before = contents()
    for second in (RUN, (*RUN, "--resume"), SWEEP):
        assert "opgauge-results" in cli(*second, env=bendable(), status=2).text
    assert contents() == before

    (tmp_path / "go").touch()
    assert first.wait(120) == 1
    assert set(stored().frame.query("quantity == 'value'")["verdict"]) == {"wrong"}
    cli(*RUN, env=bendable())


@pytest.mark.parametrize(
    ("arguments", "table"),
    [
        (RUN, "results.parquet"),
        (
            ("sweep", "--backend", "bendable", "--op", "relu", "--dtype", "float16"),
            "sweeps.parquet",
        ),
    ],
)
def test_a_table_of_another_run_is_refused(cli, bendable, stored, tmp_path, arguments, table):
    cli(*arguments, "--out", "passed", env=bendable())
    cli(*arguments, "--out", "failed", env=bendable("x"), status=1)
    shutil.copytree(tmp_path / "passed", tmp_path / "moved")
    assert stored("moved").ok

    shutil.copy(tmp_path / "passed" / table, tmp_path / "failed")
    with pytest.raises(opgauge.OpgaugeError, match=table):
        stored("failed")
    cli("report", "failed", status=2)


def test_a_function_that_no_longer_imports_leaves_no_claim_of_a_pass(cli, kernel, tmp_path):
    options = (*NUMPY_RELU, "--case", "dying")
    cli("check", kernel(), *options)
    cli("check", kernel(setup="1 / 0"), *options, status=2)
    assert not claims_of_a_pass(tmp_path / "opgauge-results")
