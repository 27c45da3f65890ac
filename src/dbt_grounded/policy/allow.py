"""The `allow` list."""

from collections.abc import Collection, Iterator
from datetime import date, timedelta
from fnmatch import fnmatchcase

from msgspec.structs import replace

from dbt_grounded.common.names import matches_any
from dbt_grounded.findings import Finding, Paths
from dbt_grounded.project.access import is_everyone
from dbt_grounded.project.model import Node
from dbt_grounded.project.settings import Allow, Declassify, Globs

_WARNING_TIME = timedelta(days=14)


class AllowList:
    def __init__(self, entries: tuple[Allow, ...], project_name: str, today: date) -> None:
        self._entries = {f"allow[{index}]": entry for index, entry in enumerate(entries)}
        self._project_name, self._today = project_name, today
        self._used: set[str] = set()
        self._by_node: dict[object, list[tuple[str, Allow]]] = {}

    def apply(self, node: Node, finding: Finding) -> Finding:
        """The finding as waived, or with a note on each entry that almost covers it."""
        asked, notes = finding, []
        for name, entry in self._selecting(node):
            if not _concerns(entry, finding):
                continue
            self._used.add(name)
            rest = _uncovered(entry, finding)
            if _has_left(entry, node):
                notes.append(
                    f"{name} would cover this, but the model's own config moves it to "
                    f"`{node.placement.moved_to[-1]}`. Set its schema in dbt_project.yml, "
                    "or add an entry with both `paths` and `schemas`."
                )
            elif entry.masking_policy and not finding.masked:
                notes.append(
                    f"{name} covers only columns that the warehouse masks, and dbt sets no mask on this one."
                )
            elif self._expired(entry):
                finding = replace(finding, lapsed=finding.lapsed or not rest)
                notes.append(f"{name} covered this, but expired on {entry.expires}{_owned(entry)}.")
            elif rest is None:
                return replace(asked, waiver=name)
            else:
                finding = rest
                notes.append(f"{name} covers only data from {', '.join(entry.origins or ())}.")
        if any(_concerns(entry, finding) and _by_config(entry) for entry in self._entries.values()):
            notes.append(
                "`allow` sees only the tags, schema, group and access that dbt_project.yml gives a model."
            )
        return replace(finding, notes=(*finding.notes, *notes)) if notes else finding

    def may_read(self, node: Node, finding: Finding, grantee: str) -> bool:
        """Whether the entries that let a table hold this also let the grantee read it."""
        entries = list(self.covering(node, finding).values())
        # An entry that names readers is narrower than one that does not, so it decides.
        named = [entry for entry in entries if entry.readers is not None]
        if not named:
            return not is_everyone(grantee)
        permitting = [entry for entry in named if _may_read(entry, grantee)]
        rest: Finding | None = finding
        for entry in permitting + [
            each for each in entries if each.readers is None and each.origins and not is_everyone(grantee)
        ]:
            rest = rest and _uncovered(entry, rest)
        return rest is None

    def covering(self, node: Node, finding: Finding) -> dict[str, Allow]:
        """The entries in force that cover the finding or some of its origins, by name."""
        return {
            name: entry
            for name, entry in self.entries_for(node).items()
            if _concerns(entry, finding)
            and (finding.masked or not entry.masking_policy)
            and _uncovered(entry, finding) is not finding
        }

    def entries_for(self, node: Node) -> dict[str, Allow]:
        """The entries that are in force for a node, by name."""
        return {
            name: entry
            for name, entry in self._selecting(node)
            if not self._expired(entry) and not _has_left(entry, node)
        }

    def notices(self, whole_project: bool) -> Iterator[str]:
        """Only a run over the whole project can tell that an entry matches nothing.

        No run can for `targets`: what a macro sends differs from one to the next.
        """
        for name, entry in self._entries.items():
            unused = whole_project and name not in self._used and not entry.targets
            yield from entry_notices(name, entry, self._today, unused)

    def _expired(self, entry: Allow) -> bool:
        return entry.expires is not None and entry.expires < self._today

    def _selecting(self, node: Node) -> list[tuple[str, Allow]]:
        key = (node.name, node.version, node.package, node.file, node.placement)
        if key not in self._by_node:
            self._by_node[key] = [item for item in self._entries.items() if self._selects(item[1], node)]
        return self._by_node[key]

    def _selects(self, entry: Allow, node: Node) -> bool:
        # The semantic layer has other readers than the models whose folder it is defined in.
        is_for_tables = entry.models is None and entry.targets is None and not entry.rule
        if node.is_semantic and is_for_tables and (entry.paths or entry.packages):
            return False
        placement = node.placement
        # A package has a models/staging of its own, which an entry must name to reach.
        paths = (node.file, node.path) if entry.packages else (node.file,)
        return (
            _match(entry.models, (node.name, node.title))
            and (
                entry.paths is None
                or any(_within(pattern, path) for pattern in entry.paths for path in paths)
            )
            and _match(entry.tags, placement.tags)
            # A schema that a model picks for itself counts only if the entry also names its file or it.
            and _match(
                entry.schemas, placement.schemas + (placement.moved_to if entry.paths or entry.models else ())
            )
            and _match(entry.groups, (placement.group,))
            and _match(entry.access, (placement.access,))
            and _match(entry.packages, (node.package or self._project_name,))
        )


def entry_notices(name: str, entry: Allow | Declassify, today: date, unused: bool) -> Iterator[str]:
    title = f"{name} ({entry.reason})" if entry.reason else name
    if entry.expires and entry.expires < today:
        yield f"{title} expired on {entry.expires}{_owned(entry)}."
    elif unused:
        yield f"{title} matches nothing, and can be removed."
    elif entry.expires and entry.expires - today <= _WARNING_TIME:
        yield f"{title} expires on {entry.expires}{_owned(entry)}."


def _uncovered(entry: Allow, finding: Finding) -> Finding | None:
    """The finding without the origins that the entry names, or None if it has no others."""
    if entry.origins is None:
        return None
    origins = finding.paths.origins()
    others = {each.key for each in origins if not matches_any(entry.origins, (each.origin, each.key))}
    if len(others) == len(origins):
        return finding
    return (
        replace(finding, paths=Paths(each for each in finding.paths if each.key in others))
        if others
        else None
    )


def _may_read(entry: Allow, grantee: str) -> bool:
    """A glob never stands for everyone, who must be named."""
    readers = entry.readers or ()
    return (
        grantee.lower() in map(str.lower, readers)
        if is_everyone(grantee)
        else matches_any(readers, [grantee])
    )


def _has_left(entry: Allow, node: Node) -> bool:
    """A folder or a tag stands for where its models are built, so one that moves itself is not covered."""
    moved_to = node.placement.moved_to
    if not moved_to or entry.rule or entry.targets is not None:
        return False
    return (
        entry.models is None
        and entry.schemas is None
        and any((entry.paths, entry.tags, entry.groups, entry.access, entry.packages))
    )


def _concerns(entry: Allow, finding: Finding) -> bool:
    if finding.rule != (entry.rule or "sensitive-output"):
        return False
    if entry.classification and entry.classification != finding.classification:
        return False
    # Permission to hold data is not permission to copy it elsewhere.
    if bool(finding.target) != (entry.targets is not None):
        return False
    target = (finding.target, finding.target.partition(".")[2])
    return _match(entry.targets, target) and _match(entry.columns, (finding.name,))


def _by_config(entry: Allow) -> bool:
    return any((entry.tags, entry.schemas, entry.groups, entry.access))


def _match(patterns: Globs | None, values: Collection[str]) -> bool:
    return patterns is None or matches_any(patterns, values)


def _within(pattern: str, path: str) -> bool:
    pattern = pattern.replace("\\", "/").removeprefix("./").strip("/")
    # `**/` also stands for no folder at all.
    forms = {pattern, pattern.replace("**/", "")}
    return any(fnmatchcase(path, form) or fnmatchcase(path, f"{form}/*") for form in forms)


def _owned(entry: Allow | Declassify) -> str:
    return f" (owner: {entry.owner})" if entry.owner else ""
