"""What every extractor hands to the pipeline, and the way back from a finding to its file."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dbt_grounded.extract.text import Text, UnknownError, joined
from dbt_grounded.findings import Finding
from dbt_grounded.project.model import Compiled, Node

Statement = Text | UnknownError

_FIX = "Write it out, with bind parameters for values, or accept it in `allow` with `rule: unverifiable`."


class Source(Struct, frozen=True):
    path: Path
    code: str


class Script(Struct, frozen=True):
    """Statements that share a session. Their offsets count in `source`."""

    name: str
    source: Source
    statements: list[Statement]
    aliases: dict[str, str] = {}
    """Names that the extractor made up, each with what the file calls it."""


class Embedded(Node, frozen=True, kw_only=True, gc=False):
    """A node whose `code` is a whole file, and whose SQL is only a part of it."""

    sql: Text
    unread: dict[str, int]
    """Why each statement that could not be had was not, and where."""
    aliases: dict[str, str]

    def compiled(self) -> Compiled:
        return Compiled((self.sql.value,) if self.sql.value else (), unread=tuple(self.unread))

    def locate(self, finding: Finding) -> Finding:
        for alias, written in self.aliases.items():
            finding = replace(finding, summary=finding.summary.replace(f"`{alias}`", f"`{written}`"))
        spot, offsets = finding.spot, self.sql.offsets
        if finding.summary in self.unread:
            start, width = self.unread[finding.summary], 1
            finding = replace(finding, fix=_FIX)
        elif spot and offsets:
            start = offsets[min(spot.offset, len(offsets) - 1)]
            if spot.end > spot.offset:
                width = offsets[min(spot.end, len(offsets)) - 1] + 1 - start
            else:
                named = self.code[start : start + len(finding.name)].lower() == finding.name.lower()
                width = len(finding.name) * named
        else:
            return finding
        first = self.code.rfind("\n", 0, start) + 1
        last = self.code.find("\n", start)
        line = self.code[first : last if last >= 0 else None]
        return replace(
            finding,
            line=_line(self.code, start),
            column=start - first + 1,
            width=max(1, min(width, first + len(line) - start)),
            excerpt=line,
        )


def node_of(script: Script, id_: str, file: str) -> Embedded:
    code = script.source.code
    unknown = [each for each in script.statements if isinstance(each, UnknownError)]
    try:
        sql = _in_a_row(each for each in script.statements if isinstance(each, Text) and each.value.strip())
    except UnknownError as error:
        sql, unknown = Text("", ()), [*unknown, error]
    unread = {f"the SQL on line {_line(code, each.offset)} {each.reason}": each.offset for each in unknown}
    return Embedded(
        id=id_,
        name=script.name,
        kind="file",
        path=file,
        file=file,
        code=code,
        sql=sql,
        unread=unread,
        aliases=script.aliases,
    )


def _in_a_row(statements: Iterable[Text]) -> Text:
    # The line breaks end a trailing comment.
    return joined([part for statement in statements for part in (statement, "\n;\n")][:-1])


def _line(code: str, offset: int) -> int:
    return code.count("\n", 0, offset) + 1
