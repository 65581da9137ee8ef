"""Runs the examples in the manual, and follows its links.

A block whose first line is `# FILE` is saved as that file. Any other Python block is run, and a
`text` block after it is its output. In a `console` block, each `$` line is run, and must end
with the status that its `# exits N` states. Each line of output that is shown must appear,
with `...` for any text.
"""

import io
import os
import re
import shlex
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout

import pytest

from conftest import ROOT, call_cli, importable

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- not run.*?-->\n)?```(\w+)\n(.*?)```", re.DOTALL)


def launch(arguments, folder, status=0):
    if arguments[:3] == ["-m", "pip", "install"]:
        arguments += ["--target", "site", "--no-deps", "--no-build-isolation"]
    env = os.environ | {"PYTHONPATH": str(folder / "site")}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout


def run_command(words, folder, status):
    if words[0] != "opgauge":
        return launch(["-m", *words], folder, status)
    env = {"PYTHONPATH": str(folder / "site")}
    return call_cli(*words[1:], cwd=folder, env=env, status=status).stdout


def run_python(source, folder):
    """In this process, which has imported the frameworks already."""
    out, err = io.StringIO(), io.StringIO()
    with chdir(folder), importable([str(folder)]), redirect_stdout(out), redirect_stderr(err):
        exec(source, {"__name__": "__main__"})
    assert "Traceback" not in err.getvalue()
    return out.getvalue()


def assert_shown(line, output):
    assert re.search(".*".join(re.escape(part.strip()) for part in line.split("...")), output), (
        output
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "kernels", raising=False)  # the benchmarks have one too
    output = ""
    for skipped, language, body in BLOCK.findall(page.read_text()):
        if name := re.match(r"# ([\w/]+\.\w+)\n", body):
            (tmp_path / name[1]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name[1]).write_text(body)
        elif language == "python" and not skipped:
            # The first example that a user meets is run as they would run it.
            fresh = page == README
            output = launch(["-c", body], tmp_path) if fresh else run_python(body, tmp_path)
        elif language in ("text", "console") and not skipped:
            for line in body.splitlines():
                if line.startswith("$ "):
                    command, status = line[2:].split("  # exits ")
                    output = run_command(shlex.split(command), tmp_path, int(status))
                else:  # how many rows fail near the edge of a budget depends on the CPU
                    assert_shown(re.sub(r"\d+(?= (rows|new finding))", "...", line), output)


def prose(page):
    return BLOCK.sub("", page.read_text())


def links(page):
    """Each link within the repository, as a path and an anchor."""
    for link in re.findall(r"\]\((?!http)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.quick
@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in links(page):
        assert path.exists(), path
        assert not anchor or anchor in anchors(path), f"{path.name}#{anchor}"


@pytest.mark.quick
def test_the_readme_links_every_page():
    linked = {path for path, _ in links(README)}
    assert {page.resolve() for page in PAGES if page != README} <= linked
