"""The default run, made once for the tests of the xdist group "default-run"."""

from functools import cache

import opgauge
from conftest import ONE_THREAD, run_cli


@cache
def folder(base):
    """`base` is the folder of all temporary files."""
    folder = base / "default-run"
    folder.mkdir(exist_ok=True)
    # A GPU's own findings are not recorded, so it is kept out of this run.
    env = {"CUDA_VISIBLE_DEVICES": "-1"}
    env |= dict.fromkeys(ONE_THREAD)  # threads decide the order of sums, so it has a user's
    done = run_cli("run", "--out", ".", cwd=folder, env=env)
    assert "Left out torch:cuda" in done.text
    assert str(folder / "report.html") in done.text
    return folder


@cache
def results(base):
    return opgauge.load(folder(base))
