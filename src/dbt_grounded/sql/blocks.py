"""Takes the control flow off a script's statements, and tells those that move no data from the others."""

from collections.abc import Iterator

from sqlglot.tokenizer_core import TokenType

from dbt_grounded.sql.dialects import Dialect, words
from dbt_grounded.sql.tokens import Filler, Tokens, position, top_level, word

_BLOCK_WORDS = words("begin end else try catch loop repeat go atomic")
_CONDITIONS = words("if elseif elsif while until")

_STARTERS = words(
    "select insert update delete merge create alter drop truncate grant revoke deny exec execute declare set"
    " print if while else begin end commit rollback go use dbcc raiserror throw return with"
)
"""T-SQL needs no semicolon before these."""

_ADMINISTRATION = words(
    "grant revoke deny vacuum analyze analyse optimize comment commit rollback start savepoint release abort"
    " end checkpoint force lock unlock reindex cluster refresh msck repair uncache clear undrop truncate"
    " use show describe desc explain set reset unset discard install load attach detach pragma print"
    " raiserror throw return dbcc system kill flush check fsck reorg restore listen unlisten deallocate close"
    " reassign security transaction tran work break continue leave iterate raise waitfor list ls remove rm"
    " cache put get alter create declare update add enable disable if while for exception when compute"
)
"""They move no data, unless they hold one of the following."""

_MOVES_DATA = words("select clone swap append exchange switch execute call")
_HOLD_DATA = words("table view stream task pipe")
_HOLD_NONE = words("policy index statistics role user warehouse tag sequence")
_OTHER_STATEMENTS = words("copy unload export import do rename replace prepare fetch open assert")
_ROUTINES = words("function procedure proc macro trigger policy rule")


def plain_statements(tokens: Tokens, dialect: Dialect) -> Iterator[Tokens]:
    """Every branch counts as taken. A condition becomes a statement that filters by it."""
    for piece in [tokens] if dialect.needs_semicolons else _unseparated(tokens):
        while piece:
            first = word(piece[0])
            if first in _BLOCK_WORDS or first == "then":
                piece = [] if first in ("end", "go") and len(piece) < 4 else piece[1:]
            elif first == "exception":
                piece = piece[position(piece, "then") or len(piece) :]
            elif first in _CONDITIONS:
                end = _end_of_condition(piece)
                if any(word(token) == "select" for token in piece[:end]):
                    yield Filler(piece[0], dialect.grammar)("SET __if__ = (SELECT 1 WHERE {})", piece[1:end])
                piece = piece[end + 1 :]
            else:
                yield piece
                break


def is_statement(first: str) -> bool:
    """Whether some statement starts with this word."""
    return first.partition(" ")[0] in _ADMINISTRATION | _MOVES_DATA | _STARTERS | _OTHER_STATEMENTS


def moves_no_data(tokens: Tokens) -> bool:
    """Judges a statement that has no rule, or could not be parsed, by its words."""
    first, *rest = " ".join(word(token) or "'" for token in tokens).split()
    if first in ("grant", "revoke", "deny", "comment", "show", "drop") or rest[:2] == [
        "default",
        "privileges",
    ]:
        return True
    if first in ("explain", "describe", "desc"):
        return not {"analyze", "analyse"} & {*rest} or not {"insert", "update", "merge", "create"} & {*rest}
    if first in ("exec", "execute", "call"):
        return any(token.text.lower().startswith(_HARMLESS_PROCEDURES) for token in tokens[1:6])
    if first == "update":
        return rest[:1] == ["statistics"]
    if first in ("create", "alter", "cache"):
        kind = next((text for text in rest[:8] if text in _HOLD_DATA or text in _HOLD_NONE), "")
        if kind in _HOLD_NONE:
            return True
        if kind and (first != "alter" or kind not in ("table", "view")):
            return position(tokens, "as") is None and not _MOVES_DATA & {*rest} and kind != "stream"
        if (
            kind
            and {"rename", "using", "move", "attach"} & {*rest}
            and not {"index", "constraint", "policy"} & {*rest}
        ):
            return False
    return first in _ADMINISTRATION and not _MOVES_DATA & {*rest}


_HARMLESS_PROCEDURES = (
    "sp_addextendedproperty",
    "sp_updateextendedproperty",
    "sp_dropextendedproperty",
    "sp_addrolemember",
    "sp_droprolemember",
    "sp_updatestats",
    "sp_refreshview",
    "sp_recompile",
    "system$",
)


def _end_of_condition(tokens: Tokens) -> int:
    cases = 0
    for at in top_level(tokens):
        text = word(tokens[at])
        cases += (text == "case") - (text == "end")
        if text in ("then", "do", "loop") and not cases:
            return at
    return len(tokens)


def _unseparated(tokens: Tokens) -> Iterator[Tokens]:
    start = cases = 0
    seen: set[str] = set()
    for at in top_level(tokens):
        text, before = word(tokens[at]), word(tokens[at - 1]) if at else ""
        if text == "case" or (cases and text == "end"):
            cases += 1 if text == "case" else -1
        elif at > start and not cases and text in _STARTERS and before not in (".", "@"):
            after = tokens[at + 1 : at + 4]
            if _starts_anew(text, before, word(tokens[start]), seen, after):
                yield tokens[start:at]
                start, seen = at, set()
        seen.add(text)
    yield tokens[start:]


def _starts_anew(text: str, before: str, first: str, seen: set[str], after: Tokens) -> bool:
    following = [word(token) for token in after]
    if first in ("create", "alter") and seen & _ROUTINES and "table" not in seen:
        return text == "go"
    if first in ("grant", "revoke", "deny") and not seen & {"to", "from"}:
        return False
    if text == "with":
        is_cte = len(after) > 1 and after[0].token_type != TokenType.L_PAREN and following[1] in ("as", "(")
        return is_cte and before != "as" and first in _BLOCK_WORDS | _CONDITIONS
    if text == "go":
        return not after or (following[0] in _STARTERS and before not in ("as", ",", "select"))
    if text == "if":
        return following[:1] != ["exists"] or following[1:2] == ["("]
    if text == "set":
        return not (
            seen & {"update", "alter", "merge"} and ("set" not in seen or "merge" in seen)
        ) and before not in ("delete", "update")
    if text in ("select", "exec", "execute"):
        continues = before in ("union", "all", "except", "intersect", "as", "for") or (
            before == ")"
            and first in ("create", "alter")
            and {"view", "with"} <= seen
            and "select" not in seen
        )
        return not continues and not (
            seen & {"insert", "with"} and first in ("insert", "with") and not seen & {"select", "values"}
        )
    if text in ("insert", "update", "delete", "merge"):
        awaited = first == "with" and not seen & {"select", "insert", "update", "delete", "merge"}
        return not (awaited or before in ("then", "on", "for") or following[:1] == ["join"])
    if text in ("alter", "drop"):
        return before != "or" and not (first == "alter" and following[:1] in (["column"], ["constraint"]))
    return True
