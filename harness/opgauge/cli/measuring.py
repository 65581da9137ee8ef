"""The commands that run frameworks."""

import gc
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import opgauge
from opgauge.cli import options as o
from opgauge.core.errors import BackendError, choose


def _measure(name: str, /, out: Path, **options: Any) -> None:
    gc.disable()  # imports leave little garbage, and looking for it takes a sixth of their time
    from opgauge.cli import terminal

    command = getattr(opgauge, name)
    gc.freeze()
    gc.set_threshold(20_000)  # a run makes many objects, and few cycles
    gc.enable()
    try:
        with terminal.progress() as progress:
            results = command(out=out, progress=progress, **options)
    except KeyboardInterrupt:
        raise BackendError(f"Interrupted. Add --resume to go on in {out}.") from None
    terminal.show(results, out)
    raise typer.Exit(results.exit_status)


def run(
    specs: o.Specs = None,
    ops: o.Ops = None,
    backends: o.Backends = None,
    dtypes: o.Dtypes = None,
    cases: o.Cases = None,
    out: o.Out = o.DEFAULT_OUT,
    baseline: o.Baseline = None,
    strict: o.Strict = False,
    reach: o.Reach = "large",
    profile: o.Profile = "default",
    seed: o.Seed = 0,
    timeout: o.Timeout = 120,
    resume: o.Resume = False,
    shard: o.Shard = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Judge the frameworks against the exact answer."""
    _measure("run", **dict(locals()))


def check(
    function: Annotated[str, Argument(help="MODULE:FUNCTION, or path/to/file.py:FUNCTION.")],
    examples: Annotated[
        list[Path] | None, Argument(help="Specs with your own inputs.", show_default=False)
    ] = None,
    op: Annotated[str | None, Option(help="The op that it implements.")] = None,
    reference: o.Reference = None,
    inputs: o.Inputs = None,
    sizes: o.Sizes = None,
    order: Annotated[int, Option(help="2 judges second derivatives too.")] = 1,
    framework: o.Framework = "torch",
    device: Annotated[
        str | None, Option(help="cpu, cuda, cuda:1, mps or another of torch's.")
    ] = None,
    dtypes: o.Dtypes = None,
    params: o.Params = None,
    ranks: Annotated[list[int] | None, Option("--rank", help="Only inputs of this rank.")] = None,
    shapes: Annotated[o.Many, Option("--shape", help="Only this shape, such as 8x1024.")] = None,
    max_size: Annotated[int | None, Option(help="The most elements in an input.")] = None,
    layouts: Annotated[
        o.Many, Option("--layout", help="Only this layout, such as contiguous.")
    ] = None,
    in_place: Annotated[bool, Option(help="It may overwrite its first argument.")] = False,
    overwrites: Annotated[o.Many, Option(help="A tensor that it may overwrite.")] = None,
    gradients: Annotated[bool, Option(help="Judge its gradients too.")] = True,
    gradient: Annotated[o.Many, Option(help="A tensor that must have a gradient.")] = None,
    probability_targets: Annotated[bool, Option(help="Its targets are not class indices.")] = False,
    convention: Annotated[str | None, Option(help="A named departure that is intended.")] = None,
    cases: o.Cases = None,
    out: o.Out = o.DEFAULT_OUT,
    baseline: o.Baseline = None,
    strict: o.Strict = False,
    reach: o.Reach = "large",
    seed: o.Seed = 0,
    timeout: o.Timeout = 120,
    resume: o.Resume = False,
) -> None:
    """Judge your own function."""
    given: dict[str, Any] = dict(locals())
    from opgauge.core.arrays import parse_shape
    from opgauge.core.plugins import installed_backend
    from opgauge.engine.candidate import Candidate, head_start

    given |= {"params": o.parsed_params(params), "shapes": [parse_shape(s) for s in shapes or ()]}
    given["gradients"] = given.pop("gradient") or gradients
    given["in_place"] = tuple(given.pop("overwrites") or ()) or in_place
    given |= {"examples": examples or None, **o.parsed_axes(inputs, sizes)}
    backend = installed_backend(framework, device)
    with head_start(lambda: [Candidate(backend, function, given["in_place"], timeout)]):
        _measure("check", **given)


def bench(
    specs: o.Specs = None,
    ops: o.Ops = None,
    backends: o.Backends = None,
    dtypes: o.Dtypes = None,
    cases: o.Cases = None,
    functions: Annotated[
        o.Many, Option("--function", help="MODULE:FUNCTION, to time as well.")
    ] = None,
    reference: o.Reference = None,
    inputs: o.Inputs = None,
    sizes: o.Sizes = None,
    framework: o.Framework = "torch",
    against: Annotated[
        str | None, Option(help="Fail if slower than this backend or function.")
    ] = None,
    threshold: Annotated[str, Option(help="The slowdown that matters.")] = "5%",
    strict: Annotated[bool, Option(help="Fail on an inconclusive comparison too.")] = False,
    reach: o.Reach = "large",
    threads: Annotated[int, Option(min=1, help="CPU threads for each backend.")] = 1,
    profile: Annotated[str, Option(help="default, or full to add sizes for a GPU.")] = "default",
    out: o.Out = o.DEFAULT_OUT,
    seed: o.Seed = 0,
    timeout: o.Timeout = 600,
    resume: o.Resume = False,
) -> None:
    """Time the ops, or gate on a live comparison."""
    given: dict[str, Any] = {**locals(), "threshold": o.parsed_threshold(threshold)}
    _measure("bench", **given | o.parsed_axes(inputs, sizes))


def sweep(
    function: Annotated[
        str | None, Argument(help="MODULE:FUNCTION, in place of the backends' op.")
    ] = None,
    ops: o.Ops = None,
    backends: o.Backends = None,
    dtypes: o.Dtypes = None,
    quantities: Annotated[o.Many, Option("--quantity", help="value (the default) or grad.")] = None,
    framework: o.Framework = "torch",
    jobs: Annotated[
        int | None, Option(min=1, help="Workers at once; one a core if not given.")
    ] = None,
    out: o.Out = o.DEFAULT_OUT,
    strict: o.Strict = False,
    reach: o.Reach = "large",
    timeout: o.Timeout = 120,
    resume: o.Resume = False,
    shard: o.Shard = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Try every float16, bfloat16 and float32 input of an elementwise op."""
    given: dict[str, Any] = dict(locals())
    from opgauge.commands.sweep.workers import candidate_on, first_workers
    from opgauge.core.formats import dtype_name
    from opgauge.core.plugins import chosen_backends
    from opgauge.engine.candidate import Candidate, head_start

    def foresee() -> list[Candidate]:
        if scheduler:
            return []
        found, _ = chosen_backends(backends or ([framework] if function else []))
        candidates = [candidate_on(backend, function, timeout, shard) for backend in found[:1]]
        return first_workers(candidates, jobs, [dtype_name(dtype) for dtype in dtypes or ()])

    with head_start(foresee):
        _measure("sweep", **given)


def port(
    op: Annotated[str, Argument(help="The op to port.")],
    source: Annotated[str, Option("--from", help="torch, jax, tensorflow, keras or mlx.")],
    target: Annotated[str, Option("--to", help="Likewise.")],
    params: o.Params = None,
) -> None:
    """Say how an op differs between two frameworks, and give the call that matches."""
    from opgauge.cli.porting import port_text

    ported = opgauge.port(op, source, target, o.parsed_params(params))
    print(port_text(ported))
    raise typer.Exit(0 if ported.matching else 1)


def repro(
    folder: o.Folder = o.DEFAULT_OUT,
    finding: Annotated[
        str | None, Argument(help="A finding's id; the most serious if none.")
    ] = None,
    ops: o.Ops = None,
    backends: o.Backends = None,
    dtypes: o.Dtypes = None,
    cases: o.Cases = None,
    quantity: Annotated[str | None, Option(help="value or grad:NAME.")] = None,
    out: Annotated[Path | None, Option(help="The script's file; it is printed if none.")] = None,
    timeout: o.Timeout = 120,
) -> None:
    """Shrink a finding to a stand-alone script that still fails."""
    from opgauge.cases.selection import Selection
    from opgauge.commands.repro.api import chosen_row, reproduce
    from opgauge.results.files import write_own
    from opgauge.worker.writing.script import SIGNATURE

    results = opgauge.load(folder)
    names = tuple(choose("op", op, results.frame["op"].unique()) for op in ops or ())
    selection = replace(Selection.of(None, backends, dtypes, cases), ops=names)
    row = chosen_row(results, finding, selection, quantity)
    script = reproduce(results, row, timeout)
    if out:
        write_own(out, script, is_own=lambda text: SIGNATURE in text)
    print(f"Wrote {out}" if out else script.rstrip())


COMMANDS = (run, check, bench, sweep, port, repro)
