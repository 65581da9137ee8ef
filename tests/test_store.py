"""Stored runs: nothing is lost, nothing of the user's is replaced, and text stays text."""

import csv
import io
import json
import os
import resource
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import opgauge
from conftest import ROOT, RUN, opgauge_command
from opgauge.results import parquet
from opgauge.results.collector import Collector
from opgauge.results.gate import ledger
from opgauge.results.gate.baseline import accept

FORMAT_1 = ROOT / "tests/format-1"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_load_gives_what_run_gave(tmp_path):
    ran = opgauge.run(
        ops="softmax", backends=["numpy", "torch"], cases="rows", seed=5, out=tmp_path
    )
    loaded = opgauge.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.frame, ran.frame)
    pd.testing.assert_frame_equal(loaded.disagreement, ran.disagreement)
    for name, table in loaded.tables.items():  # as another library reads them
        pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / f"{name}.parquet"), table)
    stored = json.loads((tmp_path / "run.json").read_text())
    assert (stored["format"], stored["run"]["seed"]) == (2, 5)
    assert stored["run"]["hardware"]["cpu"]
    assert "torch" in stored["run"]["backends"]["torch"]["versions"]
    assert "<table" in loaded._repr_html_()


@pytest.mark.quick
@pytest.mark.parametrize("folder", [FORMAT_1, ROOT / "tests/format-2"], ids=lambda path: path.name)
def test_a_released_format_opens_whole(cli, tmp_path, folder):
    results = opgauge.load(folder / "run")
    sizes = {name: len(table) for name, table in results.tables.items()}
    assert sizes == json.loads((folder / "sizes.json").read_text())
    for name, table in results.tables.items():
        on_disk = pd.read_parquet(folder / "run" / f"{name}.parquet")
        pd.testing.assert_frame_equal(table[on_disk.columns], on_disk)
    row = results.frame.query("backend == 'numpy' and case == 'log-softmax-fp16-vocab'").iloc[0]
    assert (row["verdict"], row["known"], row["got"]) == ("wrong", True, float("-inf"))
    assert row["kind"] == "infinite"
    assert row["symptom"] in row["cause"]
    assert row["expected"] == pytest.approx(-11.156250521031495)
    assert ledger.read(folder / "baseline.yaml").coverage == accept(results).coverage
    cli("report", folder / "run", "--out", "page.html")
    assert "log-softmax-fp16-vocab" in (tmp_path / "page.html").read_text()
    cli("compare", folder / "run", folder / "run")
    chosen = ("--op", "log_softmax", "--backend", "numpy", "--case", "log-softmax-fp16-vocab")
    cli("run", *chosen, "--baseline", folder / "baseline.yaml")


def test_a_folder_may_hold_runs_of_both_formats(cli, tmp_path):
    shutil.copytree(FORMAT_1 / "run", tmp_path / "both")
    cli("sweep", "--op", "relu", "--backend", "numpy", "--dtype", "float16", "--out", "both")
    results = opgauge.load(tmp_path / "both")
    pd.testing.assert_frame_equal(results.frame, opgauge.load(FORMAT_1 / "run").frame)
    assert list(results.sweeps["op"]) == ["relu"]


@pytest.mark.parametrize("limit", [500, 5000])
def test_a_full_disk_leaves_the_previous_results_whole(cli, bendable, tmp_path, limit):
    """A limit on the size of files makes writes fail as a full disk does."""
    cli(*RUN, env=bendable())
    cli("baseline", "--out", "opgauge-results/baseline.yaml")
    before = contents(tmp_path / "opgauge-results")
    commands = [(*RUN, "--seed", 1), ("baseline", "--out", "opgauge-results/baseline.yaml")]
    for command, size in zip(commands, (limit, 100), strict=True):
        done = subprocess.run(
            opgauge_command(*command),
            cwd=tmp_path,
            # The limit would cut short any .pyc file, and break later imports.
            env=os.environ | bendable(PYTHONDONTWRITEBYTECODE="1"),
            capture_output=True,
            text=True,
            preexec_fn=lambda size=size: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        )
        assert (done.returncode, done.stderr[:12]) == (3, "cannot write"), done.stderr
        assert contents(tmp_path / "opgauge-results") == before


def test_no_file_of_the_users_is_replaced(cli, bendable, write, tmp_path):
    notes, summary = write("out/notes.txt", "mine"), write("theirs/summary.md", "mine")
    cli(*RUN, "--out", "out", env=bendable("x"), status=1)
    assert "not written by opgauge" in cli(*RUN, "--out", "theirs", env=bendable(), status=2).text
    cli("baseline", "out", "--out", notes, status=2)
    cli("repro", "out", "--out", notes, env=bendable("x"), status=2)
    cli("report", "out", "--out", write("index.html", "mine"), status=2)
    assert (
        notes.read_text() == summary.read_text() == (tmp_path / "index.html").read_text() == "mine"
    )


@pytest.mark.quick
@pytest.mark.parametrize("rows", [0, 1, 3])
def test_every_kind_of_column_is_stored_as_other_libraries_read_it(rows):
    columns = {
        "text": pd.Series(["é", "", "c"], dtype="str"),
        "count": [1, -2, 2**40],
        "flag": [True, False, True],
        "number": [np.nan, -np.inf, 5e-324],
        "values": [np.array([]), np.array([1.5, np.inf]), np.array([2.0])],
        "ranges": [[], [[1.0, 2.0], [3.0, np.inf]], [[0.0, 0.0]]],
    }
    frame = pd.DataFrame(columns)[:rows]
    data = parquet.encoded(frame)
    for read in (parquet.decoded(data), pd.read_parquet(io.BytesIO(data))):
        pd.testing.assert_frame_equal(read.iloc[:, :4], frame.iloc[:, :4])
        assert list(map(list, read["values"])) == list(map(list, frame["values"]))
        assert [list(map(list, row)) for row in read["ranges"]] == list(frame["ranges"])


def test_damaged_results_get_a_message(cli, bendable, tmp_path):
    assert "holds no opgauge results" in cli("export", "nowhere", status=2).text
    cli(*RUN, env=bendable())
    (tmp_path / "opgauge-results/results.parquet").write_bytes(b"PAR1")
    assert "cannot read" in cli("export", status=2).text
    shutil.copytree(FORMAT_1 / "run", tmp_path / "old")
    (tmp_path / "old/results.parquet").write_bytes(b"PAR1")
    assert "cannot read" in cli("export", "old", status=2).text
    cli(*RUN, env=bendable())


NAMES = ["<script>alert(1)</script>", "=1+1", "a|b *c* [d](e) @f", '"]]>&amp;']


@pytest.mark.quick
def test_names_stay_text_in_every_format(cli, bendable, write, tmp_path):
    cases = [{"name": name, "dtypes": "float32", "inputs": {"input": [-1]}} for name in NAMES]
    write("spec.yaml", json.dumps({"op": "relu", "cases": cases}))
    terminal = cli(*RUN, env=bendable("x"), status=1).text
    assert NAMES[0] in terminal
    assert "\x1b" not in terminal
    out = tmp_path / "opgauge-results"

    suite = ElementTree.parse(out / "junit.xml").getroot().find("testsuite")
    assert [case.get("name") for case in suite] == [f"{name} [float32]" for name in NAMES]
    assert (suite.get("tests"), suite.get("failures")) == ("4", "4")
    for page in ("report.html", "summary.md"):
        assert "&lt;script&gt;alert(1)" in (out / page).read_text()
        assert "<script>alert" not in (out / page).read_text()
    rows = list(csv.DictReader(io.StringIO(cli("export", "--format", "csv").stdout)))
    assert [row["case"] for row in rows[::2]] == [NAMES[0], "'=1+1", *NAMES[2:]]
    assert float(rows[0]["got"]) == -1
    exported = json.loads(cli("export", "--format", "json").stdout, parse_constant=pytest.fail)
    assert [row["case"] for row in exported[::2]] == NAMES


@pytest.mark.quick
def test_a_plugin_adds_a_report_format(cli, bendable, plugin, tmp_path):
    source = """
        from opgauge import ReportFormat, hookimpl
        @hookimpl
        def opgauge_report_formats():
            return [ReportFormat("count.txt", lambda results: str(len(results.frame)))]
    """
    plugin("counter", source)
    cli(*RUN, env=bendable())
    assert (tmp_path / "opgauge-results/count.txt").read_text() == "24"


@pytest.mark.quick
@pytest.mark.parametrize("count", [0, 3, 250, 777])
def test_tables_keep_the_order_of_the_work_whatever_order_it_is_done_in(count):
    units = [f"unit {number}" for number in range(count)]
    sizes = dict(zip(units, np.random.default_rng(0).integers(0, 4, count), strict=True))
    collector = Collector("run", units)
    for unit in [*np.random.default_rng(1).permutation(units), *units[:2], "of another shard"]:
        rows = [{"case": unit, "element": i} for i in range(sizes.get(unit, 1))]
        collector.add({"unit": unit, "results": rows})
    tables = collector.tables()
    found = list(tables["results"][["case", "element"]].itertuples(index=False))
    assert found == [(unit, i) for unit in units for i in range(sizes[unit])]
    assert list(tables["results"].index) == list(range(len(found)))
    assert tables["samples"].empty
