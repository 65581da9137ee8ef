"""Puts a line of neutral code into a framework's words. This runs in the worker."""

import ast
import re
from collections.abc import Mapping
from typing import Any

from opgauge.core.errors import UsageError
from opgauge.core.phrasebook import PRIMITIVES, Phrasebook


class NoWord(UsageError):
    """The phrasebook lacks a primitive."""


def worded(line: str, book: Phrasebook, params: Mapping[str, Any]) -> str:
    """With the framework's primitives, and with each parameter's value in place of its name."""
    if line.startswith("#"):
        return line
    text = ast.unparse(_Wording(book, params).visit(ast.parse(line)))
    return re.sub(r"(?<=\de-)0", "", text).replace("'", '"')


def names_in(code: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}


def _expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


class _Wording(ast.NodeTransformer):
    def __init__(self, book: Phrasebook, params: Mapping[str, Any]) -> None:
        self.book, self.params = book, params

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return _expression(repr(self.params[node.id])) if node.id in self.params else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if not (isinstance(node.func, ast.Name) and node.func.id in PRIMITIVES):
            return node
        if (word := self.book.primitives.get(node.func.id)) is None:
            raise NoWord(f"the backend's phrasebook has no primitive {node.func.id!r}")
        if "{" in word:
            keywords = {str(each.arg): f"({ast.unparse(each.value)})" for each in node.keywords}
            return _expression(word.format(*(f"({ast.unparse(a)})" for a in node.args), **keywords))
        for keyword in node.keywords:
            keyword.arg = self.book.axis if keyword.arg == "axis" else keyword.arg
        return ast.Call(_expression(word), node.args, node.keywords)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        """Nobody writes the product with a parameter that is 1, or the sum with one that is 0."""
        self.generic_visit(node)
        match node:
            case ast.BinOp(kept, ast.Mult() | ast.Div() | ast.Pow(), ast.Constant(1)):
                return kept
            case ast.BinOp(kept, ast.Add() | ast.Sub(), ast.Constant(0)):
                return kept
            case ast.BinOp(ast.Constant(1), ast.Mult(), kept):
                return kept
            case ast.BinOp(ast.Constant(0), ast.Sub(), negated):
                return ast.UnaryOp(ast.USub(), negated)
        return node
