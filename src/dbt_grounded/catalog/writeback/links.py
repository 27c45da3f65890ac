"""The verdict as one link on a dataset's page: its `institutionalMemory` entry."""

from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from dbt_grounded.catalog.aspects import Entity, InstitutionalMemory
from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.catalog.file.reader import read_aspects
from dbt_grounded.catalog.patch import LINK_KEYS, pointer, pointer_parts
from dbt_grounded.catalog.server.batch_get import VersionedEntity
from dbt_grounded.catalog.server.connection import Connection
from dbt_grounded.catalog.server.credentials import Credentials
from dbt_grounded.catalog.server.store import ServerStore
from dbt_grounded.catalog.writeback.editor import Editor, stamp
from dbt_grounded.catalog.writeback.proposals import patch_proposal, save_proposals
from dbt_grounded.catalog.writeback.receipts import Outcomes, Receipt, deliver
from dbt_grounded.common.names import Relation
from dbt_grounded.errors import CatalogError, SettingsError

PREFIX = "dbt-grounded:"
_ASPECT = "institutionalMemory"
_QUICKSTART = "http://localhost:8080"
_ADD_LINK = "mutation groundedAddLink($input: AddLinkInput!) { addLink(input: $input) }"
_REMOVE_LINK = "mutation groundedRemoveLink($input: RemoveLinkInput!) { removeLink(input: $input) }"

Link = dict[str, Any]


class LinkEntry(Struct, frozen=True):
    relation: Relation
    label: str
    url: str = ""
    """The dataset's own page is used instead of an empty one, or one that is not http or https."""


def write_back(catalog: Catalog, entries: Iterable[LinkEntry], proposals_dir: Path) -> list[Receipt]:
    """Leave exactly one link of ours on each dataset, and every other link as it is."""

    def write(by_urn: dict[str, LinkEntry]) -> Outcomes:
        server = catalog.description if catalog.remote else _likely_server(catalog)
        links = {urn: _link(entry, urn, server) for urn, entry in by_urn.items()}
        if isinstance(catalog.store, ServerStore):
            return _send(catalog.store, links, [catalog.entity(urn) for urn in links])
        return _propose(catalog, links, proposals_dir / "links.json")

    return deliver(catalog, {entry.relation: entry for entry in entries}, write)


def read_entries(catalog: Catalog, urns: Collection[str]) -> dict[str, list[str] | CatalogError]:
    """By URN, the labels of our links as a server has them now. Empty for a catalog file."""
    if not isinstance(catalog.store, ServerStore):
        return {}
    found = catalog.store.reader.read("dataset", sorted(urns), [_ASPECT])
    return {
        urn: dataset if isinstance(dataset, CatalogError) else [_key(link)[1] for link in _ours(dataset)]
        for urn, dataset in found.items()
    }


def is_web_url(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def _send(store: ServerStore, links: dict[str, Link], known: list[Entity]) -> Outcomes:
    before: dict[str, list[Link]] = {}
    standing: dict[str, Link] = {}

    def plan(dataset: Entity) -> Any:
        ours = _ours(dataset)
        wanted = links[dataset.urn]
        earlier = before.setdefault(dataset.urn, ours)
        if added := [link for link in ours if link not in earlier]:
            # Builds that write at once each add a link. All of them agree to keep the latest.
            wanted = max([wanted, *added], key=lambda link: (_written_at(link), _key(link)))
        standing[dataset.urn] = wanted
        return _patch(ours, wanted)

    outcomes = Editor(store, _ASPECT, _mutate, server_patches=True).edit(list(links), plan, known)
    for urn, (status, _) in outcomes.items():
        if status in ("written", "unchanged"):
            mine = _key(standing[urn]) == _key(links[urn])
            outcomes[urn] = (status if mine else "superseded", standing[urn]["description"])
    return outcomes


def _mutate(connection: Connection, dataset: VersionedEntity, patch: Any) -> None:
    """Apply a patch through GraphQL's link mutations, which need only `Edit Links`. They are not atomic."""
    urls = Counter(_key(link)[0] for link in dataset[InstitutionalMemory].elements)
    for operation in patch["patch"]:
        _, url, label = pointer_parts(operation["path"])
        link = {"resourceUrn": dataset.urn, "linkUrl": url, "label": label}
        if operation["op"] == "remove" and urls[url] == 1:
            del link["label"]  # Older servers do not know the field.
        connection.graphql(_ADD_LINK if operation["op"] == "add" else _REMOVE_LINK, {"input": link}, bool)


def _propose(catalog: Catalog, links: dict[str, Link], path: Path) -> Outcomes:
    """The server may hold the link of the catalog file or that of the last proposal: both are removed."""
    proposed = {}
    with suppress(CatalogError):
        proposed = read_aspects(path)
    proposals = []
    for urn, link in links.items():
        places = (catalog.entity(urn), Entity(urn, proposed.get(urn, {})))
        ours = [each for place in places for each in _ours(place)]
        stale = [each for each in ours if _key(each) != _key(link)]
        proposals.append(patch_proposal(urn, _ASPECT, _patch(stale, link)))
    save_proposals(path, proposals)
    return {urn: ("proposed", str(path)) for urn in links}


def _patch(ours: list[Link], wanted: Link) -> dict[str, Any] | None:
    """The patch that makes `wanted` our only link."""
    keys = dict.fromkeys(map(_key, ours))
    operations: list[dict[str, Any]] = [
        {"op": "remove", "path": pointer("elements", *key)} for key in keys if key != _key(wanted)
    ]
    if _key(wanted) not in keys:
        # The new link keeps the old one's creation time, and whether someone pinned it.
        kept = {name: ours[0][name] for name in ("createStamp", "settings") if ours and name in ours[0]}
        value = wanted | kept | {"updateStamp": wanted["createStamp"]} if kept else wanted
        operations.append({"op": "add", "path": pointer("elements", *_key(wanted)), "value": value})
    return {"arrayPrimaryKeys": LINK_KEYS, "patch": operations} if operations else None


def _link(entry: LinkEntry, urn: str, server: str) -> Link:
    site = server.removesuffix("/gms").removesuffix("/api")
    if site == server and site.endswith(":8080"):
        site = site.removesuffix("8080") + "9002"
    return {
        "url": entry.url if is_web_url(entry.url) else f"{site}/dataset/{quote(urn, safe='')}",
        "description": entry.label if entry.label.startswith(PREFIX) else f"{PREFIX} {entry.label}",
        "createStamp": stamp(),
    }


def _likely_server(catalog: Catalog) -> str:
    try:
        return Credentials(catalog.source.server).server
    except SettingsError:
        return _QUICKSTART


def _ours(dataset: Entity) -> list[Link]:
    return [link for link in dataset[InstitutionalMemory].elements if _key(link)[1].startswith(PREFIX)]


def _key(link: Link) -> tuple[str, str]:
    return str(link.get("url", "")), str(link.get("description", ""))


def _written_at(link: Link) -> int:
    return int((link.get("updateStamp") or link.get("createStamp") or {}).get("time", 0))
