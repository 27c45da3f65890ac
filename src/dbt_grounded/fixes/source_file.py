"""Edits a user's file, and keeps its encoding, byte order mark, line endings and permissions."""

import difflib
import os
import re
import shutil
from pathlib import Path

from dbt_grounded.common.files import encoding_of
from dbt_grounded.errors import GroundedError

_BOM = "\ufeff"
_LINE_ENDING = re.compile(r"(\r\n|\r|\n)")


class SourceFile:
    """`text` has no byte order mark, and its lines end in a line feed."""

    def __init__(self, directory: Path, name: str) -> None:
        self.name, self._path = name, directory / name
        self.content = self._path.read_bytes()
        self._encoding = encoding_of(self.content, name)
        decoded = self.content.decode(self._encoding)
        self._bom = _BOM if decoded.startswith(_BOM) else ""
        parts = _LINE_ENDING.split(decoded.removeprefix(_BOM))
        self._lines, self._endings = parts[::2], parts[1::2]
        self.text = "\n".join(self._lines)

    def encode(self, text: str) -> bytes:
        """Where line endings are mixed, each line keeps its own, and a new line takes its neighbour's."""
        lines = text.split("\n")
        known = [*self._endings, *(self._endings[-1:] or ["\n"])]
        endings: list[str] = []
        for _, start, end, new_start, new_end in difflib.SequenceMatcher(
            None, self._lines, lines
        ).get_opcodes():
            endings += (known[max(min(start + step, end - 1), 0)] for step in range(new_end - new_start))
        endings[-1] = ""
        try:
            return (self._bom + "".join(map(str.__add__, lines, endings))).encode(self._encoding)
        except UnicodeEncodeError:
            raise GroundedError(
                f"The new text does not fit {self.name}'s encoding. Save it as UTF-8."
            ) from None

    def require_writable(self) -> None:
        if self._path.read_bytes() != self.content:
            raise GroundedError(f"{self.name} changed while it was being checked, so it was not edited.")
        if not os.access(self._path, os.W_OK):
            raise GroundedError(f"{self.name} is read-only, so it was not edited.")

    def write(self, content: bytes) -> None:
        """A crash or a full disk leaves the old content."""
        self.require_writable()
        target = self._path.resolve()
        draft = target.with_name(f".{target.name}.{os.urandom(6).hex()}.tmp")
        try:
            draft.write_bytes(content)
            shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def diff(self, text: str) -> str:
        """A unified diff from the file to `text`, with the file's own line endings."""
        old, new = (
            re.findall(r"[^\n]*\n|[^\n]+", content.decode(self._encoding))
            for content in (self.content, self.encode(text))
        )
        lines = difflib.unified_diff(old, new, f"a/{self.name}", f"b/{self.name}")
        return "".join(
            line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
        )
