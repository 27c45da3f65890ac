"""What the changes reach in DataHub, starting from production's datasets."""

from collections.abc import Iterable, Iterator, Sequence

from dbt_grounded.catalog.downstream import Asset
from dbt_grounded.catalog.model import Dataset
from dbt_grounded.catalog.urns import parse_dataset
from dbt_grounded.common.names import FieldPath
from dbt_grounded.impact.model import Affected, Change
from dbt_grounded.lineage.classify import matches
from dbt_grounded.pipeline import Verifier


class Survey:
    """Call `follow`, then read `assets` and `gaps`. `production` has judged all that the changes reach."""

    def __init__(self, production: Verifier, ids: Iterable[str]) -> None:
        self._production, self._project = production, production.project
        self._children = self._project.children()
        self._datasets: dict[str, tuple[Dataset, ...]] = {}
        for node in (self._project.nodes[id_] for id_ in ids):
            if node.kind in ("source", "seed", "model", "snapshot") and not node.ephemeral:
                self._datasets[node.id] = production.graph.table(node).datasets
        self._node_of = {
            urn.lower(): id_
            for id_, datasets in self._datasets.items()
            for dataset in datasets
            for urn in (dataset.urn, *dataset.siblings)
        }
        self._answers: dict[tuple[str, tuple[FieldPath, ...]], list[Asset]] = {}
        self._assets: dict[str, Affected] = {}
        self._merged: set[tuple[str, bool]] = set()
        """Whose owners and labels are in `_assets`: a URN, and whether it came as a model's own dataset."""
        self._gaps: dict[str, None] = {}
        self._uncatalogued: dict[str, None] = {}

    def follow(self, changes: Sequence[Change]) -> None:
        """Ask only about the topmost changes, since those below them reach nothing more."""
        children = (child for change in changes for child in self._children.get(change.id, ()))
        below = set(self._project.descendants(children, self._children))
        for change in changes:
            if change.id not in below:
                self._reach(change)
            if change.id in self._datasets and (change.removed or change.drops_table):
                self._mark_losses(change)

    def _reach(self, change: Change) -> None:
        """DataHub may not know the project's own edges, so each model that it missed is asked about."""
        covered: set[str] = set()
        reached: dict[str, Affected] = {}
        for id_ in self._project.descendants([change.id], self._children):
            if id_ in self._datasets and id_ not in covered:
                assets = [*self._itself(id_), *self._downstream(id_)]
                covered.update(self._node_of.get(asset.urn.lower(), "") for asset in assets)
                reached |= {affected.urn: affected for affected in map(self._affected, assets)}
        for affected in reached.values():
            affected.through.append(change.name)

    def assets(self) -> tuple[Affected, ...]:
        def gravity(asset: Affected) -> tuple[object, ...]:
            stakes = asset.traced, bool(asset.loses), bool(asset.critical), not asset.model
            return *(not each for each in stakes), asset.kind, asset.name

        return tuple(sorted(self._assets.values(), key=gravity))

    def gaps(self) -> Iterator[str]:
        yield from self._gaps
        if self._uncatalogued:
            first, *others = self._uncatalogued
            more = f" and {len(others):,} more" if others else ""
            yield f"DataHub gave no dataset for `{first}`{more}, so what reads them is not known."

    def _mark_losses(self, change: Change) -> None:
        """An asset that reads through another model is safe unless that model loses columns too."""
        paths = () if change.drops_table else tuple(tuple(name.split(".")) for name in change.removed)
        assets = self._downstream(change.id, paths)
        distance: dict[str, int] = {}
        for asset in assets:
            if id_ := self._node_of.get(asset.urn.lower()):
                distance.setdefault(id_, asset.hops)
        behind: dict[str, int] = {}
        nearest = min(distance.values(), default=0)
        for id_, hops in distance.items():
            if hops == nearest or change.id in self._project.nodes[id_].parents:
                for asset in self._downstream(id_):
                    behind[asset.urn] = min(hops + asset.hops, behind.get(asset.urn, hops + asset.hops))
        exposed = [
            asset
            for asset in assets
            if asset.urn.lower() not in self._node_of and asset.hops < behind.get(asset.urn, asset.hops + 1)
        ]
        for asset in (*self._itself(change.id), *exposed):
            affected = self._affected(asset)
            columns = [f"{change.name}.{'.'.join(path)}" for path in asset.columns or paths]
            affected.loses = list(dict.fromkeys([*affected.loses, *(columns or [change.name])]))
            affected.traced |= bool(asset.columns or (change.drops_table and asset.hops))

    def _itself(self, id_: str) -> Iterator[Asset]:
        if not self._datasets[id_]:
            self._uncatalogued[self._project.nodes[id_].title] = None
        for dataset in self._datasets[id_]:
            platform = parse_dataset(dataset.urn).platform
            yield Asset(
                dataset.urn, "dataset", str(dataset.relation), platform, 0, dataset.owners, dataset.labels
            )

    def _downstream(self, id_: str, paths: tuple[FieldPath, ...] = ()) -> list[Asset]:
        if (id_, paths) not in self._answers:
            answers = [self._production.catalog.downstream(dataset, paths) for dataset in self._datasets[id_]]
            self._gaps.update((gap, None) for answer in answers for gap in answer.gaps)
            self._answers[id_, paths] = [asset for answer in answers for asset in answer.assets]
        return self._answers[id_, paths]

    def _affected(self, asset: Asset) -> Affected:
        """A model's warehouse dataset and its dbt sibling are one asset."""
        id_ = self._node_of.get(asset.urn.lower(), "")
        if (key := id_ or asset.urn) not in self._assets:
            urn = self._datasets[id_][0].urn if id_ else asset.urn
            self._assets[key] = Affected(
                urn=urn,
                kind=asset.kind,
                name=asset.name,
                platform=parse_dataset(urn).platform if id_ else asset.platform,
                owners=[],
                critical=[],
                model=self._project.nodes[id_].title if id_ else "",
            )
        affected = self._assets[key]
        if (asset.urn, not asset.hops) not in self._merged:
            self._merged.add((asset.urn, not asset.hops))
            wanted = self._production.settings.impact.critical
            critical = (label.name for label in asset.labels if matches(wanted, label))
            affected.owners = sorted({*affected.owners, *asset.owners})
            affected.critical = sorted({*affected.critical, *critical})
        return affected
