"""What a check's query reads and which constants it holds, from the syntax tree that DuckDB parses."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from dbt_grounded.answers.checks.database import CheckError

SyntaxNode = dict[str, Any]

_TABLE_FUNCTIONS = {"unnest", "range", "generate_series"}
_NOT_FROM_THE_DATA = re.compile(
    r"random|setseed|uuid.*|gen_random_uuid|now|today|(?:get_)?current_.*|getenv|getvariable|sleep_ms|write_log"
)
_CONDITIONS = ("where_clause", "having", "filter", "qualify", "when_expr", "modifiers")
_MATCHES = ("COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_IN", "COMPARE_NOT_IN")
_NUMBER = re.compile(r"-?\d*\.?\d+(?:e[-+]?\d+)?", re.IGNORECASE)


class ParsedQuery:
    """A single SELECT statement that reads the data and nothing else. Any other raises `CheckError`."""

    def __init__(self, tree: SyntaxNode, table_names: Collection[str]) -> None:
        if tree.get("error_type") == "parser":
            raise CheckError(f"The query cannot be parsed: {tree['error_message']}")
        if tree["error"] or len(tree["statements"]) != 1:
            raise CheckError("A check must be a single SELECT statement.")
        self.root: SyntaxNode = tree["statements"][0]["node"]
        self.nodes = list(walk(self.root))
        self.functions = {node["function_name"].lower() for node in self.nodes if "function_name" in node}
        self.constants = [text for node in self.nodes if (text := constant(node)) is not None]
        self.tables = self._tables_read(table_names)
        self._require_only_data()

    def numbers(self, under: object = None) -> list[float]:
        """The numbers that are written in the query, or in one part of it."""
        texts = self.constants if under is None else map(constant, walk(under))
        return [float(text) for text in texts if text and _NUMBER.fullmatch(text)]

    def numbers_tested_for_equality(self) -> list[float]:
        sides = (
            n[side] for n in self.nodes if n.get("type") == "COMPARE_EQUAL" for side in ("left", "right")
        )
        return [number for side in sides if not _reads_data(side) for number in self.numbers(side)]

    def numbers_outside_conditions(self) -> list[float]:
        """The numbers that can end up in the value that it returns."""
        nodes = walk(self.root, skip=_CONDITIONS)
        return [float(text) for text in map(constant, nodes) if text and _NUMBER.fullmatch(text)]

    def column_names(self, under: object = None) -> set[str]:
        nodes = self.nodes if under is None else walk(under)
        return {node["column_names"][-1].lower() for node in nodes if node.get("class") == "COLUMN_REF"}

    def column_names_outside_conditions(self) -> set[str]:
        nodes = walk(self.root, skip=_CONDITIONS)
        return {node["column_names"][-1].lower() for node in nodes if node.get("class") == "COLUMN_REF"}

    def texts_matched(self) -> Iterator[tuple[str, str, bool]]:
        """Each column that `=`, `<>`, `IN` or `LIKE` compares with a constant, that, and whether by LIKE."""
        for node in self.nodes:
            is_like = node.get("function_name") in ("~~", "!~~")
            if is_like or node.get("type") in _MATCHES:
                operands = [node["left"], node["right"]] if "left" in node else _operands(node)
                columns = [o["column_names"][-1].lower() for o in operands if o.get("class") == "COLUMN_REF"]
                for text in filter(None, map(constant, operands)):
                    yield from ((column, text, is_like) for column in columns)

    def has(self, *classes: str) -> bool:
        """Whether it has an expression of one of these classes, such as `CASE`."""
        return any(node.get("class") in classes for node in self.nodes)

    @property
    def is_single_scan(self) -> bool:
        """Whether it reads one table once, so that its WHERE clause says which rows it used."""
        sources = [node for node in self.nodes if node.get("type") == "BASE_TABLE"]
        return len(sources) == 1 and self.root.get("from_table") is sources[0]

    @property
    def counts(self) -> bool:
        return any(name.startswith("count") for name in self.functions)

    @property
    def adds_up(self) -> bool:
        return self.counts or not self.functions.isdisjoint({"sum", "avg", "mean", "median"})

    def figure_kind(self) -> str:
        """The calculation behind a figure, in the words of `Claim.kind`."""
        if "/" in self.functions:
            is_share = "*" in self.functions and 100 in self.numbers()
            return "growth" if "-" in self.functions else "share" if is_share else "ratio"
        kinds = {"-": "difference", "rank": "rank", "count_star": "count", "count": "count", "avg": "mean"}
        kinds |= {name: name for name in ("median", "sum", "max", "min")}
        plain = "number" if self.functions else "cell"
        return next((kind for name, kind in kinds.items() if name in self.functions), plain)

    def conclusion_kind(self) -> str:
        types = {node.get("type") for node in self.nodes if isinstance(node.get("type"), str)}
        if not self.functions.isdisjoint({"lag", "lead"}):
            return "trend"
        if not self.functions.isdisjoint({"bool_and", "bool_or"}):
            return "quantifier"
        if any(re.match("COMPARE_(?:LESS|GREATER)", str(kind)) for kind in types):
            return "comparison"
        is_extreme = "LIMIT_MODIFIER" in types or any(re.search("max|min|rank", f) for f in self.functions)
        return "superlative" if is_extreme else "lookup"

    def _tables_read(self, table_names: Collection[str]) -> list[str]:
        defined = {entry["key"].lower() for n in self.nodes for entry in n.get("cte_map", {}).get("map", ())}
        sources = [node for node in self.nodes if node.get("type") == "BASE_TABLE"]
        read = {".".join(filter(None, (n["schema_name"], n["table_name"]))).lower() for n in sources}
        tables = sorted(read - defined)
        if not tables or not set(tables) <= set(table_names) or not defined.isdisjoint(table_names):
            names = ", ".join(f"`{name}`" for name in table_names)
            raise CheckError(f"The query must read the result, which is {names}, and no other table.")
        return tables

    def _require_only_data(self) -> None:
        if name := next(filter(_NOT_FROM_THE_DATA.fullmatch, sorted(self.functions)), None):
            raise CheckError(f"`{name}` does not depend on the data.")
        for node in self.nodes:
            if node.get("type") == "SHOW_REF":
                raise CheckError("A check must be a single SELECT statement.")
            if node.get("type") == "TABLE_FUNCTION":
                name = node["function"].get("function_name", "")
                if name.lower() not in _TABLE_FUNCTIONS:
                    raise CheckError(f"A check cannot use the table function `{name}`.")
        if not _reads_data(self.root.get("select_list", self.root)) or any(map(_ignores_data, self.nodes)):
            raise CheckError("The query's value does not depend on the data.")


def walk(tree: object, skip: Collection[str] = ()) -> Iterator[SyntaxNode]:
    pending = [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield item
            pending += [child for key, child in item.items() if key not in skip]
        elif isinstance(item, list):
            pending += item


def constant(node: SyntaxNode) -> str | None:
    """The text of a literal, or None for any other node."""
    if node.get("class") != "CONSTANT":
        return None
    if "literal" in node:
        return str(node["literal"].get("text", ""))
    # DuckDB 1 serializes the value instead, and a decimal as a whole number with a scale.
    value, details = node["value"].get("value", ""), node["value"]["type"].get("type_info") or {}
    return str(value / 10 ** details["scale"] if isinstance(value, int) and "scale" in details else value)


def _operands(node: SyntaxNode) -> list[SyntaxNode]:
    return node.get("children") or [argument["expression"] for argument in node["arguments"]]


def _reads_data(tree: object) -> bool:
    return any(
        node.get("class") in ("COLUMN_REF", "STAR", "WINDOW")
        or node.get("function_name") in ("count", "count_star")
        or node.get("subquery_type") == "EXISTS"
        for node in walk(tree)
    )


def _ignores_data(node: SyntaxNode) -> bool:
    """Whether the node is like `x * 0` or `x or true`."""
    if node.get("function_name") == "*":
        return any(constant(operand) in ("0", "0.0") for operand in _operands(node))
    return node.get("type") == "CONJUNCTION_OR" and not all(map(_reads_data, node["children"]))
