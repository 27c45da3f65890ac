"""LookML's blocks with their places, and the views and constants of the project around a file."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

from lkml.lexer import Lexer
from lkml.parser import Parser
from lkml.tree import BlockNode, ListNode, PairNode, SyntaxToken
from msgspec import Struct

from dbt_grounded.common.files import as_text
from dbt_grounded.errors import GroundedError
from dbt_grounded.project.files.embedded import Source
from dbt_grounded.project.files.text import Text, UnknownError

_MOST_LOOKS = 20
_TABLE_KEYS = ("sql_table_name", "derived_table")


class Block(Struct):
    """`key: name { ... }`."""

    key: str
    name: Text
    pairs: dict[str, Text] = {}
    lists: dict[str, list[Text]] = {}
    children: list["Block"] = []

    @property
    def has_table(self) -> bool:
        return "sql_table_name" in self.pairs or bool(self.blocks("derived_table"))

    def blocks(self, key: str) -> list["Block"]:
        return [child for child in self.children if child.key == key]

    def names(self, *keys: str) -> set[str]:
        return {child.name.value for child in self.children if child.key in keys}

    def word(self, key: str) -> str:
        return self.pairs[key].value if key in self.pairs else ""

    def conditions(self) -> list[Text]:
        """Those of a dimension's `case`."""
        whens = (when for case in self.blocks("case") for when in case.blocks("when"))
        return [when.pairs["sql"] for when in whens if "sql" in when.pairs]

    def over(self, base: "Block") -> "Block":
        """This block laid over one that it extends. A table of either kind replaces the base's."""
        replaced = {"extension", *(_TABLE_KEYS if "sql_table_name" in self.pairs else ())}
        replaced |= {"sql_table_name"} if self.has_table else set()
        children = {(each.key, each.name.value): each for each in base.children if each.key not in replaced}
        for child in self.children:
            key = child.key, child.name.value
            children[key] = child.over(children[key]) if key in children else child
        pairs = {key: value for key, value in base.pairs.items() if key not in replaced} | self.pairs
        return Block(self.key, self.name, pairs, self.lists, list(children.values()))

    def moved(self, offset: int) -> "Block":
        """The block with all its positions moved to the name that refers to it in another file."""
        return Block(
            self.key,
            Text.made(self.name.value, offset),
            {key: Text.made(text.value, offset) for key, text in self.pairs.items()},
            {key: [Text.made(text.value, offset) for text in texts] for key, texts in self.lists.items()},
            [child.moved(offset) for child in self.children],
        )


class Files:
    """Parses each file once. The rest of a project is read only when a view needs it."""

    def __init__(self) -> None:
        self._parsed: dict[Path, Block] = {}
        self._projects: dict[Path, dict[tuple[str, str], Block]] = {}

    def parse(self, source: Source) -> Block:
        path = source.path.resolve()
        if path not in self._parsed:
            try:
                items = Parser(_Lexer(source.code).scan()).parse().container.items
                self._parsed[path] = _Reader(source.code).block("", Text("", ()), items)
            except (SyntaxError, KeyError, IndexError, RecursionError) as error:
                cause = "a `;;` or a quote is missing" if isinstance(error, IndexError) else error
                raise UnknownError(f"is in a file that is not valid LookML: {cause}", 0) from None
        return self._parsed[path]

    def view(self, name: str, reader: Source, place: int) -> Block | None:
        for view in self.parse(reader).blocks("view"):
            if view.name.value == name:
                return view
        found = self._project(reader).get(("view", name))
        return found and found.moved(place)

    def constant(self, name: str, reader: Source) -> str | None:
        found = self._project(reader).get(("constant", name))
        return found.word("value") if found else None

    def is_joined_by_sql(self, view: str, reader: Source) -> bool:
        return ("join", view) in self._project(reader)

    def _project(self, reader: Source) -> dict[tuple[str, str], Block]:
        folder = reader.path.resolve().parent
        root = next((each for each in (folder, *folder.parents[:3]) if _is_root(each)), folder)
        if root not in self._projects:
            self._projects[root] = dict(self._definitions(root))
        return self._projects[root]

    def _definitions(self, root: Path) -> Iterator[tuple[tuple[str, str], Block]]:
        for file in sorted(root.rglob("*.lkml")):
            with suppress(UnknownError, OSError, GroundedError):
                for block in self.parse(Source(file, as_text(file.read_bytes(), file))).children:
                    yield (block.key, block.name.value), block
                    for join in (each for each in block.blocks("join") if "sql" in each.pairs):
                        yield ("join", join.word("from") or join.name.value), join


def _is_root(folder: Path) -> bool:
    return any(any(folder.glob(name)) for name in ("manifest.lkml", "*.model.lkml", "models/*.model.lkml"))


class _Lexer(Lexer):
    """lkml's own lexer loops forever on a single `;`."""

    _last, _looks = -1, 0

    def peek(self) -> str:
        self._looks = self._looks + 1 if self.index == self._last else 0
        self._last = self.index
        if self._looks > _MOST_LOOKS:
            raise SyntaxError(f"unexpected `{super().peek()}` on line {self.line_number}")
        return str(super().peek())


class _Reader:
    """The parser gives lines but no columns, so its tokens are found again in order."""

    def __init__(self, code: str) -> None:
        self._code, self._done = code, 0
        self._lines = [0, *accumulate(len(line) + 1 for line in code.split("\n"))]

    def block(self, key: str, name: Text, items: Iterable[Any]) -> Block:
        block = Block(key, name)
        for item in items:
            self._done = max(self._done, self._lines[(item.type.line_number or 1) - 1])
            type_ = self._next(item.type)
            if isinstance(item, PairNode):
                block.pairs[type_.value] = self._next(item.value)
            elif isinstance(item, ListNode):
                tokens = (each for each in item.items if isinstance(each, SyntaxToken))
                block.lists[type_.value] = list(map(self._next, tokens))
            elif isinstance(item, BlockNode):
                named = self._next(item.name) if item.name else type_
                block.children.append(self.block(type_.value, named, item.container.items))
        return block

    def _next(self, token: SyntaxToken) -> Text:
        start = self._code.find(token.value, self._done)
        if start < 0:
            return Text.made(token.value, self._done)
        self._done = start + len(token.value)
        return Text.written(token.value, start)
