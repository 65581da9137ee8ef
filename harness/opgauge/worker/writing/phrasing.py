"""Writes an op as a small program in one framework. This runs in the worker."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from opgauge.core.phrasebook import Quirk, Usual
from opgauge.worker.host import Host
from opgauge.worker.writing.source import op_source, with_imports_first


@dataclass(frozen=True)
class Request:
    op: str
    required: tuple[str, ...]
    """The op's positional tensors."""
    given: Mapping[str, Any]
    """What the user asks for: parameters, and weights by name with any value."""
    defaults: Mapping[str, Any]
    along: str
    opt_in: Collection[str]
    quirks: Mapping[str, Quirk]
    formula: Sequence[str] = ()
    """Statements for the unreduced op, if a backend may have it only with a quirk."""

    @property
    def weights(self) -> list[str]:
        return [name for name in self.given if name not in (*self.defaults, *self.required)]


@dataclass(frozen=True)
class Phrase:
    source: str
    """A program that defines `call`."""
    expression: str = ""
    """The usual call, or nothing if the framework has none."""
    params: Mapping[str, Any] | None = None
    """What it means, in the op's terms: every parameter, and the quirks that apply."""
    quirks: tuple[str, ...] = ()
    lacking: tuple[str, ...] = ()
    """What was asked for and has no place in the call."""


def obvious(host: Host, request: Request) -> Phrase:
    """The usual call; or, in a framework that has none, the backend's own composition."""
    usual = host.adapter.usual.calls.get(request.op)
    if usual is None:
        params = {**request.defaults, **request.given}
        return Phrase(_composed(host, request, params, ()), params=params)
    takes = {*usual.keywords, *request.required, *(["reduction"] if usual.unreduced else [])}
    given = {name: value for name, value in request.given.items() if name in takes}
    if given.get("reduction") == "batchmean" and "row-sums" in usual.quirks:
        given["reduction"] = "mean"
    params = {**request.defaults, **usual.defaults, **given}
    expression = _expression(host, usual, usual.call, request, given)
    quirks = tuple(name for name in usual.quirks if request.quirks[name].applies(params))
    lacking = tuple(name for name in request.given if name not in takes)
    return Phrase(
        _program(host, request, [f"return {expression}"]), expression, params, quirks, lacking
    )


def translations(host: Host, request: Request, meant: Phrase) -> list[str]:
    """Programs that may mean what `meant` does, the plainest first. The caller tries them."""
    params = dict(meant.params or {})
    programs = []
    if usual := host.adapter.usual.calls.get(request.op):
        own = {**request.defaults, **usual.defaults}
        given = {k: v for k, v in params.items() if k in request.given or v != own.get(k)}
        for call in (usual.call, *usual.mended):
            programs.append(
                _program(
                    host, request, [f"return {_expression(host, usual, call, request, given)}"]
                )
            )
    return [*programs, _composed(host, request, params, meant.quirks)]


def _expression(
    host: Host, usual: Usual, call: str, request: Request, given: Mapping[str, Any]
) -> str:
    if request.along:  # torch has no default, and no one leaves it out
        given = {request.along: request.defaults[request.along], **given}
    written = {}
    for name, value in given.items():
        if keyword := usual.keywords.get(name):
            argument = name if name in request.weights else repr(value)
            written[name] = f", {keyword(value) if callable(keyword) else f'{keyword}={argument}'}"
    placed = {name: written.pop(name, "") for name in usual.keywords if f"{{{name}}}" in call}
    expression = call.format("".join(written.values()), **placed).replace("(, ", "(")
    return (
        _reduced(host, request, expression, given.get("reduction", "mean"))
        if usual.unreduced
        else expression
    )


def _reduced(host: Host, request: Request, losses: str, reduction: str) -> str:
    if reduction == "none":
        return losses
    primitives = host.adapter.usual.primitives
    if reduction == "batchmean":
        return f"{primitives['sum']}({losses}) / {request.required[0]}.shape[0]"
    return f"{primitives[reduction]}({losses})"


def _composed(host: Host, request: Request, params: Mapping[str, Any], names: Sequence[str]) -> str:
    """The backend's own op, which has torch's meaning, inside the quirks."""
    quirks, formula = [request.quirks[name] for name in names], request.formula
    reduction = params.get("reduction") if formula or any(q.unreduced for q in quirks) else None
    words = {**host.adapter.usual.primitives, **params}
    lines = [line.format(**words) for quirk in quirks for line in quirk.before]
    if formula:
        definitions = ""
        if not any(quirk.replaces for quirk in quirks):
            lines += [line.format(**words) for line in formula]
        lines += [f"result = result * {name}" for name in request.weights]
    else:
        scalars = {name: value for name, value in params.items() if name in request.defaults}
        for name in set(request.opt_in) - set(request.given):
            del scalars[name]
        scalars |= {"reduction": "none"} if reduction else {}
        definitions, function = op_source(host, request.op)
        arguments = [*request.required, *(f"{name}={name}" for name in request.weights)]
        arguments += [f"{name}={value!r}" for name, value in scalars.items()]
        lines.append(f"result = {function}({', '.join(arguments)})")
    lines += [line.format(**words) for quirk in quirks for line in quirk.after]
    if reduction:
        lines.append(f"result = {_reduced(host, request, 'result', reduction)}")
    last = (
        lines.pop().replace("result = ", "return ", 1)
        if lines[-1].startswith("result = ")
        else "return result"
    )
    return _program(host, request, [*lines, last], definitions)


def _program(host: Host, request: Request, body: Sequence[str], definitions: str = "") -> str:
    tensors = ", ".join([*request.required, *request.weights])
    function = "\n    ".join([f"def call({tensors}):", *body])
    return with_imports_first([host.adapter.usual.imports, definitions, function])
