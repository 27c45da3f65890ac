"""Checks sealed runs against their listings."""

import re
from collections.abc import Iterator
from hashlib import file_digest
from pathlib import Path

import msgspec
from msgspec import Struct

from dbt_grounded.errors import GroundedError
from dbt_grounded.reports.evidence.seal import (
    MANIFEST,
    RUN_ID,
    SEAL,
    UNFINISHED,
    VERSION,
    Digest,
    Listing,
    Run,
    to_json,
)


class Inspection(Struct, frozen=True):
    path: Path
    problems: tuple[str, ...]
    """Empty when the run is as it was sealed."""
    run: Run | None = None
    """None when its manifest cannot be read."""


class _Versioned(Struct):
    version: int


def find_runs(path: Path) -> tuple[list[Path], list[Path]]:
    """A run, or those in a folder, oldest first; and the folder's unfinished ones."""
    if not path.is_dir():
        raise GroundedError(f"There is no folder {path}.")
    if _is_run(path):
        return [path], []
    found = sorted(child for child in path.iterdir() if child.is_dir() and _is_run(child))
    runs = [child for child in found if child.suffix != UNFINISHED]
    if not runs:
        raise GroundedError(f"There is no sealed run in {path}.")
    return runs, [child for child in found if child.suffix == UNFINISHED]


def inspect(path: Path) -> Inspection:
    """Name every file that was changed, removed or added since the run was sealed."""
    name = path.resolve().name
    if name.endswith(UNFINISHED):
        return Inspection(path, ("it was never sealed: the run was interrupted",))
    # Only what is found here is opened, so a listing cannot point outside the run.
    found = {
        file.relative_to(path).as_posix(): _digest(file)
        for file in path.rglob("*")
        if file.is_symlink() or not file.is_dir()
    }
    manifest, seal = (_listing(path / each) if found.get(each) else None for each in (MANIFEST, SEAL))
    problems = list(_differences(found, manifest, seal))
    digest = found.get(MANIFEST)
    if not manifest or not digest:
        return Inspection(path, tuple(problems))
    if re.fullmatch(RUN_ID, name) and name != manifest.id:
        problems.append(f"its folder holds another run: {manifest.id}")
    return Inspection(path, tuple(problems), Run(path, manifest.id, manifest.kind, digest.sha256))


def _is_run(path: Path) -> bool:
    named_so = re.fullmatch(RUN_ID, path.resolve().name.removesuffix(UNFINISHED))
    return bool(named_so) or (path / MANIFEST).exists() or (path / SEAL).exists()


def _differences(
    found: dict[str, Digest | None], manifest: Listing | None, seal: Listing | None
) -> Iterator[str]:
    if seal and MANIFEST not in seal.files:
        seal = None
    if manifest and seal and seal.files[MANIFEST] == found[MANIFEST]:
        seal = seal if (seal.id, seal.kind) == (manifest.id, manifest.kind) else None
    listed = (manifest.files if manifest else {}) | (seal.files if seal else {})
    unreadable = {name for name, listing in ((MANIFEST, manifest), (SEAL, seal)) if not listing}
    for name in sorted({*listed, *found, *unreadable}):
        if name not in found:
            yield f"missing: {name}"
        elif name in unreadable or (name in listed and listed[name] != found[name]):
            yield f"changed: {name}"
        elif name not in listed and name != SEAL and not unreadable:
            yield f"added: {name}"


def _listing(file: Path) -> Listing | None:
    """None unless it is, byte for byte, what sealing writes."""
    content = file.read_bytes()
    try:
        if msgspec.json.decode(content, type=_Versioned).version > VERSION:
            raise GroundedError(f"{file} is of a later format than this dbt-grounded reads. Upgrade it.")
        listing = msgspec.json.decode(content, type=Listing)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    return listing if listing.version >= 1 and to_json(listing) == content else None


def _digest(file: Path) -> Digest | None:
    """None for a link, a pipe or a device."""
    if file.is_symlink() or not file.is_file():
        return None
    with file.open("rb") as stream:
        return Digest(file_digest(stream, "sha256").hexdigest(), stream.tell())
