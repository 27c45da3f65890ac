"""Writing the files that we keep."""

import os
from pathlib import Path


def write_whole(file: Path, content: bytes) -> None:
    """Readers see the old content or the new, also after a crash or with a full disk."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.{os.urandom(6).hex()}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
