"""The reply of `policy_for`: what a model may hold."""

from collections.abc import Iterator

from dbt_grounded.common.names import matches_any
from dbt_grounded.pipeline import Verifier
from dbt_grounded.project.model import Node
from dbt_grounded.project.settings import Allow
from dbt_grounded.reports.text import plain
from dbt_grounded.rules.sensitive_output import masks_for


def describe_policy(verifier: Verifier, node: Node) -> str:
    return "\n".join(map(plain, _lines(verifier, node)))


def _lines(verifier: Verifier, node: Node) -> Iterator[str]:
    settings = verifier.settings
    entries = verifier.policy.entries_for(node)
    yield f"A model at {node.file}:"
    for name, wanted in settings.all_classifications().items():
        severity = wanted.severity or settings.rules.get("sensitive-output", "error")
        own = {
            key: entry
            for key, entry in entries.items()
            if entry.classification == name and entry.rule in (None, "sensitive-output")
        }
        own |= {k: e for k, e in entries.items() if not e.classification and e.rule == "sensitive-output"}
        if severity == "off":
            yield f"- may hold {name}, which is not checked."
            continue
        yield from (
            f"- may {_permission(name, entry)} ({_source(key, entry)})." for key, entry in own.items()
        )
        if all(_conditions(entry) or entry.targets is not None for entry in own.values()):
            outcome = "fails the build" if severity == "error" else "is a warning"
            yield f"- may {'hold no other' if own else 'not hold'} {name}: that {outcome}."
            masks = masks_for(settings, verifier.project, name, node)
            yield f"  Leave such a column out{f', or mask it with {masks}' if masks else ''}."
            if wanted.strict:
                yield "  It may not be used to filter, join, group or order either."
            else:
                yield "  It may be counted, and used to filter, join, group or order."
    for index, cleared in enumerate(settings.declassify):
        expired = cleared.expires and cleared.expires < verifier.today
        if not expired and matches_any(cleared.models, (node.name, node.title)):
            derived = f"{', '.join(cleared.columns)} from {cleared.classification}"
            yield f"- may derive {derived}, but not copy it (declassify[{index}])."
    for key, entry in entries.items():
        if entry.rule not in (None, "sensitive-output"):
            yield f"- is excused from `{entry.rule}`{_conditions(entry)} ({_source(key, entry)})."
    yield "The policy is `vars.grounded` in dbt_project.yml. Ask a person before you change it."


def _permission(classification: str, entry: Allow) -> str:
    if entry.targets is not None:
        return f"write {classification} to {', '.join(entry.targets)}{_conditions(entry)}"
    return f"hold {classification}{_conditions(entry)}"


def _conditions(entry: Allow) -> str:
    limits = {
        "in the columns": entry.columns,
        "that comes from": entry.origins,
        "if it is granted only to": entry.readers,
    }
    text = "".join(f" {words} {', '.join(names)}" for words, names in limits.items() if names is not None)
    return text + (" where the warehouse masks it" if entry.masking_policy else "")


def _source(key: str, entry: Allow) -> str:
    return ", ".join(filter(None, (key, entry.reason, f"until {entry.expires}" if entry.expires else "")))
