"""Text that remembers where in its file each character was written."""

import re
from collections.abc import Callable, Iterable
from itertools import chain

from msgspec import Struct

_TOKEN = re.compile(r"\\[nrt]|\w+|\S")
_LONGEST = 2_000_000


class UnknownError(Exception):
    """The SQL is only known at run time. `reason` follows the words `the SQL on line 3`."""

    def __init__(self, reason: str, offset: int) -> None:
        self.reason, self.offset = reason, offset


class Text(Struct, frozen=True, gc=False):
    value: str
    offsets: tuple[int, ...]

    @classmethod
    def written(cls, value: str, start: int = 0) -> "Text":
        return cls(value, tuple(range(start, start + len(value))))

    @classmethod
    def made(cls, value: str, offset: int) -> "Text":
        """Text that stands for whatever is at `offset`."""
        return cls(value, (offset,) * len(value))

    @property
    def start(self) -> int:
        return self.offsets[0] if self.offsets else 0

    def __getitem__(self, part: slice) -> "Text":
        return Text(self.value[part], self.offsets[part])

    def sub(self, pattern: str, replacement: Callable[[re.Match[str]], "Text | str | None"]) -> "Text":
        """Like `re.sub`. None keeps the match."""
        parts: list[Text | str] = []
        done = 0
        for match in re.finditer(pattern, self.value, re.DOTALL):
            if (new := replacement(match)) is not None:
                placed = Text.made(new, self.offsets[match.start()]) if isinstance(new, str) else new
                parts += self[done : match.start()], placed
                done = match.end()
        return joined([*parts, self[done:]])

    def rendered_as(self, value: str) -> "Text":
        """`value` was made from this text by undoing escapes or by a template, and shares most words."""
        if (start := self.value.find(value)) >= 0:
            return self[start : start + len(value)]
        from rapidfuzz.distance import Indel

        new, old = list(_TOKEN.finditer(value)), list(_TOKEN.finditer(self.value))
        blocks = Indel.editops([each[0] for each in new], [each[0] for each in old]).as_matching_blocks()
        offsets: list[int] = []
        after = 0  # New text gets the position of the first token that it replaced.
        for block in blocks:
            for word, source in zip(new[block.a : block.a + block.size], old[block.b :], strict=False):
                offsets += [self.offsets[old[after].start()]] * (word.start() - len(offsets))
                offsets += self.offsets[source.start() : source.end()]
            after = min(block.b + block.size, len(old) - 1) if block.size else after
        rest = self.offsets[old[after].start()] if old else self.start
        return Text(value, (*offsets, *[rest] * (len(value) - len(offsets))))


def joined(parts: Iterable[Text | str]) -> Text:
    """A plain string gets the position of the text before it."""
    texts = list(parts)
    place = next((part.start for part in texts if isinstance(part, Text) and part.value), 0)
    placed = []
    for part in texts:
        placed.append(text := Text.made(part, place) if isinstance(part, str) else part)
        place = text.offsets[-1] if text.offsets else place
    if sum(len(text.value) for text in placed) > _LONGEST:
        raise UnknownError(f"is longer than {_LONGEST:,} characters", placed[0].start)
    return Text("".join(text.value for text in placed), tuple(chain.from_iterable(t.offsets for t in placed)))


def outside_quotes(pattern: str) -> str:
    """A pattern whose matches have the group `bare` unless they are a string or a comment of SQL."""
    return rf"'[^']*'|--[^\n]*|/\*.*?\*/|(?P<bare>{pattern})"
