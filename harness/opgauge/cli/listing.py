"""The text of `opgauge list`."""

from typing import TYPE_CHECKING

from opgauge.core import plugins
from opgauge.ops.registry import all_ops, find_op

if TYPE_CHECKING:
    from opgauge.ops.op import Op


def _aligned(heading: str, rows: dict[str, str]) -> list[str]:
    width = max(map(len, rows), default=0)
    return (
        [f"{heading}:", *(f"  {name:{width}}  {text}" for name, text in rows.items()), ""]
        if rows
        else []
    )


def _arguments(op: "Op") -> str:
    return ", ".join(
        [
            *op.required,
            *(f"{n}=None" for n in op.optional),
            *(f"{n}={v!r}" for n, v in op.defaults.items()),
        ]
    )


def everything() -> str:
    backends = {
        name: f"missing: {why}" if (why := backend.missing()) else "installed"
        for name, backend in sorted(plugins.backends().items())
    }
    for name, backend in plugins.backends().items():
        if not backend.default and backends[name] == "installed":
            backends[name] += "; runs when it is asked for"
    lines = _aligned("Ops", {name: _arguments(op) for name, op in all_ops().items()})
    lines += _aligned("Backends", backends) + _aligned("Broken plugins", plugins.broken)
    return "\n".join(lines).rstrip()


def one_op(name: str) -> str:
    op = find_op(name)
    drawn = {
        "family": ", ".join(op.families),
        **{k: ", ".join(v) for k, v in op.companions.items()},
    }
    lines = [
        f"{op.name}({_arguments(op)})",
        f"  = {op.formula}",
        "",
        *_aligned("Generated inputs", drawn),
    ]
    lines += _aligned(
        "Conventions", {name: each.description for name, each in op.conventions.items()}
    )
    return "\n".join(lines).rstrip()
