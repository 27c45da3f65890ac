"""The context for a language model that cannot call tools: the tables that best match the task's words."""

import json
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import Any

from dbt_grounded.agents.generate.tools.toolbox import Toolbox
from dbt_grounded.catalog.source import CatalogSource
from dbt_grounded.catalog.urns import parse_dataset, path_parts
from dbt_grounded.common.names import Relation
from dbt_grounded.errors import CatalogError

_MOST_WORDS = 8
_MOST_TABLES = 6
_LONGEST_LINE = 500
_FILLER = re.compile(
    "all|and|are|each|for|from|has|have|how|its|many|not|one|per|row|that|the|their|were|who|with"
)
_LABEL_KEYS = ("tags", "glossaryTerms", "editedTags", "editedGlossaryTerms")


def gather(toolbox: Toolbox, task: str, source: CatalogSource) -> str:
    words = (word for word in re.findall(r"[^\W\d_]{3,}", task.lower()) if not _FILLER.fullmatch(word))
    stems = list(dict.fromkeys(re.sub(r"(?<=\w{4})(ed|s)$", "", word) for word in words))
    tables_only = f"entity_type = dataset AND platform IN ({', '.join(source.platforms)}, dbt)"
    scores: Counter[Relation] = Counter()
    urns: dict[Relation, str] = {}
    for stem in [*stems[: min(_MOST_WORDS, toolbox.calls_left // 2)], "*"]:
        reply = _ask(toolbox, "search", query=stem, filter=tables_only, num_results=50)
        for result in reply.get("searchResults", ()):
            name = parse_dataset(result["entity"]["urn"], source.platform_instance)
            if name.platform in (*source.platforms, "dbt") and name.env == source.env.upper():
                relation = name.relation.folded()
                urns.setdefault(relation, name.urn)
                scores[relation] += (stem != "*") + (stem in relation.name)
    if not scores:
        cause = next((call.reply for call in toolbox.calls if call.failed), "")
        raise CatalogError(
            f"The catalog's search gave no {source.platform} table in {source.env}. {cause}".strip()
        )
    best = {urns[relation]: relation for relation, _ in scores.most_common(_MOST_TABLES)}
    entities = _ask(toolbox, "get_entities", urns=list(best))
    notes = {entity.get("urn"): _table_notes(entity) for entity in entities}
    return "\n".join(
        "\n  ".join((_line(f"Table {relation}:", *notes.get(urn, ())), *columns))
        for urn, relation in best.items()
        if (columns := list(map(_column, _fields(toolbox, urn))))
    )


def _fields(toolbox: Toolbox, urn: str) -> Iterator[dict[str, Any]]:
    """A page can be shorter than was asked for, and still not be the last."""
    offset = 0
    while fields := (page := _ask(toolbox, "list_schema_fields", urn=urn, offset=offset)).get("fields"):
        yield from fields
        offset += len(fields)
        if not page.get("remainingCount"):
            return


def _table_notes(entity: dict[str, Any]) -> tuple[str, str]:
    written = (entity.get(key, {}).get("description") for key in ("editableProperties", "properties"))
    return _deprecation(entity.get("deprecation")), next((f"-- {text}" for text in written if text), "")


def _column(field: dict[str, Any]) -> str:
    labels = ", ".join(dict.fromkeys(label for key in _LABEL_KEYS for label in field.get(key, ())))
    description = field.get("editedDescription") or field.get("description")
    return _line(
        ".".join(path_parts(field["fieldPath"])),
        field.get("nativeDataType", ""),
        f"[{labels}]" if labels else "",
        _deprecation(field.get("deprecated")),
        f"-- {description}" if description else "",
    )


def _deprecation(mark: dict[str, Any] | None) -> str:
    return f"[deprecated: {mark.get('note', '')}]" if mark and mark.get("deprecated") else ""


def _line(*parts: str) -> str:
    return textwrap.shorten(" ".join(parts), _LONGEST_LINE)


def _ask(toolbox: Toolbox, tool: str, **arguments: Any) -> Any:
    call = toolbox.call(tool, arguments)
    return {} if call.failed else json.loads(call.reply)
