"""What every extractor hands to the pipeline."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from dbt_grounded.project.files.text import Text, UnknownError, joined
from dbt_grounded.project.model import Compiled, Node

Statement = Text | UnknownError


class Source(Struct, frozen=True):
    path: Path
    code: str


class EmbeddedScript(Struct, frozen=True):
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
    """The reason and the offset for each statement whose text is not known."""
    aliases: dict[str, str]

    def compiled(self) -> Compiled:
        return Compiled((self.sql.value,) if self.sql.value else (), unread=tuple(self.unread))


def node_of(script: EmbeddedScript, id_: str, file: str) -> Embedded:
    code = script.source.code
    unknown = [each for each in script.statements if isinstance(each, UnknownError)]
    try:
        sql = _in_a_row(each for each in script.statements if isinstance(each, Text) and each.value.strip())
    except UnknownError as error:
        sql, unknown = Text("", ()), [*unknown, error]
    unread = {f"the SQL on line {line_at(code, each.offset)} {each.reason}": each.offset for each in unknown}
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


def line_at(code: str, offset: int) -> int:
    return code.count("\n", 0, offset) + 1
