"""A LookML view as one query: each field is a column, selected from the view's table."""

import re
from collections.abc import Iterable, Iterator

from dbt_grounded.project.files.embedded import EmbeddedScript, Source, Statement
from dbt_grounded.project.files.lookml_files import Block, Files
from dbt_grounded.project.files.text import Text, UnknownError, joined

_FIELDS = ("dimension", "dimension_group", "measure")
_EXPRESSIONS = ("sql", "sql_start", "sql_end", "sql_latitude", "sql_longitude")
_DEEPEST = 20
_DEVELOPMENT = r"-- if dev --[^\n]*|-- if prod --"
_FILTER = r"\{%-?\s*(?:increment)?condition\b.*?%\}(.*?)\{%-?\s*end(?:increment)?condition\s*-?%\}"
_DATE_FILTER = r"\{%-?\s*date_(?:start|end)\b.*?%\}"


def scripts(sources: Iterable[Source]) -> list[EmbeddedScript]:
    files = Files()
    return [script for source in sources for script in _views(source, files)]


def _views(source: Source, files: Files) -> Iterator[EmbeddedScript]:
    try:
        views = files.parse(source).blocks("view")
    except UnknownError as error:
        yield EmbeddedScript(source.path.name.partition(".")[0], source, [error])
        return
    for block in views:
        if block.word("extension") != "required":
            name = block.name.value.lstrip("+")
            try:
                statements = _View(block, source, files).statements()
            except UnknownError as error:
                statements = [error]
            if statements:
                yield EmbeddedScript(name, source, statements, {_alias_of(name): "${TABLE}"})


def _alias_of(view: str) -> str:
    """The name itself may be a keyword, as `order` is."""
    return f"{view}_view"


class _View:
    def __init__(self, block: Block, source: Source, files: Files, depth: int = 0) -> None:
        self._source, self._files, self._depth = source, files, depth
        self._name, self._own = block.name, block
        self._plain_name = block.name.value.lstrip("+")
        self._alias = _alias_of(self._plain_name)
        self._whole = self._inherited(block, depth)
        self._fields = {each.name.value: each for key in _FIELDS for each in self._whole.blocks(key)}
        self._resolved: dict[str, Text] = {}

    def statements(self) -> list[Statement]:
        """For a refinement, only the fields that it names are checked."""
        refines = self._name.value.startswith("+") and not self._own.has_table
        named = {each.name.value for key in _FIELDS for each in self._own.blocks(key)}
        items: list[Text | str] = []
        unknown: list[Statement] = []
        for name, field in self._fields.items():
            try:
                if name in named or not refines:
                    items += ",\n", self._field(name, 0), "\nas ", field.name
            except UnknownError as error:
                unknown.append(error)
        conditions: list[Text | str] = []
        for sql in self._only_used(self._own if refines else self._whole):
            try:
                conditions += "\nand (", self._expression(sql, 0), "\n) is null"
            except UnknownError as error:
                unknown.append(error)
        reads_table = any(isinstance(item, Text) and self._alias in item.value for item in items + conditions)
        if not reads_table and (refines or not self._whole.has_table):
            return unknown
        query = ["select\n", *(items[1:] or ["1"])]
        where = [" where 1 = 1", *conditions] if conditions else []
        return [joined([*query, "\nfrom ", self.table(), f" as {self._alias}", *where]), *unknown]

    @staticmethod
    def _only_used(view: Block) -> Iterator[Text]:
        """SQL that names columns, and puts none of them in a result."""
        for kind, key in (("filter", "sql"), ("measure", "sql_distinct_key")):
            yield from (field.pairs[key] for field in view.blocks(kind) if key in field.pairs)

    def table(self) -> Text:
        for derived in self._whole.blocks("derived_table"):
            for explore in derived.blocks("explore_source"):
                return self._explored(explore)
            if "sql" not in derived.pairs:
                raise UnknownError("is built at run time, by a create process", derived.name.start)
            return joined(["(", self._expanded(derived.pairs["sql"], 0), "\n)"])
        if "sql_table_name" in self._whole.pairs:
            return joined([self._expanded(self._whole.pairs["sql_table_name"], 0), "\n"])
        name = self._name.sub(r"\+", lambda _: "")
        if self._files.is_joined_by_sql(name.value, self._source):
            raise UnknownError("reads what the `sql` of an explore's join gives it", name.start)
        return name

    def _explored(self, explore: Block) -> Text:
        """Its columns are other views' fields, which are checked in those views."""
        columns: list[Text | str] = [
            part for each in explore.blocks("column") for part in (", null as ", each.name)
        ]
        derived: list[Text | str] = [
            part
            for each in explore.blocks("derived_column")
            if "sql" in each.pairs
            for part in (", ", self._expanded(each.pairs["sql"], 0), "\nas ", each.name)
        ]
        return joined(["(select *", *derived, " from (select 1 as looker_row", *columns, ") as explore)"])

    def _field(self, name: str, depth: int) -> Text:
        if name not in self._resolved:
            field = self._fields[name]
            written = [*(field.pairs[key] for key in _EXPRESSIONS if key in field.pairs), *field.conditions()]
            given = [self._expression(sql, depth) for sql in written]
            if not given and field.key == "measure":
                given = [Text.made("null", field.name.start)]
            elif not given:
                given = [joined([f"{self._alias}.", field.name])]
            function = "count" if field.word("type").startswith("count") else "coalesce" if given[1:] else ""
            parts = [part for sql in given for part in (sql, "\n,")][:-1]
            self._resolved[name] = joined([f"{function}(", *parts, "\n)"])
        return self._resolved[name]

    def _expression(self, sql: Text, depth: int) -> Text:
        """A field may call its table by the view's name."""
        own_name = rf"(?<![\w.{{]){re.escape(self._plain_name)}(?=\.\w)"
        return self._expanded(sql.sub(own_name, lambda _: self._alias), depth)

    def _expanded(self, sql: Text, depth: int) -> Text:
        if max(depth, self._depth) > _DEEPEST:
            raise UnknownError("refers to itself", sql.start)
        sql = sql.sub(_DEVELOPMENT, lambda _: "")
        sql = sql.sub(r"@\{(\w+)\}", lambda match: self._files.constant(match[1], self._source))
        sql = sql.sub(_FILTER, lambda match: joined(["((", sql[slice(*match.span(1))], ") is null)"]))
        sql = sql.sub(_DATE_FILTER, lambda _: "null").sub(r"'[^']*'|--[^\n]*", _without_liquid)
        if liquid := re.search(r"\{%.*?%\}|\{\{.*?\}\}|@\{\w+\}", sql.value, re.DOTALL):
            shown = " ".join(liquid[0].split())[:60]
            raise UnknownError(f"is built at run time, from `{shown}`", sql.offsets[liquid.start()])
        return sql.sub(r"\$\{\s*([\w.]+)\s*\}", lambda match: self._reference(match, sql, depth))

    def _reference(self, match: re.Match[str], sql: Text, depth: int) -> Text | str:
        view, _, name = match[1].rpartition(".")
        place, own = sql.offsets[match.start()], view in ("", self._plain_name)
        if name == "TABLE":
            return self._alias
        if name == "SQL_TABLE_NAME" and view:
            other = _View(self._find(view, place), self._source, self._files, self._depth + 1)
            return Text.made(other.table().value, place)
        if not own or name in self._whole.names("filter", "parameter"):
            return "null"  # Another view's fields are checked there.
        # A group `created` has the fields `created_date` and, for a duration, `days_created`.
        groups = (each.name.value for each in self._whole.blocks("dimension_group"))
        group = (each for each in groups if name.startswith(f"{each}_") or name.endswith(f"_{each}"))
        if found := name if name in self._fields else max(group, key=len, default=""):
            return self._field(found, depth + 1)
        raise UnknownError(f"refers to `{match[0]}`, which this view does not define", place)

    def _inherited(self, block: Block, depth: int) -> Block:
        if depth > _DEEPEST:
            raise UnknownError("refers to itself", block.name.start)
        name = block.name
        bases = [name[1:]] if name.value.startswith("+") else []
        for base in reversed([*bases, *block.lists.get("extends", ())]):
            block = block.over(self._inherited(self._find(base.value, base.start), depth + 1))
        return block

    def _find(self, view: str, place: int) -> Block:
        if found := self._files.view(view, self._source, place):
            return found
        raise UnknownError(f"needs the view `{view}`, which is not in this LookML project", place)


def _without_liquid(match: re.Match[str]) -> str | None:
    """Inside a string or a comment, Liquid makes only a value."""
    if re.search(r"\{%|\{\{", match[0]) and not re.search(r"\{%-?\s*(if|els|end|for|case|when)", match[0]):
        return "''" if match[0].startswith("'") else ""
    return None
