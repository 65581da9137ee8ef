"""The source of a function, with all that it uses from its module. This runs in the worker."""

import ast
import contextlib
import importlib.util
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from opgauge.adapter import Function
from opgauge.core.errors import UsageError
from opgauge.worker.host import Host
from opgauge.worker.writing.lambdas import lambda_of

Lines = set[tuple[str, int]]
"""Files and line numbers."""
_Edit = Callable[[ast.Module, str], None]
_PUBLIC_MODULES = ("torch.nn.functional", "torch")
"""Where users find the built-ins whose `__module__` is private."""
_HAS_EFFECT = r"ml_dtypes|os\.environ"
"""A line among the imports that a script needs, although it uses none of its names."""
_RULES = ("defjvp", "jvp", "vjp", "vmap")
"""The decorators by which JAX and MLX give a function a rule of its own."""


def op_source(host: Host, op: str, executed: Lines | None = None) -> tuple[str, str]:
    """The definitions that a script needs, and the expression that names the op's function.

    Given the lines that a call `executed`, a backend's op comes without the branches not taken.
    """
    function = host.op_function(op, native=False)
    if host.function is None:
        return _backend_source(type(host.adapter), op, function, executed)
    if host.target and host.module:
        home, name = host.module, host.target.rpartition(":")[2]
    else:
        name = getattr(function, "__name__", "")
        if getattr(sys.modules.get(function.__module__), name, None) is not function:
            return _imported(function)
        home = sys.modules[function.__module__]
    file = getattr(home, "__file__", None) or ""
    if not file.endswith(".py") or "site-packages" in Path(file).parts:
        return f"import {home.__name__}", f"{home.__name__}.{name}"
    return _gathered(home, {name.partition(".")[0]}, lambda tree, file: None), name


def _backend_source(
    adapter: type, op: str, function: Function, executed: Lines | None
) -> tuple[str, str]:
    writer = _Writer(adapter.__module__.partition(".")[0], partial(_simplify, executed))
    try:
        expression = writer.expression(function)
    except UsageError:  # such as an object with state, which only the plugin can make
        name = adapter.__name__
        return f"from {adapter.__module__} import {name}", f"{name}.ops[{op!r}]"
    return "\n".join(writer.definitions), expression


class _Writer:
    """Writes an entry of a backend's table as an expression, and gathers what that needs."""

    def __init__(self, package: str, edit: _Edit) -> None:
        self.package, self.edit = package, edit
        self.definitions: dict[str, None] = {}

    def expression(self, value: Any) -> str:
        if isinstance(value, partial):
            self.definitions["from functools import partial"] = None
            arguments = [self.expression(each) for each in (value.func, *value.args)]
            arguments += [f"{k}={self.expression(each)}" for k, each in value.keywords.items()]
            return f"partial({', '.join(arguments)})"
        if not callable(value):
            with contextlib.suppress(ValueError, SyntaxError):
                ast.literal_eval(repr(value))
                return repr(value)
            raise UsageError("it is no literal")
        home = sys.modules.get(getattr(value, "__module__", ""))
        name = getattr(value, "__name__", "")
        if home and name == "<lambda>":
            return self._lambda(value, home)
        if home and _root(home) == self.package and getattr(home, name, None) is value:
            self.definitions[_gathered(home, {name}, self.edit)] = None
            return name
        definition, expression = _imported(value)
        self.definitions[definition] = None
        return expression

    def _lambda(self, function: Any, home: ModuleType) -> str:
        """Its defaults and its closure may come from a loop, so their values are written."""
        if not (node := lambda_of(function.__code__)):
            raise UsageError("its source is not at hand")
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        closed = {name: self.expression(cell.cell_contents) for name, cell in cells}
        names = {each.id for each in ast.walk(node.body) if isinstance(each, ast.Name)}
        names -= {*closed, *function.__code__.co_varnames}
        self.definitions[_gathered(home, names, self.edit)] = None

        def written(value: Any) -> ast.expr:
            return ast.parse(self.expression(value), mode="eval").body

        by_keyword = function.__kwdefaults__ or {}
        node.args.defaults = [written(value) for value in function.__defaults__ or ()]
        node.args.kw_defaults = [
            written(by_keyword[each.arg]) if each.arg in by_keyword else None
            for each in node.args.kwonlyargs
        ]
        if not closed:
            return f"({ast.unparse(node)})"
        return f"(lambda {', '.join(closed)}: {ast.unparse(node)})({', '.join(closed.values())})"


def with_imports_first(pieces: Sequence[str]) -> str:
    """One program of the pieces, with each import that it uses once, at the top."""
    lines = [line for piece in pieces for line in (*piece.splitlines(), "")]
    imports = dict.fromkeys(line for line in lines if line.startswith(("import ", "from ")))
    body = re.sub(
        r"\n{3,}", "\n\n", "\n".join(line for line in lines if line not in imports)
    ).strip()
    names = {node.id for node in ast.walk(ast.parse(body)) if isinstance(node, ast.Name)}
    used = [
        line
        for line in imports
        if re.search(_HAS_EFFECT, line) or _touches(ast.parse(line).body[0]) & names
    ]
    return "\n".join([*used, "", body]).lstrip() + "\n"


def lines_run_by(function: Callable[[], object], package: str) -> Lines:
    lines: Lines = set()

    def note(frame: FrameType, event: str, argument: object) -> Any:
        if not frame.f_globals.get("__name__", "").startswith(package):
            return None
        lines.add((frame.f_code.co_filename, frame.f_lineno))
        return note

    previous = sys.gettrace()
    sys.settrace(note)
    try:
        with contextlib.suppress(Exception):  # the call is known to fail, perhaps by raising
            function()
    finally:
        sys.settrace(previous)
    return lines


def _simplify(executed: Lines | None, tree: ast.Module, file: str) -> None:
    """Takes the annotations, and the statements that did not run, out of a backend's functions."""

    def ran(statement: ast.stmt) -> bool:
        lines = range(statement.lineno, (statement.end_lineno or 0) + 1)
        return executed is None or any((file, line) in executed for line in lines)

    def pruned(body: list[ast.stmt]) -> Iterator[ast.stmt]:
        for statement in filter(ran, body):
            if isinstance(statement, ast.If):
                statement.body, statement.orelse = (
                    list(pruned(statement.body)),
                    list(pruned(statement.orelse)),
                )
                yield from [statement] if statement.body else statement.orelse
            else:
                yield statement

    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns, node.body = None, list(pruned(node.body)) or node.body
    tree.body = [each for statement in tree.body for each in _with_own_refusal(statement)]


def _with_own_refusal(statement: ast.stmt) -> Iterator[ast.stmt]:
    """A script must not need opgauge for the sake of `Unsupported`."""
    if isinstance(statement, ast.ImportFrom) and statement.module == "opgauge":
        for alias in [alias for alias in statement.names if alias.name == "Unsupported"]:
            statement.names.remove(alias)
            yield ast.parse(f"{alias.asname or alias.name} = NotImplementedError").body[0]
    yield statement


def _root(module: ModuleType) -> str:
    return module.__name__.partition(".")[0]


def _imported(function: Function) -> tuple[str, str]:
    name = getattr(function, "__name__", "")
    for module in (*_PUBLIC_MODULES, getattr(function, "__module__", "")):
        if module != "__main__" and getattr(sys.modules.get(module), name, None) is function:
            if module == "torch.nn.functional":
                return f"import {module} as F", f"F.{name}"
            return f"import {module}", f"{module}.{name}"
    raise UsageError("a script cannot name this function; define it at the top of a module")


def _gathered(module: ModuleType, names: set[str], edit: _Edit) -> str:
    """The module's top-level statements that `names` depend on, in their order."""
    pieces = _pieces(module, names, edit)
    spaced = "\n".join(
        f"\n{piece}\n" if "\n" in piece else piece for piece in dict.fromkeys(pieces)
    )
    return spaced.replace("\n\n\n", "\n\n")


def _pieces(module: ModuleType, needed: set[str], edit: _Edit) -> Iterator[str]:
    tree = ast.parse(Path(module.__file__ or "").read_bytes())
    edit(tree, module.__file__ or "")
    statements = tree.body
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.ImportFrom) and node.level:
            relative = "." * node.level + (node.module or "")
            node.module, node.level = importlib.util.resolve_name(relative, module.__package__), 0
    kept: set[int] = set()
    while fresh := [i for i, s in enumerate(statements) if i not in kept and _touches(s) & needed]:
        kept.update(fresh)
        needed |= {n.id for i in fresh for n in ast.walk(statements[i]) if isinstance(n, ast.Name)}
    for statement in (statements[position] for position in sorted(kept)):
        match statement:
            case ast.ImportFrom(module=str(sibling), names=names) if _is_plain_sibling(
                module, sibling, names
            ):
                wanted = needed & {alias.name for alias in names}
                yield from _pieces(sys.modules[sibling], wanted, edit)
            case _:
                yield ast.unparse(statement)


def _is_plain_sibling(module: ModuleType, name: str, aliases: list[ast.alias]) -> bool:
    """Whether an import takes unrenamed definitions from the same package or folder."""
    other = sys.modules.get(name)
    if not (other and (getattr(other, "__file__", None) or "").endswith(".py")):
        return False
    is_near = (
        _root(other) == _root(module)
        or Path(other.__file__ or "").parent == Path(module.__file__ or "").parent
    )
    members = [getattr(other, alias.name, other) for alias in aliases]
    return is_near and not any(
        a.asname or isinstance(m, ModuleType) for a, m in zip(aliases, members, strict=True)
    )


def _touches(statement: ast.stmt) -> set[str]:
    """The names that a statement defines or changes, as `f.defvjp(...)` changes `f`."""
    match statement:
        case ast.FunctionDef(name=name, decorator_list=[ast.Attribute(ast.Name(owner), rule)]) if (
            rule in _RULES
        ):
            return {name, owner}
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return {name}
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            return {alias.asname or alias.name.partition(".")[0] for alias in aliases}
        case ast.Expr(value=ast.Call(func=function)):
            return {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
        case ast.If(test=ast.Compare(left=ast.Name(id="__name__"))):
            return set()
        case ast.If() | ast.Try() | ast.With():
            inner = (node for node in ast.walk(statement) if isinstance(node, ast.stmt))
            return set().union(*(_touches(node) for node in inner if node is not statement))
        case ast.Assign(targets=targets):
            return {n.id for target in targets for n in ast.walk(target) if isinstance(n, ast.Name)}
        case ast.AnnAssign(target=ast.Name(id=name)):
            return {name}
    return set()
