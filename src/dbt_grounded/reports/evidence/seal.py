"""Seals named files as a run: a folder whose every byte can be checked later.

`manifest.json` lists the files. Its hash is then published, so it cannot list the receipts of publishing.
`seal.json` lists those and the manifest.
"""

import os
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path, PurePosixPath, PureWindowsPath

import msgspec
from msgspec import Struct

from dbt_grounded.errors import GroundedError

VERSION = 1
MANIFEST, SEAL = "manifest.json", "seal.json"
UNFINISHED = ".unfinished"
"""Ends the name of a run's folder until it is sealed."""
RUN_ID = r"\d{8}T\d{6}Z-[0-9a-f]{8}"

_SECRET_NAME = re.compile(r"^DBT_ENV_SECRET|(TOKEN|SECRET|PASSWORD|API_KEY|ACCESS_KEY)$", re.IGNORECASE)
_SHORTEST_SECRET = 12  # A password such as `postgres` is also an ordinary word.


class Digest(Struct, frozen=True):
    sha256: str
    size: int


class Listing(Struct, frozen=True):
    """What `manifest.json` and `seal.json` both hold."""

    version: int
    id: str
    kind: str
    files: dict[str, Digest]


class Run(Struct, frozen=True):
    path: Path
    id: str
    kind: str
    sha256: str
    """Of the manifest."""

    @property
    def stamp(self) -> str:
        """The text to publish. It reveals a run that was rewritten together with its manifest."""
        return f"evidence {self.id} sha256:{self.sha256}"

    @property
    def announcement(self) -> str:
        return f"Sealed {self.path} (sha256:{self.sha256})."


def seal(folder: Path, kind: str, files: Mapping[str, bytes]) -> Run:
    """Make a new run below `folder`. Names are relative, with forward slashes."""
    return finish(begin(folder, kind, files))


def begin(folder: Path, kind: str, files: Mapping[str, bytes]) -> Run:
    """The run's id and hash are now final, but it does not verify until `finish`."""
    id_ = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{os.urandom(4).hex()}"
    path = folder / f"{id_}{UNFINISHED}"
    path.mkdir(parents=True)
    manifest = to_json(Listing(VERSION, id_, kind, _store(path, files)))
    _write(path / MANIFEST, manifest)
    return Run(path, id_, kind, digest_of(manifest).sha256)


def finish(draft: Run, late_files: Mapping[str, bytes] = {}) -> Run:
    manifest = Digest(draft.sha256, (draft.path / MANIFEST).stat().st_size)
    listing = Listing(VERSION, draft.id, draft.kind, {MANIFEST: manifest, **_store(draft.path, late_files)})
    _write(draft.path / SEAL, to_json(listing))
    path = draft.path.with_name(draft.id)
    if path.exists():
        raise GroundedError(f"{path} exists already, and a run is never overwritten.")
    return msgspec.structs.replace(draft, path=draft.path.rename(path))


def to_json(value: object) -> bytes:
    # Some of dbt's strings are of subclasses, which msgspec does not know.
    return msgspec.json.format(msgspec.json.encode(value, enc_hook=str.__str__), indent=1) + b"\n"


def digest_of(content: bytes) -> Digest:
    return Digest(sha256(content).hexdigest(), len(content))


def stays_inside(name: str) -> bool:
    """Whether a file's name points below its folder, on any system."""
    windows = PureWindowsPath(name)
    plain = str(PurePosixPath(name)) == name and "\\" not in name
    return plain and bool(windows.parts) and not windows.anchor and ".." not in windows.parts


def _store(path: Path, files: Mapping[str, bytes]) -> dict[str, Digest]:
    secrets = [
        os.fsencode(value)
        for name, value in os.environ.items()
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET
    ]
    digests = {}
    for name, content in sorted(files.items()):
        if not stays_inside(name) or name in (MANIFEST, SEAL):
            raise GroundedError(f"`{name}` cannot be the name of a file in a run.")
        for secret in secrets:
            for spelling in {secret, msgspec.json.encode(secret.decode(errors="replace"))[1:-1]}:
                content = content.replace(spelling, b"secret_removed")
        _write(path / name, content)
        digests[name] = digest_of(content)
    return digests


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("xb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
