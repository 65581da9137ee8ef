"""The report as its readers meet it: in Chromium and Firefox, over http and from a file."""

import functools
import http.server
import json
import re
import shlex
import shutil
import subprocess
import sys
import threading
from urllib.parse import parse_qsl

import pytest

import default_run
import opgauge
from browsers import BROWSERS
from conftest import ROOT, call_cli
from opgauge.commands.bench.ranking import rank
from opgauge.results import views
from opgauge.results.rows import TimingRow
from opgauge.results.store import render
from opgauge.results.tables import table
from opgauge_reports import markdown
from opgauge_reports.html.data.gather import gathered

pytestmark = pytest.mark.xdist_group("default-run")
KERNELS = """
import numpy as np

def softplus(x):
    return np.log1p(np.exp(x.astype("f4"))).astype(x.dtype)

def relu(x):
    if x.size > 3000:
        raise RuntimeError("<img src=x onerror=alert(1)></script>")
    return np.maximum(x, 0)
"""
SIZES = ("--case", "shapes", "--case", "long", "--dtype", "float32")
SCREENS = "overview findings speed speed?op=gelu sweeps agreement conventions examples run op-gelu"


def timings():
    """For gelu, the fastest is wrong. For relu, it is only excused."""
    rows = []
    for op, is_excused in (("gelu", False), ("relu", True)):
        place = {"op": op, "dtype": "float32", "shape": "8x8", "pass_": "forward", "case": "8x8"}
        race = [
            TimingRow(
                **place,
                **dict.fromkeys(("seconds", "low", "high"), seconds),
                backend=backend,
                status="timed",
                verdict="wrong" if used > 1 else "accurate",
                budget_used=used,
                excused=is_excused and used > 1,
            )
            for backend, seconds, used in (("numpy", 66e-3, 0.1), ("torch", 1e-3, 9.0))
        ]
        rank(race)
        rows += race
    return table("timings", rows)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """The default run, with a sweep and some timings."""
    run = default_run.results(tmp_path_factory.getbasetemp())
    sweep = opgauge.sweep(ops=["sigmoid", "gelu"], backends="jax", dtypes="float16", jobs=1)
    bench = opgauge.load(ROOT / "tests/format-2/run").runs["bench"]
    tables = run.tables | sweep.tables | {"timings": timings()}
    return opgauge.Results(run.runs | sweep.runs | {"bench": bench}, tables)


@pytest.fixture(scope="module")
def site(results, tmp_path_factory):
    """A folder with a report of each kind. Its name needs quoting in a shell and in a URL."""
    site = tmp_path_factory.mktemp("reports") / "a reader's"
    site.mkdir()
    render(results, site / "default.html")
    (site / "kernels.py").write_text(KERNELS)

    def cli(*arguments, status=0):
        call_cli(*arguments, cwd=site, status=status)

    check = ("check", "--framework", "numpy")
    values = ("--case", "values", "--dtype", "bfloat16", "--dtype", "float32")
    cli(*check, "kernels:softplus", "--op", "softplus", *values, "--out", "overflow", status=1)
    raising = (*check, "kernels:relu", "--op", "relu", *SIZES, "--out", "raises")
    (site / "accepted.yaml").write_text("format: 1\nseed: 0\n")
    cli(*raising, "--baseline", "accepted.yaml", status=1)
    # A folder's name becomes part of its backends' names, so a long one tries the layout.
    older = [
        shutil.copytree(ROOT / f"tests/format-{n}/run", site / f"a-run-of-some-time-ago-{n}").name
        for n in (1, 2)
    ]
    cli("report", *older, "--out", "joined.html")
    return site


@pytest.fixture(scope="module")
def server(site):
    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            server.requests.append(self.path)

    handler = functools.partial(Handler, directory=site)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module", params=BROWSERS)
def started(request, tmp_path_factory):
    with BROWSERS[request.param](tmp_path_factory.mktemp(request.param)) as browser:
        yield browser


@pytest.fixture
def browser(started):
    started.resize(700, 400)  # so that no plot comes into view unasked, as they are slow
    yield started
    assert started.js("window.complaints") == []


@pytest.fixture(params=["file", "http"])
def base(request, site, server):
    yield site.as_uri() if request.param == "file" else f"http://127.0.0.1:{server.server_port}"
    assert all(path.endswith(".html") for path in server.requests)


def state(browser):
    """The URL's screen and filters, which the controls must show too."""
    screen, _, query = browser.js("location.hash").lstrip("#").partition("?")
    filters = dict(parse_qsl(query))
    controls = browser.js("[...document.querySelectorAll('[name]:is(select, input)')]"
                          ".map((each) => [each.name, each.value])")  # fmt: skip
    assert all(value == filters.get(name, "") for name, value in controls)
    return screen, filters


def listed(browser):
    """The ids of the findings on the screen."""
    links = browser.js("[...document.querySelectorAll('.finding > a')].map((a) => a.hash)")
    return [re.match(r"#finding-(\w+)", link)[1] for link in links]


def is_in_view(browser, selector):
    box = f"document.querySelector({selector!r}).getBoundingClientRect()"
    return browser.js(f"{box}.top >= 0 && {box}.bottom <= innerHeight && {box}.right <= innerWidth")


def traces(browser):
    browser.until("!!document.querySelector('.canvas .scatterlayer .trace')")
    return browser.js("document.querySelector('.canvas').data.map((t) => [t.name, t.text])")


def test_urls_survive_reload_and_back(browser, base):
    browser.visit(f"{base}/default.html")
    browser.click('.pick[aria-label="torch in float16"]')
    mine = {"backend": "torch", "dtype": "float16"}
    assert state(browser) == ("overview", mine)

    cell = '.chip[href^="#op-log_softmax"]'  # far down the matrix
    browser.js(f"document.querySelector({cell!r}).scrollIntoView({{block: 'center'}})")
    place = browser.js("scrollY")
    assert place > 300
    browser.click(cell)
    assert state(browser) == ("op-log_softmax", mine)
    first, *_ = listed(browser)
    browser.click(".finding > a")
    shown = browser.texts("dl")
    browser.reload()
    assert state(browser) == (f"finding-{first}", mine)
    assert browser.texts("dl") == shown
    browser.back()
    assert listed(browser)[0] == first
    browser.back()
    assert state(browser) == ("overview", mine)
    browser.until(f"Math.abs(scrollY - {place}) < 2")
    assert browser.js(f"document.activeElement.matches({cell!r})")

    browser.press("/")
    browser.type("float16 sum")
    browser.choose("reach", "ordinary")
    filtered = listed(browser)
    browser.js("scrollTo(0, 150)")
    browser.reload()
    assert state(browser) == ("findings", mine | {"q": "float16 sum", "reach": "ordinary"})
    assert listed(browser) == filtered != []
    browser.until("Math.abs(scrollY - 150) < 2")
    browser.back()
    assert state(browser) == ("findings", mine | {"q": "float16 sum"})
    browser.back()
    assert state(browser) == ("findings", mine)


def test_every_count_agrees_with_the_tables(browser, base, results):
    frame, everything = results.frame, results.findings_with_sweeps
    browser.visit(f"{base}/default.html")
    (headline,) = browser.texts("h1")
    assert sum(map(int, re.findall(r"(\d+) \w+ finding", headline))) == len(everything)
    assert f" in {len(frame):,} results" in headline
    assert sum(int(text.split()[0]) for text in browser.texts(".count")) == len(everything)
    picks = [int(text) for text in browser.texts(".pick")]
    assert picks == [int(n) for row in views.ordinary(results).rows for n in row[1:]]

    faulty = frame[frame["verdict"].isin(["wrong", "error"])]
    faulty = faulty.assign(why=faulty["reason"].where(faulty["known"], faulty["cause"]))
    causes = faulty.groupby(["op", "backend", "dtype"])["why"].nunique()
    causes = causes.add(
        results.sweeps.query("known").value_counts(causes.index.names), fill_value=0
    )
    labels = browser.js("[...document.querySelectorAll('.chip')].map((chip) => chip.ariaLabel)")
    cells = (re.match(r"(\w+) on (\w+), (\w+): .*; (\d+) finding", text) for text in labels)
    assert {cell.groups()[:3]: int(cell[4]) for cell in cells if cell[4] != "0"} == causes.to_dict()
    assert len(labels) == frame.groupby(["op", "backend", "dtype"]).ngroups

    browser.go("findings")
    assert listed(browser) == [finding.id for finding in everything]
    op, backend, dtype = causes.idxmax()
    browser.go(f"op-{op}?backend={backend}&dtype={dtype}")
    assert len(listed(browser)) == causes.max() > 1
    verdicts = frame.query("op == @op and backend == @backend and dtype == @dtype")["verdict"]
    counts = (text.split()[1:] for text in browser.texts(".counts .badge"))
    assert {verdict: int(n) for n, verdict in counts} == verdicts.value_counts().to_dict()


def test_search_scripts_and_the_keyboard(browser, site, results):
    def found(query):
        browser.go(f"findings?q={query}")
        return set(listed(browser))

    everything = results.findings_with_sweeps
    browser.visit((site / "default.html").as_uri())
    browser.js("document.querySelector('.chip').focus()")
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        browser.press(key)
    assert state(browser) == ("op-mse_loss", {"backend": "jax", "dtype": "bfloat16"})

    assert found("numpy") == {f.id for f in everything if f.worst.backend == "numpy"}
    halves = {f.id for f in everything if f.worst.backend == "torch" and "bfloat16" in f.dtypes}
    assert found("torch+bf16") == halves
    finding = next(
        f for f in everything if len(f.dtypes) > 2 and f.id in results.meta["reproducers"]
    )
    assert found(finding.id) == {finding.id}
    for dtype in finding.dtypes:
        browser.go(f"finding-{finding.id}?dtype={dtype}")
        assert browser.texts(".command")[0].endswith(f"{finding.id} --dtype {dtype}")
        assert len(browser.texts(".script")) == (dtype == finding.simplest.dtype)

    browser.js("document.querySelector('dt .term').focus()")
    browser.press("Enter")
    assert "healthy training" in browser.texts(":popover-open")[0]


def test_a_failed_check_opens_on_what_to_do(browser, site):
    browser.resize(1280, 800)
    browser.visit((site / "overflow/report.html").as_uri())
    assert browser.texts("h2.subject") == ["kernels:softplus, as softplus"]
    assert re.match(r"input (89|9\d)\S*: expected \S+, got inf", browser.texts(".numbers")[0])
    assert "Take exp of -|x| alone" in browser.texts("dl")[0]
    assert all(is_in_view(browser, each) for each in ("dl", ".command", ".canvas"))
    *_, (name, failures) = traces(browser)
    assert name == "fails"
    assert all(float(text.removeprefix("NaN or ∞ at ")) > 88 for text in failures)
    command = ["opgauge", "repro", str(site / "overflow")]
    assert shlex.split(browser.texts(".command")[0])[:3] == command

    # An exception leaves no elements to plot, and its text is the user's.
    browser.visit((site / "raises/report.html").as_uri())
    assert "<img src=x onerror=alert(1)></script>" in browser.texts("dl")[0]
    assert not browser.js("document.images.length")
    right, wrong = ([float(text.split()[-1]) for text in texts] for _, texts in traces(browser))
    assert max(right) <= 3000 < min(wrong)
    assert "Against accepted.yaml: 1 new, 0 grown" in browser.texts("main")[0]


def test_every_screen_fits_a_phone_in_the_dark(browser, site):
    def background():
        return browser.js("getComputedStyle(document.body).backgroundColor")

    browser.resize(375, 150)  # Firefox's window gets no narrower than 500
    for page in ("joined.html", "default.html"):
        browser.visit((site / page).as_uri())
        for screen in (*SCREENS.split(), "no-such-page", "finding-%"):
            browser.go(screen)
            assert browser.texts(".body") != [""], screen
            assert browser.js("document.documentElement.scrollWidth <= innerWidth"), screen
    browser.resize(375, 700)
    before = background()
    browser.click("#theme")
    assert background() != before

    browser.go("speed")
    gelu, relu = browser.texts(".winners div")
    assert gelu.endswith("but wrong. The fastest that is right is numpy, at 66× the time.")
    assert relu.startswith("torch is the fastest")
    assert len(traces(browser)) > 1
    assert browser.js("document.querySelector('.canvas').layout.dragmode") is False
    browser.go("examples?backend=keras")
    assert all("from keras" in title for title in browser.texts("figcaption"))
    assert len(traces(browser)) > 1


def test_the_default_report_is_small_and_leads_with_what_hurts(tmp_path_factory, results):
    folder = default_run.folder(tmp_path_factory.getbasetemp())
    assert (folder / "report.html").stat().st_size < 10_000_000
    ranks = [finding.reach.rank for finding in results.findings]
    assert ranks == sorted(ranks)
    leaders = results.findings[:3]
    assert not any(finding.worst.op in ("leaky_relu", "elu") for finding in leaders)  # slight ones
    assert any(finding.cause.startswith("optax rounds logsumexp") for finding in leaders)
    summary = markdown.render(results)
    places = [summary.index(markdown._text(finding.title)) for finding in leaders]
    assert places == sorted(places)
    (line,) = [line for line in summary.splitlines() if line.startswith("Not judged")]
    assert "other reason" not in line


def test_every_finding_has_a_plot_and_every_example_its_inputs(results):
    data = gathered(results)
    for finding in (finding for finding in data["findings"] if not finding["isSweep"]):
        parts = [part for dtype, part in finding["parts"].items() if dtype]
        assert all(part["where"]["size"]["wrong"]["x"] for part in parts)
    assert all(example["observed"][0]["tensors"] for example in data["examples"])
    (gelu,) = [series for series in data["binades"] if series["op"] == "gelu"]
    assert ("-inf", "inf") in zip(gelu["x"], gelu["y"], strict=True)


def test_the_next_command_gives_a_script_that_fails_in_the_chosen_dtype(site):
    page = (site / "overflow/report.html").read_text()
    (finding,) = json.loads(re.search('id="data">(.*?)</script>', page)[1])["findings"]
    other = ({"bfloat16", "float32"} - {finding["script"]["dtype"]}).pop()
    script = call_cli("repro", "overflow", finding["id"], "--dtype", other, cwd=site).stdout
    assert f", {other}:" in script
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=site)
    assert "AssertionError: expected" in done.stderr


def test_a_sweep_says_that_a_wider_result_hardly_rounds():
    swept = opgauge.sweep(ops=["sigmoid", "tanh"], backends="numpy", dtypes="float16", jobs=1)
    (note,) = filter(None, views.notes(swept))
    assert re.match("sigmoid on numpy.*returns a wider dtype", note)
