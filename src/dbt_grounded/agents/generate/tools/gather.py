"""Context for a language model that cannot call tools: the tables that best match the task."""

from dbt_grounded.agents.generate.tools.toolbox import Toolbox
from dbt_grounded.agents.tables.search import TableSearch
from dbt_grounded.errors import CatalogError

_MOST_TABLES = 6


def gather(index: TableSearch, toolbox: Toolbox, task: str) -> str:
    """If few tables match, others fill the list, since the task may use different words from the schema."""
    hits = (
        hit for query in (task, "*") for hit in index.search(query, _MOST_TABLES, readable_only=True).hits
    )
    names = list(dict.fromkeys(hit.table.relation for hit in hits))[:_MOST_TABLES]
    calls = [toolbox.call("describe_table", {"table": name}) for name in names]
    if all(call.failed for call in calls):
        cause = calls[0].reply if calls else "Check `datahub.platform` and `datahub.env`."
        raise CatalogError(f"Neither the project nor the catalog has a table to read. {cause}")
    return "\n".join(call.reply for call in calls if not call.failed)
