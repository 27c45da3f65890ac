"""Works out the Python expressions that give the same text on every run."""

import ast
import re
from collections.abc import Mapping
from itertools import accumulate, count

from dbt_grounded.project.files.text import Text, UnknownError, joined

Value = object
"""A Text, an UnknownError, a list or a dict of values, or an object that belongs to an extractor.

A number or a truth value is its text. None is an empty list, and a class or a module the dict of its names.
"""
Names = Mapping[str, Value]

_WRAPPERS = {"dedent", "cleandoc", "text", "SQL", "str", "literal", "Param"}
"""Functions whose result is, as SQL, their first argument."""
_TRIMS = {"strip", "lstrip", "rstrip"}


class Constants:
    """For the expressions of one file."""

    def __init__(self, code: str) -> None:
        self._code, self._lines = code, code.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines)]

    def offset(self, node: ast.expr) -> int:
        return self._offset(node.lineno, node.col_offset)

    def value(self, node: ast.expr, names: Names) -> Value:
        """An `UnknownError` is returned, so that a list or a dict may be known in part."""
        try:
            return self._value(node, names)
        except UnknownError as error:
            return error

    def text(self, node: ast.expr, names: Names) -> Text:
        return self.as_text(self.value(node, names), node)

    def as_text(self, value: Value, node: ast.expr) -> Text:
        if isinstance(value, Text):
            return value
        raise value if isinstance(value, UnknownError) else self.unknown(node)

    def unknown(self, node: ast.expr) -> UnknownError:
        start, end = self._span(node)
        shown = " ".join(self._code[start : min(end, start + 200)].split())
        shown = shown if len(shown) <= 60 else f"{shown[:57]}..."
        return UnknownError(f"is built at run time, from `{shown}`", start)

    def _value(self, node: ast.expr, names: Names) -> Value:
        match node:
            case ast.Constant(value=str(value)):
                # An escape can produce a lone surrogate, which no report could encode.
                return self._written(node).rendered_as(value.encode(errors="replace").decode())
            case ast.Constant(value=int(number) | float(number)):
                return Text.made(str(number), self.offset(node))
            case ast.Constant(value=None):
                return []
            case ast.Name(id=name) if name in names:
                return names[name]
            case ast.JoinedStr():
                return self._f_string(node, names)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                if not any(isinstance(item, ast.Starred) for item in items):
                    return [self.value(item, names) for item in items]
            case ast.Dict(keys=keys, values=items) if all(keys):
                pairs = ((key, item) for key, item in zip(keys, items, strict=True) if key)
                return {self.text(key, names).value: self.value(item, names) for key, item in pairs}
            case ast.Attribute(value=holder, attr=key):
                return self._item(self.value(holder, names), key, node)
            case ast.Subscript(value=holder, slice=index):
                return self._item(self.value(holder, names), self.text(index, names).value, node)
            case ast.BinOp(op=ast.Add()):
                return self._sum(node, names)
            case ast.BinOp(left=left, op=ast.Mod(), right=right):
                given = self.value(right, names)
                listed = given if isinstance(given, list) else [given]
                arguments = given if isinstance(given, dict) else _numbered(listed)
                return self._filled(self.text(left, names), r"(%%)|%(?:\((\w+)\))?[sd]", arguments, right)
            case ast.Call():
                return self._call(node, names)
        raise self.unknown(node)

    def _call(self, node: ast.Call, names: Names) -> Value:
        function, arguments = node.func, node.args
        keywords = {each.arg or "**": self.value(each.value, names) for each in node.keywords}
        if isinstance(spread := keywords.get("**"), dict):
            keywords |= spread
        if callee(node) in _WRAPPERS and arguments:
            return self.value(arguments[0], names)
        if callee(node) == "dict" and not arguments:
            return keywords
        if not isinstance(function, ast.Attribute):
            raise self.unknown(node)
        match self.value(function.value, names), function.attr, [self.value(a, names) for a in arguments]:
            case Text() as text, "format", given:
                return self._filled(text, r"(\{\{|\}\})|\{([^{}]*)\}", _numbered(given) | keywords, node)
            case Text() as text, "join", [list(items)]:
                return joined([part for item in items for part in (self.as_text(item, node), text)][:-1])
            case Text() as text, "replace", [Text() as old, Text() as new] if old.value:
                return text.sub(re.escape(old.value), lambda _: new)
            case Text() as text, method, given if method in _TRIMS:
                characters = self.as_text(given[0], node).value if given else None
                return text.rendered_as(getattr(text.value, method)(characters))
            case Text() as text, "lower" | "upper" as method, [] if text.value.isascii():
                return Text(getattr(text.value, method)(), text.offsets)
            case dict(items), "items", []:
                return [[Text.made(key, self.offset(node)), item] for key, item in items.items()]
            case UnknownError() as error, method, _ if method in ("format", *_TRIMS):
                raise error
        raise self.unknown(node)

    def _sum(self, node: ast.expr, names: Names) -> Value:
        terms: list[ast.expr] = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            terms.append(node.right)
            node = node.left
        terms = [node, *reversed(terms)]
        values = [self.value(term, names) for term in terms]
        if all(isinstance(value, list) for value in values):
            return [item for value in values if isinstance(value, list) for item in value]
        texts = list(map(self.as_text, values, terms))
        if all(text.value.isdigit() for text in texts):  # They may be numbers.
            raise self.unknown(node)
        return joined(texts)

    def _f_string(self, node: ast.JoinedStr, names: Names) -> Text:
        """Before Python 3.12 the parts have no positions, so they are found in the whole."""
        pieces = [str(part.value) if isinstance(part, ast.Constant) else "{}" for part in node.values]
        skeleton = self._written(node).rendered_as("".join(pieces))
        parts = []
        for part, piece, end in zip(node.values, pieces, accumulate(map(len, pieces)), strict=True):
            if isinstance(part, ast.FormattedValue):
                value = self.value(part.value, names)
                if not isinstance(value, Text) or part.format_spec:
                    reason = f"is built at run time, from `{ast.unparse(part.value)[:60]}`"
                    raise UnknownError(reason, skeleton.offsets[end - 2])
                parts.append(joined(["'", value, "'"]) if part.conversion == ord("r") else value)
            else:
                parts.append(skeleton[end - len(piece) : end])
        return joined(parts)

    def _filled(self, template: Text, pattern: str, arguments: Names, node: ast.expr) -> Text:
        """The pattern's groups are a doubled character, and an argument's name."""
        numbers = map(str, count())

        def fill(match: re.Match[str]) -> Text | str:
            return match[1][0] if match[1] else self.as_text(arguments.get(match[2] or next(numbers)), node)

        return template.sub(pattern, fill)

    def _item(self, holder: Value, key: str, node: ast.expr) -> Value:
        items = _numbered(holder) if isinstance(holder, list) else holder
        if isinstance(items, dict) and key in items:
            return items[key]
        raise self.unknown(node)

    def _written(self, node: ast.expr) -> Text:
        start, end = self._span(node)
        return Text.written(self._code[start:end], start)

    def _span(self, node: ast.expr) -> tuple[int, int]:
        return self.offset(node), self._offset(node.end_lineno or node.lineno, node.end_col_offset or 0)

    def _offset(self, line: int, byte: int) -> int:
        """`ast` counts a line's UTF-8 bytes."""
        text = self._lines[min(line, len(self._lines)) - 1]
        column = byte if text.isascii() else len(text.encode()[:byte].decode(errors="ignore"))
        return self._starts[min(line, len(self._lines)) - 1] + column


def callee(call: ast.Call) -> str:
    """The last part of the called name."""
    function = call.func
    return function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")


def _numbered(items: list[Value]) -> dict[str, Value]:
    return {str(index): item for index, item in enumerate(items)}
