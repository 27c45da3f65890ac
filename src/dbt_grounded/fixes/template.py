"""Maps compiled SQL back to the literal text of its Jinja template, exactly or not at all."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from jinja2 import Environment

_CAPTURING_BLOCKS = ("set", "macro", "call", "filter")
"""The text in these becomes a value, which Jinja may transform, repeat or run as a query."""


class _Literal(NamedTuple):
    start: int
    text: str
    """Without the white space around it, which Jinja or dbt may strip."""
    padded: str
    tags_before: int
    blocks: tuple[str, ...]
    """The loops and capturing blocks that it is in. They can render it any number of times."""


class Verbatim(NamedTuple):
    """A stretch of the template that is in the compiled SQL verbatim."""

    source: int
    compiled: int
    length: int


class Template:
    """Raises jinja2's `TemplateSyntaxError` for text that is not valid Jinja."""

    def __init__(self, source: str) -> None:
        self.tags: list[str] = []
        """Each `{{ ... }}` and `{% ... %}`, as written."""
        self._literals: list[_Literal] = []
        position = tag_start = 0
        words: list[str] = []
        blocks: list[str] = []
        for _, kind, padded in Environment().lex(source):
            if not (value := padded.strip()):
                continue
            start = source.index(value, position)
            position = start + len(value)
            if kind == "data":
                self._literals.append(_Literal(start, value, padded, len(self.tags), tuple(blocks)))
            elif kind in ("variable_begin", "block_begin"):
                tag_start, words = start, []
            elif kind in ("variable_end", "block_end"):
                self.tags.append(source[tag_start:position])
                keyword = words[0] if kind == "block_end" and words else ""
                if keyword in ("for", *_CAPTURING_BLOCKS) and not (keyword == "set" and "=" in words):
                    blocks.append(keyword)
                elif blocks and keyword == f"end{blocks[-1]}":
                    blocks.pop()
            else:
                words.append(value)

    def recompiled(self, compiled: str, edited: "Template") -> str | None:
        """What dbt would compile from `edited`, if it has the same Jinja and only its SQL differs.

        None if the Jinja differs, or if it is not certain where a changed literal goes.
        """
        places = [[each.tags_before for each in template._literals] for template in (self, edited)]
        if self.tags != edited.tags or places[0] != places[1]:
            return None
        placements = self.placements(compiled)
        changes = []
        for old, new in zip(self._literals, edited._literals, strict=True):
            if old.padded != new.padded:
                indent = len(old.padded) - len(old.padded.lstrip())
                starts = [each.compiled - indent for each in placements if each.source == old.start]
                is_exact = all(compiled.startswith(old.padded, start) for start in starts)
                if not starts or not is_exact or set(old.blocks) - {"for"}:
                    return None
                changes += [(start, start + len(old.padded), new.padded) for start in starts]
        for start, end, text in sorted(changes, reverse=True):
            compiled = compiled[:start] + text + compiled[end:]
        return compiled

    def placements(self, compiled: str) -> list[Verbatim]:
        """Where each literal went. One that could have gone to several places is left out.

        Long literals are placed first, so that a short one is not found inside them.
        """
        groups: dict[str, list[_Literal]] = {}
        for literal in self._literals:
            if re.search(r"\w", literal.text):
                groups.setdefault(literal.text, []).append(literal)
        claimed = bytearray(len(compiled))
        ordered: list[Verbatim] = []
        repeated: list[Verbatim] = []
        for text, group in sorted(groups.items(), key=lambda item: -len(item[0])):
            found = [at for at in _occurrences(text, compiled) if 1 not in claimed[at : at + len(text)]]
            if any(literal.blocks for literal in group):
                repeated += (Verbatim(group[0].start, at, len(text)) for at in found if len(group) == 1)
            else:
                possible = [[at for at in found if _in_order(each.start, at, ordered)] for each in group]
                found = sorted({at for places in possible for at in places})
                rendered = [(each, places) for each, places in zip(group, possible, strict=True) if places]
                if len(rendered) == len(found):
                    pairs = zip(rendered, found, strict=True)
                    ordered += (Verbatim(each.start, at, len(text)) for (each, own), at in pairs if at in own)
            for at in found:
                claimed[at : at + len(text)] = b"\1" * len(text)
        return ordered + repeated


def source_offset(placements: list[Verbatim], start: int, end: int) -> int | None:
    """Where `compiled[start:end]` is in the template, or None if Jinja produced any of it."""
    for source, compiled, length in placements:
        if compiled <= start and end <= compiled + length:
            return source + start - compiled
    return None


def with_line_feeds(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


def _occurrences(text: str, compiled: str) -> Iterator[int]:
    at = compiled.find(text)
    while at >= 0:
        yield at
        at = compiled.find(text, at + len(text))


def _in_order(source: int, compiled: int, placed: list[Verbatim]) -> bool:
    return all((other.source < source) == (other.compiled < compiled) for other in placed)
