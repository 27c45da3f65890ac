"""What the last build found that no manifest shows, such as a leak in a statement that a macro sent."""

from collections.abc import Collection

from dbt_grounded.common.cache_file import CacheFile
from dbt_grounded.policy.baseline import Baseline, Entry
from dbt_grounded.policy.policy import Policy
from dbt_grounded.project.project import Project
from dbt_grounded.project.settings import Settings


class LastBuild:
    """It is valid until a model or the policy changes."""

    def __init__(self, project: Project, settings: Settings, baseline: Baseline) -> None:
        self._project, self._settings, self._baseline = project, settings, baseline
        file = project.cache_file and project.cache_file.with_name("findings.cache")
        self._found = CacheFile(file, list[Entry], self._conditions)
        self._exists = bool(file and file.exists())

    def record(self, policy: Policy, finished: Collection[str], stopped: Collection[str]) -> None:
        """A node that was `stopped` did not get to send all that it would have."""
        found = {id_: {*policy.entries(id_), *policy.sent.get(id_, ())} for id_ in (*finished, *stopped)}
        for entry in self._baseline.build_only:
            if entry.model in stopped:
                found[entry.model].add(entry)
        if self._exists or self._baseline.build_only or any(found.values()):
            for id_, entries in found.items():
                self._found.put(id_, sorted(entries))
            self._found.save()

    def findings(self) -> set[Entry]:
        """For a node that the build did not run, the baseline's entries are kept."""
        built = dict(self._found.items())
        return {entry for entries in built.values() for entry in entries} | {
            entry
            for entry in self._baseline.build_only
            if entry.model not in built
            and (entry.model in self._project.nodes or not entry.model.startswith("model."))
        }

    def _conditions(self) -> object:
        nodes, settings = self._project.nodes.values(), self._settings
        return (
            {node.id: (node.code, node.columns) for node in nodes if node.kind not in ("test", "operation")},
            (settings.allow, settings.rules, settings.classifications, settings.masking_functions),
        )
