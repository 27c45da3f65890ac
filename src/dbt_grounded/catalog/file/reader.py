"""DataHub's file format: a JSON array of change proposals, or of the older snapshot events."""

from json import detect_encoding
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from dbt_grounded.catalog.aspects import lower_first
from dbt_grounded.catalog.patch import apply_patch
from dbt_grounded.errors import CatalogError

Aspects = dict[str, Raw]


class _Payload(Struct, gc=False):
    json: Raw = Raw()
    value: str = ""


class _Snapshot(Struct, gc=False):
    urn: str
    aspects: list[Aspects]


class _Record(Struct, rename="camel", gc=False):
    entity_urn: str | None = None
    change_type: str = "UPSERT"
    aspect_name: str | None = None
    aspect: _Payload | None = None
    proposed_snapshot: dict[str, _Snapshot] | None = None
    bucket: Any = None
    """Marks usage statistics, which old files hold beside the metadata."""


class _IndexEntry(Struct):
    path: str


class _Index(Struct):
    files: list[_IndexEntry | str]


def read_aspects(path: Path) -> dict[str, Aspects]:
    """The aspects of each URN in a file or a folder, after all its changes in order."""
    entities: dict[str, Aspects] = {}
    for file in _files(path):
        records = _decode(file, list[_Record] | _Record)
        for number, record in enumerate(records if isinstance(records, list) else [records], 1):
            try:
                _apply(record, entities)
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise CatalogError(f"Record {number} of the catalog file {file} is wrong: {error}.") from None
    return entities


def _files(path: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """A folder's files as its index.json lists them, or else by name, with its subfolders."""
    if not path.is_dir():
        return [path]
    if path.resolve() in above:  # A link to a folder that holds it.
        return []
    if (index := path / "index.json").exists():
        listed = [
            path / (each if isinstance(each, str) else each.path) for each in _decode(index, _Index).files
        ]
    else:
        try:
            visible = (each for each in path.iterdir() if not each.name.startswith("."))
            listed = sorted(each for each in visible if each.suffix.lower() == ".json" or each.is_dir())
        except OSError as error:
            raise CatalogError(f"The catalog folder {path} cannot be read: {error.strerror}.") from None
    files = [file for each in listed for file in _files(each, (*above, path.resolve()))]
    if not files and not above:
        raise CatalogError(f"The catalog folder {path} holds no .json file.")
    return files


def _decode(file: Path, shape: Any) -> Any:
    try:
        content = file.read_bytes()
        encoding = detect_encoding(content)
        return msgspec.json.decode(content if encoding == "utf-8" else content.decode(encoding), type=shape)
    except OSError as error:
        raise CatalogError(f"The catalog file {file} cannot be read: {error.strerror}.") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise CatalogError(f"The catalog file {file} is not in DataHub's file format: {error}.") from None


def _apply(record: _Record, entities: dict[str, Aspects]) -> None:
    if record.proposed_snapshot:
        for snapshot in record.proposed_snapshot.values():
            entities.setdefault(snapshot.urn, {}).update(
                (lower_first(class_name.rpartition(".")[2]), raw)
                for union in snapshot.aspects
                for class_name, raw in union.items()
            )
    elif record.entity_urn:
        _propose(record, entities.setdefault(record.entity_urn, {}))
    elif record.bucket is None:
        raise ValueError(
            "it has neither `entityUrn` nor `proposedSnapshot`. This must be a file that DataHub's file sink "
            "or `dbt-grounded catalog --snapshot` wrote, not dbt's own catalog.json"
        )


def _propose(record: _Record, aspects: Aspects) -> None:
    name, change = record.aspect_name, record.change_type
    if change == "DELETE":
        if not name or name.endswith("Key"):
            aspects.clear()
        else:
            aspects.pop(name, None)
        return
    if not name or not record.aspect or not (record.aspect.json or record.aspect.value):
        raise ValueError("it needs `aspectName`, and an `aspect` with `json` or `value`")
    payload = record.aspect.json or Raw(record.aspect.value.encode())
    if change == "PATCH":
        aspect = msgspec.json.decode(aspects.get(name, b"{}"))
        apply_patch(aspect, msgspec.json.decode(payload))
        aspects[name] = Raw(msgspec.json.encode(aspect))
    elif change in ("CREATE", "CREATE_ENTITY"):
        aspects.setdefault(name, payload)
    elif change in ("UPSERT", "UPDATE", "RESTATE"):
        aspects[name] = payload
    else:
        raise ValueError(f"`{change}` is no change type")
