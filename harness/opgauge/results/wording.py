"""A run in sentences, as the terminal, an assertion and every report say it."""

from typing import TYPE_CHECKING

from opgauge.results.findings import Finding

if TYPE_CHECKING:
    from opgauge.results.results import Results

MOST_FINDINGS = 8


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def outcome(results: "Results") -> str:
    failing = sum(finding.fails for finding in results.findings) + int(
        results.sweeps["fails"].sum()
    )
    known = sum(not finding.fails for finding in results.findings)
    known += int(results.sweeps["known"].sum())
    counts = [
        (failing, "new finding"),
        (len(results.problems), "problem"),
        (known, "known finding"),
    ]
    found = ", ".join(count(number, noun) for number, noun in counts if number) or "no findings"
    sizes = [(len(results.frame), "result"), (len(results.sweeps), "sweep")]
    sizes += [(len(results.timings), "timing"), (len(results.table("comparisons")), "comparison")]
    scope = ", ".join(count(number, noun) for number, noun in sizes if number) or "no results"
    if function := results.meta.get("function"):
        scope += f" for {function}"
    if not results.complete:
        return f"Incomplete: {found} in {scope} so far."
    if not failing and known:
        found = f"nothing new, {found}" if results.ok else found
    return f"{'Passed' if results.ok else 'Failed'}: {found} in {scope}."


def finding_lines(finding: Finding) -> list[str]:
    worst = finding.worst
    status = "" if finding.status == "new" else f" ({finding.status})"
    return [
        f"{worst['verdict']}{status}: {finding.title} [{count(len(finding.rows), 'row')}]",
        f"  cause: {finding.cause}",
        f"  worst: {finding.worst_text}",
    ]


def summary(results: "Results") -> str:
    failing = [finding for finding in results.findings if finding.fails]
    lines = [outcome(results), *results.problems]
    lines += [line for finding in failing[:MOST_FINDINGS] for line in finding_lines(finding)]
    if len(failing) > MOST_FINDINGS:
        lines.append(f"and {count(len(failing) - MOST_FINDINGS, 'more finding')}")
    return "\n".join(lines)
