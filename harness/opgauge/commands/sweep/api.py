"""`opgauge.sweep`: tries every input of an elementwise op."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import asdict
from queue import SimpleQueue

from opgauge.cases.selection import Selection, as_list
from opgauge.commands.run import Names, PathLike, command_line
from opgauge.commands.sweep.part import PART, Part, Sweeper
from opgauge.commands.sweep.summary import concluded
from opgauge.commands.sweep.workers import candidate_on, first_workers, how_many
from opgauge.core.errors import UsageError, choose
from opgauge.core.plugins import installed_backend
from opgauge.core.quantities import gradient_of
from opgauge.engine.candidate import Candidate
from opgauge.engine.cluster import Cluster
from opgauge.engine.process import DEFAULT_TIMEOUT
from opgauge.engine.session import Progress, Record, Session
from opgauge.engine.subjects import Subject, started
from opgauge.ops.op import Op
from opgauge.ops.registry import all_ops, find_op
from opgauge.results.gate.gate import DEFAULT_REACH, checked_reach, reach_flag
from opgauge.results.results import Results

_DTYPES = ("float16", "bfloat16", "float32")
_Units = Sequence[tuple[str, Part]]


def sweep(
    function: str | None = None,
    *,
    ops: Names = None,
    backends: Names = None,
    dtypes: Names = None,
    quantities: Names = None,
    framework: str = "torch",
    strict: bool = False,
    reach: str = DEFAULT_REACH,
    jobs: int | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    shard: str | None = None,
    scheduler: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
) -> Results:
    """Sweeps the backends' ops, or a "MODULE:FUNCTION". docs/sweeps.md explains the options."""
    selection, limit = Selection.of(ops, backends, dtypes), checked_reach(reach)
    elementwise = [name for name, op in all_ops().items() if op.elementwise]
    if others := [name for name in selection.ops if name not in elementwise]:
        raise UsageError(f"{others[0]} is not elementwise; a sweep takes {', '.join(elementwise)}")
    if "float64" in selection.dtypes:
        raise UsageError("float64 has too many values to sweep")
    if function is not None and not (isinstance(function, str) and len(selection.ops) == 1):
        raise UsageError("name the function as MODULE:FUNCTION, and the one op that it implements")
    swept = [find_op(name) for name in selection.ops or elementwise]
    asked = as_list(quantities) or ["value"]
    chosen = as_list((op.name, _quantity(op, text)) for op in swept for text in asked)
    if function and not selection.backends:
        selection = Selection.of(ops, installed_backend(framework).name, dtypes)

    with ExitStack() as stack:
        session = stack.enter_context(Session.open("sweep", out, resume, shard, progress))
        cluster = stack.enter_context(Cluster.at(scheduler))
        found, left_out = selection.find_backends(here=not cluster)
        candidates = {b.name: candidate_on(b, function, timeout, shard) for b in found}
        optional = None if selection.backends else left_out
        if cluster:
            described = cluster.describe(list(candidates.values()), optional)
        else:
            first = first_workers(list(candidates.values()), jobs, selection.dtypes)
            subjects = stack.enter_context(started(first, optional))
            described = {subject.name: subject.describe() for subject in subjects}
        units = {
            f"{op} {backend} {dtype} {quantity} {bits}": Part(op, backend, dtype, quantity, bits)
            for backend, (op, quantity), dtype in itertools.product(
                described, chosen, selection.dtypes or _DTYPES
            )
            for bits in range(0, 2**32 if dtype == "float32" else 1, PART)
        }
        flags = {"quantity": as_list(quantities), "strict": strict, "reach": reach_flag(limit)}
        meta = {
            "seed": 0,
            "function": function,
            "strict": strict,
            "reach": limit.value,
            "backends": described,
            "left_out": left_out,
            "command": command_line("sweep", as_list(function), selection, 0, **flags),
            "settings": {
                "function": function,
                "quantities": as_list(q for _, q in chosen),
                **asdict(selection),
            },
        }

        def work(units: _Units) -> Iterator[tuple[str, Record]]:
            if cluster:
                return cluster.run(
                    _swept, [([candidates[unit[1].backend]], [unit]) for unit in units]
                )
            return _locally(units, subjects, candidates, jobs)

        meta, tables = session.gather(meta, units, work)
        meta |= concluded(tables, meta)
        return session.close(Results({"sweep": meta}, tables))


def _quantity(op: Op, text: str) -> str:
    output, gradient = str(op.quantities[0]), str(gradient_of(op.lead))
    spellings = {"value": output, "grad": gradient, gradient: gradient}
    return spellings[choose("quantity", text, spellings)]


def _swept(subjects: Sequence[Subject], units: _Units) -> list[tuple[str, Record]]:
    (subject,), ((key, part),) = subjects, units
    subject.learn_signature(find_op(part.op))
    return [(key, Sweeper(subject, part).sweep())]


def _locally(
    units: _Units, ready: Sequence[Subject], candidates: Mapping[str, Candidate], jobs: int | None
) -> Iterator[tuple[str, Record]]:
    """One backend after another, each on as many single-threaded workers as can be kept busy."""
    for name, group in itertools.groupby(units, lambda unit: unit[1].backend):
        todo = list(group)
        own = [subject for subject in ready if subject.name == name]
        count = how_many(candidates[name], jobs, {part.dtype for _, part in todo})
        pool = ThreadPoolExecutor(count)
        idle: SimpleQueue[Subject] = SimpleQueue()

        def one(unit: tuple[str, Part], idle: SimpleQueue[Subject] = idle) -> tuple[str, Record]:
            subject = idle.get()
            try:
                return _swept([subject], [unit])[0]
            finally:
                idle.put(subject)

        with ExitStack() as stack:
            for subject in own:
                idle.put(stack.enter_context(closing(subject)))
            stack.callback(pool.shutdown, wait=False, cancel_futures=True)
            records = pool.map(one, todo)
            for subject in stack.enter_context(started([candidates[name]] * (count - len(own)))):
                idle.put(subject)
            yield from records
