"""The default run, once: its table, its known findings, and its report in a real browser."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import opgauge
from conftest import ONE_THREAD, ROOT, call_cli, run_cli
from opgauge.cases.loader import shipped_cases
from opgauge.core import plugins
from opgauge.core.formats import DEFAULT_DTYPES
from opgauge.ops.registry import all_ops
from opgauge.results.gate import ledger

pytestmark = pytest.mark.xdist_group("default-run")
CPU_BACKENDS = {"numpy", "torch", "jax", "tensorflow", "keras"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("default")
    # A GPU's own findings are not recorded, so it is kept out of this run.
    env = {"CUDA_VISIBLE_DEVICES": "-1"}
    env |= dict.fromkeys(ONE_THREAD)  # threads decide the order of sums, so it has a user's
    done = run_cli("run", "--out", ".", cwd=folder, env=env)
    assert "Left out torch:cuda" in done.text
    assert str(folder / "report.html") in done.text
    return folder


@pytest.fixture(scope="module")
def results(folder):
    return opgauge.load(folder)


def test_every_op_is_judged_in_every_dtype_on_every_backend(results):
    judged = results.frame[results.frame["verdict"].isin(["accurate", "loose"])]
    judged = judged[judged["quantity"] != "grad:target"]
    held = set(judged[["op", "backend", "dtype", "quantity"]].itertuples(index=False))
    assert held == {
        (name, backend, dtype, str(quantity))
        for name, op in all_ops().items()
        for backend in CPU_BACKENDS
        for dtype in DEFAULT_DTYPES
        for quantity in op.quantities[: 1 if backend == "numpy" else None]
    }
    assert not results.frame.duplicated(["op", "case", "backend", "dtype", "quantity"]).any()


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


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def report(folder):
    """With the timings, sweeps and user's cases of a stored run joined in."""
    # The folder's name becomes part of its backends' names, so a long one tries the layout.
    other = shutil.copytree(ROOT / "tests/format-1/run", folder / "a-run-from-some-long-time-ago")
    call_cli("report", ".", other, "--out", "joined.html", cwd=folder)
    return folder / "joined.html"


@pytest.fixture
def page(browser, report):
    page, complaints = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.on(
        "request", lambda request: request.url.startswith("http") and complaints.append(request.url)
    )
    page.goto(report.as_uri())
    yield page
    page.close()
    assert not complaints


def test_the_first_screen(page, report):
    assert report.stat().st_size < 10_000_000
    expect(page.locator("h1")).to_contain_text("Passed: nothing new")
    expect(page.locator(".matrix")).to_be_in_viewport()
    page.goto(report.with_name("report.html").as_uri())  # with fewer backends, both fit
    expect(page.locator(".top li").first).to_be_in_viewport(ratio=1)


def test_a_cell_leads_to_its_op(page):
    page.locator('.chip.known[href="#op-leaky_relu"][data-backend^="tensorflow"]').first.click()
    op = page.locator("#op-leaky_relu")
    expect(op).to_be_in_viewport()
    expect(op.locator(".js-plotly-plot")).to_have_count(2)
    expect(op.locator("select")).to_have_value("float64")
    assert all("tensorflow" in text for text in op.locator(".row:visible").all_inner_texts())
    op.get_by_role("link").first.click()
    expect(page.locator(".finding[open] pre")).to_contain_text("leaky_relu")


def test_filters_search_and_the_keyboard(page):
    shown = page.locator(".finding:visible")
    everything = shown.count()
    page.keyboard.press("/")
    page.keyboard.type("rounds the slope")
    expect(shown).to_have_count(2)
    page.get_by_role("button", name="Clear").click()
    expect(shown).to_have_count(everything)
    page.locator("select[name=op]").select_option("nll_loss")
    page.locator("select[name=dtype]").select_option("float32")
    expect(shown).to_have_count(1)
    shown.locator("summary").press("Enter")
    shown.get_by_role("button", name="Copy").click()
    expect(shown.get_by_role("button")).to_have_text(re.compile("Copied|Selected"))


def test_every_plot_draws_in_both_themes_and_at_phone_width(page):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.get_by_role("button", name="theme").click()
    assert background() != light
    page.set_viewport_size({"width": 375, "height": 700})
    page.evaluate("document.querySelector('#ops details').open = true")
    for section in ("ops", "speed", "sweeps", "examples"):
        plots = page.locator(f"#{section} .plots").first
        plots.scroll_into_view_if_needed()
        expect(plots.locator(".js-plotly-plot").first).to_be_visible()
    expect(page.locator("#examples figure")).to_have_count(6)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_a_plot_on_the_first_screen_draws(browser, cli, write, tmp_path):
    write("one.yaml", "op: relu\ncases: [{name: one, family: normal, shape: [9], dtypes: float32}]")
    cli("bench", "one.yaml", "--backend", "numpy")
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.goto((tmp_path / "opgauge-results/report.html").as_uri())
    expect(page.locator("#speed .js-plotly-plot").first).to_be_visible()
