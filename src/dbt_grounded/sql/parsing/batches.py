"""Splits T-SQL into statements, which need no semicolons between them."""

from collections.abc import Iterator

from dbt_grounded.sql.dialects import words
from dbt_grounded.sql.parsing.tokens import Tokens, top_level, word, words_at

_STARTERS = words(
    "select insert update delete merge create alter drop truncate grant revoke deny exec execute declare set"
    " print if while else begin end commit rollback go use dbcc raiserror return with"
    " open fetch close deallocate throw break continue"
)
"""T-SQL needs no semicolon before these."""


_CHANGES = words("insert update delete merge")
_ROUTINES = words("function procedure proc macro trigger policy rule")


def unseparated(tokens: Tokens) -> Iterator[Tokens]:
    start = cases = 0
    seen: set[str] = set()
    for at in top_level(tokens):
        text, before = word(tokens[at]), word(tokens[at - 1]) if at else ""
        if text == "case" or (cases and text == "end"):
            cases += 1 if text == "case" else -1
        elif at > start and not cases and text in _STARTERS and before not in (".", "@"):
            after = [word(token) for token in tokens[at + 1 : at + 3]]
            if _starts_anew(text, before, words_at(tokens, start, 4), seen, after):
                yield tokens[start:at]
                start, seen = at, set()
        seen.add(text)
    yield tokens[start:]


def _starts_anew(text: str, before: str, leading: list[str], seen: set[str], after: list[str]) -> bool:
    """Whether the word `text` starts a new statement after one with these `leading` and `seen` words."""
    first = leading[0]
    if first in ("create", "alter") and _ROUTINES.intersection(leading) and "table" not in leading:
        return text == "go"
    if first in ("grant", "revoke", "deny") and not seen & {"to", "from"}:
        return False
    awaits_body = "with" in seen and before == ")" and not seen & {"select", "values", *_CHANGES}
    match text:
        case "with":
            names_a_cte = after[:1] != ["("] and after[1:2] in (["as"], ["("])
            return names_a_cte and first in ("begin", "end", "else", "go", "if", "while", "return")
        case "go":
            return not after or (after[0] in _STARTERS and before not in ("as", ",", "select"))
        case "fetch":
            return before not in ("row", "rows")
        case "open" | "close" | "throw" | "break" | "continue":
            # Columns often have these names.
            return first in ("begin", "end", "else", "if", "while", "open", "close", "fetch") or (
                text == "open"
                and "cursor" in seen
                and before not in ("select", ",")
                and after[1:2] in ([], ["fetch"])
            )
        case "if":
            return after[:1] != ["exists"] or after[1:2] == ["("]
        case "set":
            is_clause = "merge" in seen or (bool(seen & {"update", "alter"}) and "set" not in seen)
            return not is_clause and before not in ("delete", "update")
        case "select" | "exec" | "execute":
            feeds_insert = "insert" in seen and not seen & {"select", "values"}
            continues = before in ("union", "all", "except", "intersect", "as", "for")
            return not (feeds_insert or continues or (awaits_body and (first == "with" or "view" in seen)))
        case "alter" | "drop":
            return before != "or" and not (first == "alter" and after[:1] in (["column"], ["constraint"]))
        case _ if text in _CHANGES:
            return not (
                (awaits_body and first == "with")
                or before in ("then", "on", "for", "bulk")
                or after[:1] in (["join"], ["("])
            )
    return True
