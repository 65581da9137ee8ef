"""The facts of each run, and the run that a finding came from."""

from typing import Any

from opgauge import Results
from opgauge.results.rows import ResultRow
from opgauge.results.wording import count
from opgauge_reports.html.data.cells import Json


def _runs(results: Results, kind: str) -> list[Json]:
    return results.runs[kind].get("joined", [results.runs[kind]])


def run_of(results: Results, kind: str, row: ResultRow) -> Json:
    """Among those that a report has joined, where a backend's name may end in its folder."""

    def holds(run: Json) -> bool:
        settings = run.get("settings", {})
        asked = ((row.op, settings.get("ops")), (row.dtype, settings.get("dtypes")))
        return row.backend in run["backends"] and all(not own or x in own for x, own in asked)

    runs = _runs(results, kind)
    named = [run for run in runs if row.backend.endswith(f" ({run.get('folder')})")]
    return (named or list(filter(holds, runs)) or runs)[0]


def described(results: Results) -> list[Json]:
    return [
        {"command": run["command"], "facts": _facts(run)}
        for kind in results.runs
        for run in _runs(results, kind)
    ]


def _facts(run: Json) -> list[tuple[str, Any]]:
    facts = [("When", f"{run['created']}, with opgauge {run['opgauge']} and seed {run['seed']}")]
    if machine := run["hardware"]:
        cpu = machine["cpu"] + (f" ({machine['vectors']})" if machine.get("vectors") else "")
        parts = (cpu, count(machine["cores"], "core"), machine["platform"])
        facts.append(("Machine", f"{', '.join(parts)}, Python {machine['python']}"))
    for name, backend in run["backends"].items():
        versions = (f"{library} {version}" for library, version in backend["versions"].items())
        facts.append((name, ", ".join([*versions, f"on {backend['device']}"])))
    return facts + [(name, f"left out: {why}") for name, why in run.get("left_out", {}).items()]
