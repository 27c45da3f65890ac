"""A model's source and compiled SQL, edited together in memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import msgspec
from jinja2 import TemplateSyntaxError

from dbt_grounded.errors import GroundedError
from dbt_grounded.findings import TextEdit
from dbt_grounded.fixes.source_file import SourceFile
from dbt_grounded.fixes.template import Template, Verbatim, source_offset, with_line_feeds
from dbt_grounded.lineage.trace import AnalysedScript, Trace
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.project.project import Project

_OVERLAP = "another fix changes the same text, so run the command again"


class NoFixError(Exception):
    """Why a finding cannot be fixed. The message continues "Not fixed: "."""


class Replacement(NamedTuple):
    """A change to a model's source text."""

    start: int
    end: int
    text: str
    compiled: str | None = None
    """What `text` renders as, if it is Jinja."""


@dataclass(frozen=True)
class EditableModel:
    """An edit to literal text is repeated in the compiled SQL, so it can be checked without running dbt."""

    file: SourceFile
    text: str
    compiled: Compiled
    is_jinja: bool
    applied: tuple[Replacement, ...] = ()
    """In order of position. Their offsets are those of the file as it was read."""

    @classmethod
    def open(cls, project: Project, trace: Trace) -> "EditableModel":
        node = trace.node
        if node.package:
            raise NoFixError("the model belongs to an installed package")
        if type(node) is not Node or node.python or node.file.endswith((".yml", ".yaml", ".csv")):
            raise NoFixError("only SQL files are edited")
        try:
            file = SourceFile(project.directory, node.file)
        except (OSError, GroundedError) as error:
            raise NoFixError(f"its file cannot be read ({error})") from None
        if " ".join(node.code.removeprefix("\ufeff").split()) not in " ".join(file.text.split()):
            raise NoFixError("its file has changed since it was compiled")
        return cls(file, file.text, trace.compiled, node.kind != "file")

    def replacement(
        self, script: AnalysedScript, start: int, end: int, text: str, compiled: str | None = None
    ) -> Replacement:
        """The change to the source that replaces `script.sql[start:end]`."""
        if script.body is None or start < script.body:
            raise NoFixError("the text is in a hook")
        query = script.sql[script.body :]
        start, end = (len(with_line_feeds(query[: at - script.body])) for at in (start, end))
        source = source_offset(self._placements(with_line_feeds(query)), start, end)
        if source is None:
            raise NoFixError("the text comes from a macro or other Jinja")
        return Replacement(source, source + end - start, text, compiled)

    def edited(self, replacements: Iterable[Replacement]) -> "EditableModel":
        changes = list(set(replacements))
        in_original = (part for change in changes for part in self._in_original(change))
        applied = sorted([*self.applied, *in_original], key=lambda each: each[:2])
        if any(one.end > other.start for one, other in pairwise(applied)):
            raise NoFixError(_OVERLAP)
        queries = tuple(self._edited_query(with_line_feeds(sql), changes) for sql in self.compiled.queries)
        text = _spliced(self.text, changes)
        try:
            self.file.encode(text)
        except GroundedError:
            raise NoFixError("the new text does not fit the file's encoding") from None
        compiled = msgspec.structs.replace(self.compiled, queries=queries)
        return replace(self, text=text, compiled=compiled, applied=tuple(applied))

    def text_edit(self, replacement: Replacement, safe: bool) -> TextEdit:
        """One of `applied`, for a report."""
        text, (start, end, new, *_) = self.file.text, replacement
        return TextEdit(
            file=self.file.name,
            line=text.count("\n", 0, start) + 1,
            column=start - text.rfind("\n", 0, start),
            end_line=text.count("\n", 0, end) + 1,
            end_column=end - text.rfind("\n", 0, end),
            old_text=text[start:end],
            new_text=new,
            safe=safe,
        )

    def _placements(self, query: str) -> list[Verbatim]:
        if not self.is_jinja:
            return [Verbatim(0, 0, len(query))] if query == self.text else []
        return self._template.placements(query)

    @cached_property
    def _template(self) -> Template:
        try:
            return Template(self.text)
        except TemplateSyntaxError:
            raise NoFixError("its Jinja cannot be read") from None

    def _edited_query(self, query: str, changes: list[Replacement]) -> str:
        """A literal in a loop is in the query several times, and one in another branch not at all."""
        moved = []
        for source, at, length in self._placements(query):
            for change in changes:
                # A change may include white space around a literal, which Jinja may have stripped.
                start, end = max(change.start, source), min(change.end, source + length)
                if (
                    start < end
                    and not (self.text[change.start : start] + self.text[end : change.end]).strip()
                ):
                    text = change.text if change.compiled is None else change.compiled
                    moved.append(Replacement(start - source + at, end - source + at, text))
        return _spliced(query, moved)

    def _in_original(self, change: Replacement) -> Iterator[Replacement]:
        """The change with the offsets of the file as it was read. An earlier deletion splits it in two."""
        start, end, text = change[:3]
        for earlier in self.applied:
            if end <= earlier.start:
                break
            if start < earlier.start + len(earlier.text):
                if earlier.text:
                    raise NoFixError(_OVERLAP)
                yield Replacement(start, earlier.start, text)
                start, text = earlier.start, ""
            shift = earlier.end - earlier.start - len(earlier.text)
            start, end = start + shift, end + shift
        yield Replacement(start, end, text)


def _spliced(text: str, changes: Iterable[Replacement]) -> str:
    parts: list[str] = []
    done = 0
    for change in sorted(changes, key=lambda each: each[:2]):
        parts += text[done : change.start], change.text
        done = change.end
    return "".join(parts) + text[done:]
