"""Finds a lambda in its module's source. This runs in the worker."""

import ast
from pathlib import Path
from types import CodeType


def lambda_of(code: CodeType) -> ast.Lambda | None:
    """The innermost on its line whose body holds all of its instructions."""
    file = Path(code.co_filename)
    if not file.is_file():
        return None
    spans = [
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and column is not None and end_column  # not its entry or its return
    ]
    found = [
        node
        for node in ast.walk(ast.parse(file.read_bytes()))  # from the outside in
        if isinstance(node, ast.Lambda)
        and node.lineno == code.co_firstlineno
        and all(_start(node.body) <= start and end <= _end(node.body) for start, end in spans)
    ]
    # Without columns, as under `-X no_debug_ranges`, two on one line cannot be told apart.
    return found[-1] if found and (spans or len(found) == 1) else None


def _start(node: ast.expr) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _end(node: ast.expr) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0
