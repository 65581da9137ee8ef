"""Writes an op as a short function in one framework. This runs in the worker."""

import contextlib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from opgauge.core.phrasebook import Formula, Quirk, Usual
from opgauge.worker.host import Host
from opgauge.worker.writing import layout
from opgauge.worker.writing.wording import NoWord, names_in, worded

_REDUCED = {"none": "losses", "sum": "sum(losses)", "batchmean": "sum(losses) / rows(input)"}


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
    """The parameters that are None in a call that does not take them."""
    quirks: Mapping[str, Quirk]
    behind: str = ""
    """The op whose usual call becomes this one behind an activation, if that is what is meant."""

    @property
    def weights(self) -> list[str]:
        return [name for name in self.given if name not in (*self.defaults, *self.required)]

    @property
    def result(self) -> str:
        return "losses" if "reduction" in self.defaults else "output"


@dataclass(frozen=True)
class Phrase:
    params: Mapping[str, Any]
    """What it means, in the op's terms: every parameter, and the quirks that apply."""
    quirks: tuple[str, ...] = ()
    source: str = ""
    """A program that defines a function of the op's name, or nothing if there is no usual call."""
    expression: str = ""
    """The usual call alone."""
    lacking: tuple[str, ...] = ()
    """What was asked for and has no place in the call."""
    behind: tuple[str, str] | None = None
    """An activation, and the op that the call becomes behind it."""


def obvious(host: Host, request: Request) -> Phrase:
    """The usual call, with those of the user's arguments that it takes."""
    usual = _usual(host, request, request.given)
    if usual is None:
        return Phrase({**request.defaults, **dict.fromkeys(request.opt_in), **request.given})
    own, takes = _defaults(usual, request), _takes(usual, usual.call, request)
    given = {name: value for name, value in request.given.items() if name in takes}
    for quirk in (request.quirks[name] for name in usual.quirks):
        if given.get("reduction") in quirk.reductions:
            given["reduction"] = quirk.reductions[given["reduction"]]
    params = own | given
    behind = host.adapter.usual.calls.get(request.op, usual).behind
    *statements, call = _call(usual, usual.call, request, given)
    if usual.unreduced:
        call = _reduced(params["reduction"], Formula()).replace("losses", call)
    body = [*statements, call]
    lines = [worded(line, host.adapter.usual, _scalars(request, params)) for line in body]
    return Phrase(
        params,
        _applying(usual, request, params),
        _program(host, request, params, body),
        "; ".join(line for line in lines if not line.startswith("#")),
        tuple(name for name in _changed(request.given, own) if name not in takes),
        (behind.activation, behind.op) if behind else None,
    )


def translations(host: Host, request: Request, meant: Phrase, formula: Formula) -> list[str]:
    """Programs that may mean what `meant` does, the plainest first. The caller tries them."""
    bodies = list(_with_usual_call(host, request, meant, formula))
    if formula.core and not _behind(host, request):  # which a formula would say nothing of
        quirks = [request.quirks[name] for name in meant.quirks if name not in formula.follows]
        bodies.append(_body(request, formula, quirks, meant.params.get("reduction")))
    programs = []
    for body in bodies:
        with contextlib.suppress(NoWord):  # a plugin need not have every primitive
            programs.append(_program(host, request, meant.params, body))
    return list(dict.fromkeys(programs))


def _with_usual_call(
    host: Host, request: Request, meant: Phrase, formula: Formula
) -> Iterator[list[str]]:
    """The call alone, and then as the core of the formula; each as it is, and then mended."""
    params, quirks = meant.params, request.quirks
    usual = _usual(host, request, params)
    if usual is None:
        return
    own = _applying(usual, request, params)
    added = [quirks[name] for name in meant.quirks if name not in own]
    extra = [quirks[name] for name in own if name not in meant.quirks]
    if any(quirk.inside for quirk in added) or any(quirk.subtle for quirk in extra):
        return
    changed = _changed(params, _defaults(usual, request))
    for frame in (Formula(), formula):
        for call in (usual.call, *usual.mended):
            if set(changed) - _takes(usual, call, request) - set(frame.around):
                continue
            given = {
                name: params[name]
                for name in (*request.given, *changed)
                if name not in frame.around and params[name] is not None
            }
            reduction = params.get("reduction")
            is_framed = frame.after or frame.mean != Formula.mean
            if usual.unreduced or is_framed or any(quirk.unreduced for quirk in added):
                given["reduction"] = "none"
            else:
                reduction = None  # the call sees to it
            core = tuple(_call(usual, call, request, given))
            yield _body(request, replace(frame, core=core), added, reduction)


def _behind(host: Host, request: Request) -> Usual | None:
    usual = host.adapter.usual.calls.get(request.behind)
    return usual.behind.usual if usual and usual.behind else None


def _usual(host: Host, request: Request, params: Mapping[str, Any]) -> Usual | None:
    usual = _behind(host, request) or host.adapter.usual.calls.get(request.op)
    if usual is None:
        return None
    changed = _changed(params, _defaults(usual, request))
    return next((other for name, other in usual.instead.items() if name in changed), usual)


def _defaults(usual: Usual, request: Request) -> dict[str, Any]:
    absent = (name for name in request.opt_in if name not in usual.keywords)
    return {**request.defaults, **dict.fromkeys(absent), **usual.defaults}


def _changed(params: Mapping[str, Any], defaults: Mapping[str, Any]) -> list[str]:
    """A weight has no default, and None asks for nothing."""
    return [
        name
        for name, value in params.items()
        if name not in defaults or value not in (None, defaults[name])
    ]


def _takes(usual: Usual, call: str, request: Request) -> set[str]:
    named = names_in(re.sub(r"\{\w*\}", "", call))
    return {*usual.keywords, *named, *request.required, *["reduction"] * usual.unreduced}


def _applying(usual: Usual, request: Request, params: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(name for name in usual.quirks if request.quirks[name].applies(params))


def _call(usual: Usual, call: str, request: Request, given: Mapping[str, Any]) -> list[str]:
    """Its lines, with a keyword for each of the arguments that has one."""
    if request.along:  # torch has no default, and no one leaves it out
        given = {request.along: request.defaults[request.along], **given}
    written = {}
    for name, value in given.items():
        if keyword := usual.keywords.get(name):
            argument = name if name in request.weights else repr(value)
            written[name] = f", {keyword(value) if callable(keyword) else f'{keyword}={argument}'}"
    placed = {name: written.pop(name, "") for name in usual.keywords if f"{{{name}}}" in call}
    return call.format("".join(written.values()), **placed).replace("(, ", "(").splitlines()


def _reduced(reduction: str, formula: Formula) -> str:
    return _REDUCED.get(reduction, formula.mean)


def _body(
    request: Request, formula: Formula, quirks: Sequence[Quirk], reduction: str | None
) -> list[str]:
    *statements, core = formula.core
    return [
        *(line for quirk in quirks for line in quirk.before),
        *formula.before,
        *statements,
        f"{request.result} = {core}",
        *formula.after,
        *(line for quirk in quirks for line in quirk.after),
        _reduced(reduction, formula) if reduction else request.result,
    ]


def _scalars(request: Request, params: Mapping[str, Any]) -> dict[str, Any]:
    return {name: params[name] for name in request.defaults}


def _program(host: Host, request: Request, params: Mapping[str, Any], body: Sequence[str]) -> str:
    book = host.adapter.usual
    lines = [worded(line, book, _scalars(request, params)) for line in body]
    return layout.program(book.imports, request.op, [*request.required, *request.weights], lines)
