"""Lays out statements as the function that a person would write. This runs in the worker."""

import ast
import re
from collections.abc import Iterator, Sequence

from opgauge.worker.writing.source import with_imports_first

WIDTH = 88
_INDENT = "    "


def program(imports: str, name: str, tensors: Sequence[str], body: Sequence[str]) -> str:
    """The body's last line is the expression to return."""
    *statements, last = body
    lines = [line for each in _merged([*statements, f"return {last}"]) for line in _wrapped(each)]
    function = f"\n{_INDENT}".join([f"def {name}({', '.join(tensors)}):", *lines])
    text = with_imports_first(["import math", imports, function])
    # Two blank lines before the function, and one after the standard library.
    return re.sub(
        r"^import math\n(?=\w)", "import math\n\n", text.replace("\n\ndef ", "\n\n\ndef ")
    )


def _fits(line: str) -> bool:
    return len(_INDENT + line) <= WIDTH


def _merged(lines: list[str]) -> list[str]:
    """The last assignment goes into the `return`, if that uses it once and stays short."""
    assigned = re.fullmatch(r"(\w+) = (.*)", lines[-2]) if lines[1:] else None
    if not assigned:
        return lines
    before, *after = re.split(rf"(?<![\w.]){assigned[1]}\b(?!=)", lines[-1])
    if len(after) != 1:
        return lines
    merged, (head, tail) = before + assigned[2] + after[0], (before[-1], after[0][:1])
    is_call = isinstance(ast.parse(assigned[2], mode="eval").body, ast.Call)
    needs_no_brackets = is_call or (head, tail) == ("(", ")")
    stutters = re.search(r"([\w.]+)\(-?\1\(", merged)  # as a mean of a mean does
    is_plain = needs_no_brackets and _fits(merged) and not stutters
    if is_plain or lines[-1] == f"return {assigned[1]}":
        return [*lines[:-2], merged]
    return lines


def _wrapped(line: str) -> Iterator[str]:
    if _fits(line) or line.startswith("#"):
        yield line
        return
    value = next(ast.iter_child_nodes(ast.parse(line)))
    assert isinstance(value, ast.Assign | ast.AugAssign | ast.Return) and value.value
    expression = value.value

    def text(node: ast.AST) -> str:
        return str(ast.get_source_segment(line, node))

    start = line[: expression.col_offset]
    match expression:
        case ast.Call(func=ast.Call() as made):  # a loss that is an object gets a name
            yield from _wrapped(f"loss_fn = {text(made)}")
            yield from _wrapped(line.replace(text(made), "loss_fn"))
        case ast.Call(func=function, args=arguments, keywords=keywords):
            each = [text(argument) for argument in (*arguments, *keywords)]
            together = _INDENT + ", ".join(each)
            yield f"{start}{text(function)}("
            yield from [together] if _fits(together) else (f"{_INDENT}{one}," for one in each)
            yield ")"
        case _:
            yield from (f"{start}(", _INDENT + text(expression), ")")
