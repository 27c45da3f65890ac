"""Judges a statement that has no handler, or that could not be parsed, by its words."""

from dbt_grounded.sql.dialects import words
from dbt_grounded.sql.parsing.tokens import Tokens, top_level, word

_ADMINISTRATION = words(
    "grant revoke deny vacuum analyze analyse optimize comment commit rollback start savepoint release abort"
    " end checkpoint force lock unlock reindex cluster refresh msck repair uncache clear undrop truncate"
    " use show describe desc explain set reset unset discard install load attach detach pragma print"
    " raiserror throw return dbcc system kill flush check fsck reorg restore listen unlisten deallocate close"
    " reassign security transaction tran work break continue leave iterate raise waitfor list ls remove rm"
    " cache put get alter create declare update add enable disable if while for exception when compute"
    " begin"
)
"""They move no data, unless they hold one of the following."""


_MOVES_DATA = words("select clone swap append exchange switch execute call")


_RESHAPES = words("rename using move attach")
_HOLD_DATA = words("table view stream task pipe")


_HOLD_NONE = words("policy index statistics role user warehouse tag sequence")


_OTHER_STATEMENTS = words(
    "insert delete merge drop exec copy unload export import do rename replace prepare fetch open assert"
)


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


def is_statement(first: str) -> bool:
    """Whether some statement starts with this word."""
    return first.partition(" ")[0] in _ADMINISTRATION | _MOVES_DATA | _OTHER_STATEMENTS


def moves_no_data(tokens: Tokens) -> bool:
    first, *rest = " ".join(word(token) or "'" for token in tokens).split()
    said = set(rest)
    if first in ("grant", "revoke", "deny", "comment", "show", "drop") or rest[1:2] == ["privileges"]:
        return True
    if first in ("explain", "describe", "desc"):
        return not (said & {"analyze", "analyse"} and said & {"insert", "update", "merge", "create"})
    if first in ("exec", "execute", "call"):
        return any(token.text.lower().startswith(_HARMLESS_PROCEDURES) for token in tokens[1:6])
    if first == "update":
        return rest[:1] == ["statistics"]
    if first in ("create", "alter", "cache"):
        kind = next((text for text in rest[:8] if text in _HOLD_DATA | _HOLD_NONE), "")
        if kind in _HOLD_NONE:
            return True
        defined_as = any(
            word(tokens[at]) == "as" and word(tokens[at - 1]) != "stored" for at in top_level(tokens)
        )
        if kind and (defined_as or (first, kind) == ("create", "stream")):
            return False
        if kind and first == "alter" and said & _RESHAPES and not said & {"index", "constraint", "policy"}:
            return False
    return first in _ADMINISTRATION and not said & _MOVES_DATA
