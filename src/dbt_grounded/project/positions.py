"""Finds a place in compiled SQL again in the file that it was rendered from."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate

from rapidfuzz.distance import Indel

_NOT_SQL = re.compile(
    r"""\{\#.*?\#\} | \{\{-?\s*config\s*\( (?: "[^"]*" | '[^']*' | [^"'] )*? \)\s*-?\}\}""",
    re.DOTALL | re.VERBOSE,
)


class SourceMap:
    """Lines that Jinja left alone anchor the two texts; between anchors, the name itself is searched."""

    def __init__(self, source: str, compiled: str) -> None:
        self._source = source.replace("\r\n", "\n").split("\n")
        self._compiled = compiled.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self._compiled)]

    def locate(self, offset: int, end: int, name: str) -> tuple[int, int, int]:
        """The line and column, from 1, and the width. Column 0 says that a macro made the text."""
        row = min(bisect_right(self._starts, offset), len(self._compiled)) - 1
        column, text = offset - self._starts[row], self._compiled[row]
        same, first, last, source_first, source_last = self._blocks[
            bisect_right(self._blocks, row, key=lambda block: block[1]) - 1
        ]
        if same:
            line = source_first + row - first
            shift = _indent(self._source[line]) - _indent(text)
            named = re.match(rf'(\w+\.)*"?{re.escape(name)}"?', text[column:], re.IGNORECASE)
            width = end - offset if end > offset else named.end() if named else 1
            return line + 1, max(column + shift, 0) + 1, max(min(width, len(text.rstrip()) - column), 1)
        expected = source_first + (row - first) * (source_last - source_first) // max(last - first, 1)
        nearby = sorted(range(source_first, source_last), key=lambda line: abs(line - expected))
        with_jinja = (line for line in nearby if "{{" in self._sql[line])
        fallback = next(with_jinja, min(source_first, len(self._source) - 1))
        return (
            self._search(name, nearby, self._sql)
            or self._search(name, range(len(self._sql)), self._sql)
            or (fallback + 1, 0, 0)
        )

    def find(self, name: str) -> tuple[int, int, int] | None:
        """Where the source first has this word."""
        return self._search(name, range(len(self._source)), self._source)

    def line(self, number: int) -> str:
        return self._source[number - 1]

    def _search(self, name: str, lines: Iterable[int], text: list[str]) -> tuple[int, int, int] | None:
        word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", re.IGNORECASE)
        for line in lines if name else ():
            if found := word.search(text[line].partition("--")[0]):
                return line + 1, found.start() + 1, len(name)
        return None

    @cached_property
    def _sql(self) -> list[str]:
        """The source without `config()` and Jinja's comments, where a hook or a note may mention a column."""
        return _NOT_SQL.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), "\n".join(self._source)).split(
            "\n"
        )

    @cached_property
    def _blocks(self) -> list[tuple[bool, int, int, int, int]]:
        """Runs of compiled lines: whether they are the source's own, their range, and the source's."""
        blocks = []
        row = line = 0
        # Blank lines would anchor anywhere, so they are made to differ.
        compiled = [text.strip() or "\0" for text in self._compiled]
        for match in Indel.editops(compiled, [text.strip() for text in self._source]).as_matching_blocks():
            if match.a > row:
                blocks.append((False, row, match.a, line, match.b))
            row, line = match.a + match.size, match.b + match.size
            if match.size:
                blocks.append((True, match.a, row, match.b, line))
        return blocks


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
