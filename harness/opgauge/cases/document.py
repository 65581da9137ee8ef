"""A YAML file as plain data, with the line of everything in it. It never executes code."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.composer import Composer, ComposerError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from opgauge.core.errors import UsageError, unknown
from opgauge.core.quiet import without_warnings

MAX_FILE_BYTES = 4 * 2**20
MAX_DEPTH = 32
MAX_NODES = 2_000_000
"""With every alias written out."""
_MOST_PROBLEMS = 100
_PLAIN_TAGS = ("str", "int", "float", "bool", "null", "seq", "map", "merge")

_TEXT_KEYS = ("name", "note", "report", "erratum", "file", "reason", "case", "detail", "versions")
"""Their values are taken as they are typed, so that `1.10` does not become `1.1`."""

_STRAYS = {
    "\t": "a tab, which YAML does not allow here; use spaces",
    "\u00a0": "a non-breaking space here or on the line above; use a plain one",
    "\uff1a": "a full-width colon here or on the line above; use a plain one",
    "```": "a Markdown fence; remove it",
}

Place = Sequence[str | int]
Model = TypeVar("Model", bound=BaseModel)


class Problems(UsageError):
    """Everything that is wrong with some files, a line each."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.lines = list(dict.fromkeys(lines))
        rest = len(self.lines) - _MOST_PROBLEMS
        shown = self.lines[:_MOST_PROBLEMS] + ([f"and {rest} more"] if rest > 0 else [])
        super().__init__("\n".join(shown))


class Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _without_empty_keys(cls, data: Any) -> Any:
        """`note:` with nothing after it is as good as no note."""
        if not isinstance(data, dict):
            return data
        optional = [name for name, field in cls.model_fields.items() if not field.is_required()]
        return {
            key: value for key, value in data.items() if not (value is None and key in optional)
        }


class _TooDeep(ComposerError):
    pass


class _ShallowComposer(Composer):
    """Stops before Python's stack does. The library's own limit needs version 0.19.1."""

    _level = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self._level == MAX_DEPTH:
            raise _TooDeep(problem_mark=self.parser.peek_event().start_mark)
        self._level += 1
        node = super().compose_node(parent, index)
        self._level -= 1
        return node


class Document:
    """`problems` gathers what is wrong, so that all of it can be reported at once."""

    def __init__(self, path: Path, most_bytes: int = MAX_FILE_BYTES) -> None:
        self.path = path
        self.problems: list[str] = []
        self.data: Any = None
        self._root: Node | None = None
        text = self._read(most_bytes)
        yaml = YAML(typ="safe", pure=True)
        yaml.Composer, yaml.allow_duplicate_keys = _ShallowComposer, True
        try:
            with without_warnings():
                self._root = yaml.compose(text)
                if self._root is None:
                    raise Problems([f"{path}:1: the file is empty"])
                self._audit(self._root, 0, {})
                self.data = yaml.constructor.construct_document(self._root)
        except MarkedYAMLError as error:
            raise Problems([*self.problems, self._syntax_problem(error, text)]) from None
        except Problems:
            raise
        except (YAMLError, ValueError, TypeError) as error:
            raise Problems([f"{path}: {' '.join(str(error).split())}"]) from None

    def report(self, place: Place, message: str) -> None:
        self.problems.append(f"{self.locate(place)}: {message}")

    def locate(self, place: Place) -> str:
        """FILE:LINE of the deepest part of `place` that the file holds."""
        node, line = self._root, self._root.start_mark.line if self._root else 0
        for part in place:
            if isinstance(node, SequenceNode) and isinstance(part, int) and part < len(node.value):
                node = node.value[part]
                line = node.start_mark.line
            elif isinstance(node, MappingNode):
                for key, value in reversed(node.value):
                    if key.value == str(part):
                        node, line = value, key.start_mark.line
                        break
        return f"{self.path}:{line + 1}"

    def validated(self, model: type[Model], data: Any, place: Place = ()) -> Model | None:
        try:
            return model.model_validate(data)
        except ValidationError as error:
            for detail in error.errors():
                self.report([*place, *detail["loc"]], explain(detail, model))
            return None

    def _read(self, most_bytes: int) -> str:
        try:
            if self.path.stat().st_size > most_bytes:
                limit = f"{most_bytes // 2**20} MB"
                raise Problems([f"{self.path}: larger than the limit of {limit}"])
            return self.path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise Problems([f"{self.path}: this is not UTF-8 text; save it as UTF-8"]) from None
        except OSError as error:
            raise Problems([f"{self.path}: {error.strerror}"]) from None

    def _audit(self, node: Node, depth: int, sizes: dict[int, int]) -> int:
        """Notes duplicate keys, refuses tags and expansions, and counts the nodes below."""
        where = f"{self.path}:{node.start_mark.line + 1}"
        if id(node) in sizes:
            return sizes[id(node)]
        if depth > MAX_DEPTH:
            raise Problems([f"{where}: an alias refers to itself, or is nested too deeply"])
        kind = str(node.tag).removeprefix("tag:yaml.org,2002:")
        if kind in ("timestamp", "value"):  # a name may look like a date
            node.tag = "tag:yaml.org,2002:str"
        elif kind not in _PLAIN_TAGS:
            raise Problems([f"{where}: the tag {kind!r} is not allowed; only plain data is"])
        children = node.value if isinstance(node, SequenceNode) else []
        if isinstance(node, MappingNode):
            children = [child for pair in node.value for child in pair]
            first_lines: dict[str, int] = {}
            for key, value in node.value:
                if key.value in _TEXT_KEYS:
                    _as_typed(value)
                if (name := str(key.value)) in first_lines:
                    self.problems.append(
                        f"{self.path}:{key.start_mark.line + 1}: duplicate key {name!r}, "
                        f"first given on line {first_lines[name]}"
                    )
                first_lines.setdefault(name, key.start_mark.line + 1)
        size = 1 + sum(self._audit(child, depth + 1, sizes) for child in children)
        if size > MAX_NODES:
            raise Problems([f"{where}: aliases expand past the limit of {MAX_NODES:,} values"])
        sizes[id(node)] = size
        return size

    def _syntax_problem(self, error: MarkedYAMLError, text: str) -> str:
        line = (error.problem_mark or error.context_mark).line
        nearby = "".join(text.split("\n")[max(0, line - 1) : line + 1])
        message = ": ".join(filter(None, (error.context, error.problem)))
        if isinstance(error, _TooDeep):
            message = f"nested deeper than the limit of {MAX_DEPTH} levels"
        elif stray := [what for character, what in _STRAYS.items() if character in nearby]:
            message = stray[0]
        elif error.context and error.context_mark and error.context_mark.line != line:
            message += f" (begun on line {error.context_mark.line + 1})"
        return f"{self.path}:{line + 1}: {message}"


def _as_typed(node: Node) -> None:
    """Makes text of the numbers and booleans in a value, or directly within it."""
    items = node.value if isinstance(node, SequenceNode) else [node]
    for item in [value for _, value in node.value] if isinstance(node, MappingNode) else items:
        if isinstance(item, ScalarNode) and str(item.tag).endswith((":int", ":float", ":bool")):
            item.tag = "tag:yaml.org,2002:str"


def explain(detail: ErrorDetails, model: type[BaseModel] | None = None) -> str:
    """One of pydantic's errors, in a user's words."""
    keys = [part for part in detail["loc"] if isinstance(part, str)]
    key = keys[-1] if keys else ""
    match detail["type"]:
        case "extra_forbidden" if model:
            return unknown("key", key, _keys_beside(model, keys[:-1]))
        case "missing":
            return f"the key {key!r} is missing"
        case "literal_error":
            choices = detail["ctx"]["expected"].replace(" or ", ", ").replace("'", "")
            return unknown(key or "value", detail["input"], choices.split(", "))
        case "value_error":
            message = str(detail["ctx"]["error"])
        case "model_type" | "dict_type":
            message = f"expected keys and values, not {detail['input']!r:.40}"
        case _:
            message = f"{detail['msg'].removeprefix('Input ')}, not {detail['input']!r:.40}"
    return f"{key}: {message}" if key else message


def _keys_beside(model: type[BaseModel], parents: list[str]) -> list[str]:
    for parent in parents:
        if field := model.model_fields.get(parent):
            model = next(_models_in(field.annotation), model)
    return list(model.model_fields)


def _models_in(annotation: Any) -> Any:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in getattr(annotation, "__args__", ()):
        yield from _models_in(argument)
