"""Decides from its words whether a statement that we do not analyse can move data."""

from itertools import takewhile

from dbt_grounded.sql.dialects import words
from dbt_grounded.sql.parsing.tokens import Tokens, identifiers, name_end, position, top_level, word

_MAINTENANCE = words(
    "vacuum analyze analyse optimize commit rollback start savepoint release abort"
    " end checkpoint force lock unlock reindex cluster refresh msck repair uncache clear undrop truncate"
    " use set reset unset discard install load attach detach pragma print"
    " raiserror throw return dbcc system kill flush check fsck reorg restore listen unlisten deallocate close"
    " reassign security transaction tran work break continue leave iterate raise waitfor list ls remove rm"
    " cache put get alter create declare add enable disable compute begin"
    " generate convert cancel notify signal resignal save revert reconfigure checksum bulk"
)
"""Statements that start with these move no data, unless they also have a word from `_MOVES_DATA`."""

_MOVES_DATA = words("select clone swap append exchange switch execute call")
_NEVER_MOVE_DATA = words("grant revoke deny comment show drop")
_EXPLAIN = words("explain describe desc")
_OTHER_STATEMENTS = words(
    "insert update delete merge exec copy unload export import do rename replace prepare open sync apply goto"
)

_RESHAPES = words("rename using move attach")
_NOT_COLUMNS = words("index constraint policy mask filter")
_HOLD_DATA = words("table view stream task pipe service alert model")
_HOLD_NONE = words("policy index statistics role user warehouse tag sequence")

_TABLE_PROCEDURES = words(
    "optimize optimize_manifests expire_snapshots remove_orphan_files drop_extended_stats vacuum"
    " rollback_to_snapshot rollback_to_timestamp set_current_snapshot cherrypick_snapshot fast_forward"
    " rewrite_data_files rewrite_manifests rewrite_position_delete_files compute_table_stats"
    " compute_partition_stats sync_partition_metadata flush_metadata_cache create_empty_partition"
    " unregister_partition drop_stats refresh_materialized_view refresh_external_metadata_cache"
)
"""Maintenance that Trino runs with ALTER TABLE ... EXECUTE, or that is in a `system` or `bq` schema."""

_BUILT_IN_PROCEDURES = words(
    "sp_addextendedproperty sp_updateextendedproperty sp_dropextendedproperty sp_addrolemember"
    " sp_droprolemember sp_updatestats sp_createstats sp_autostats sp_refreshview sp_refreshsqlmodule"
    " sp_recompile sp_spaceused sp_set_session_context sp_getapplock sp_releaseapplock"
    " checkpoint force_checkpoint ducklake_expire_snapshots ducklake_merge_adjacent_files"
    " ducklake_cleanup_old_files ducklake_rewrite_data_files load_aws_credentials"
    " refresh_continuous_aggregate"
)


def is_statement(first: str) -> bool:
    """Whether some statement starts with this word."""
    known = _MAINTENANCE | _MOVES_DATA | _NEVER_MOVE_DATA | _EXPLAIN | _OTHER_STATEMENTS
    return first.partition(" ")[0] in known


def moves_no_data(tokens: Tokens) -> bool:
    first, *rest = " ".join(word(token) or "'" for token in tokens).split()
    said = set(rest)
    if first in _NEVER_MOVE_DATA or rest[1:2] == ["privileges"]:
        return True
    if first in _EXPLAIN:
        return not (said & {"analyze", "analyse"} and said & {"insert", "update", "merge", "create"})
    if first in ("exec", "execute", "call"):
        return _is_maintenance_procedure(tokens)
    if first == "update":
        return rest[:1] == ["statistics"]
    if first == "alter" and (execute := position(tokens, "execute")):
        return any(word(token) in _TABLE_PROCEDURES for token in tokens[execute + 1 : execute + 2])
    if first in ("create", "alter", "cache"):
        leading = takewhile(lambda text: text not in ("on", "as", "(", "."), rest[:8])
        kind = next((text for text in leading if text in _HOLD_DATA | _HOLD_NONE), "")
        if kind in _HOLD_NONE or (first == "alter" and "projection" in said and "from" not in said):
            return True
        has_body = any(
            word(tokens[at]) == "as" and word(tokens[at - 1]) != "stored" for at in top_level(tokens)
        )
        if kind and has_body:
            return False
        if kind and first == "alter" and said & _RESHAPES and not said & _NOT_COLUMNS:
            return False
    return first in _MAINTENANCE and not said & _MOVES_DATA


def _is_maintenance_procedure(tokens: Tokens) -> bool:
    *schema, name = [part.name.lower() for part in identifiers(tokens[1 : name_end(tokens, 1)])] or [""]
    if name.startswith("system$") or name in _BUILT_IN_PROCEDURES:
        return True
    return schema[-1:] in (["system"], ["bq"]) and name in _TABLE_PROCEDURES
