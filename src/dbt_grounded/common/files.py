"""Reads users' text files, and writes files atomically."""

import codecs
import io
import math
import os
from pathlib import Path

from dbt_grounded.errors import GroundedError


def write_whole(file: Path, content: bytes) -> None:
    """Readers see the old content or the new, also after a crash or with a full disk."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.{os.urandom(6).hex()}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(file)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(file)) from None
    finally:
        draft.unlink(missing_ok=True)


def as_text(content: bytes, name: object) -> str:
    """Text as people save it: UTF-8, or what Windows calls Unicode or ANSI. Lines end in a line feed."""
    text = content.decode(encoding_of(content, name)).removeprefix("\ufeff")
    return io.StringIO(text, newline=None).read()


def encoding_of(content: bytes, name: object) -> str:
    """The codec that decodes the file and encodes it again. It reads a byte order mark as U+FEFF."""
    # Importing the detector would cost every run more than reading the file does.
    if content.isascii():
        return "utf_8"
    from charset_normalizer import from_bytes

    readings = from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf, preemptive_behaviour=False
    )
    # The library ranks by how much a reading looks like prose, where `Â°` can beat `°`.
    best = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
    if best is None:
        raise GroundedError(f"{name} is not text. Save it as UTF-8.")
    if best.encoding == "utf_16":
        return "utf_16_be" if content.startswith(codecs.BOM_UTF16_BE) else "utf_16_le"
    return best.encoding
