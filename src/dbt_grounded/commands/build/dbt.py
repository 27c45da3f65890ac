"""Runs the installed dbt, which may be dbt-core or dbt 2, as a program."""

import os
import re
import shutil
import signal
import subprocess
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from dbt_grounded.commands.build.arguments import DbtArguments
from dbt_grounded.errors import GroundedError
from dbt_grounded.project.artifact import Manifest, read_manifest

RunResults = dict[str, Any]
"""The content of run_results.json."""

_LISTED = re.compile(r'^\{"unique_id": ?("(?:[^"\\]|\\.)+")', re.MULTILINE)
_PLAIN_OUTPUT = ("--quiet", "--log-format", "text")


class Dbt:
    """`ls` and `compile` write to `scratch`, so the project's `target` folder only ever describes a build."""

    def __init__(self, program: str, arguments: DbtArguments, target: Path, scratch: Path) -> None:
        self._program, self._arguments = find_dbt(program), arguments
        self.target, self.scratch = target, scratch
        with suppress(FileNotFoundError):  # It saves dbt-core from parsing the whole project again.
            shutil.copy(target / "partial_parse.msgpack", scratch)

    def selected(self) -> set[str]:
        """The ids that the user's selection stands for. This also writes the manifest to `scratch`."""
        given = self._arguments
        options = [*given.listing, *given.state, *given.selection]
        status, output = self._in_scratch("ls", *options, "--output", "json", "--output-keys", "unique_id")
        if status:
            raise GroundedError(f"`dbt ls` failed:\n{output.strip()}")
        return {msgspec.json.decode(id_) for id_ in _LISTED.findall(output)}

    def compile(self, selection: Sequence[str]) -> tuple[Manifest, str]:
        """The manifest, and what went wrong, if anything did. Some nodes then have no SQL."""
        status, output = self._in_scratch("compile", *self._arguments.compiling, *selection)
        failure = f"`dbt compile` failed:\n{output.strip()}" if status else ""
        file = self.scratch / "manifest.json"
        if failure and not file.exists():
            raise GroundedError(failure)
        return read_manifest(file), failure

    def build(self, selection: Sequence[str]) -> tuple[bool, RunResults]:
        """Whether dbt succeeded, and its results, which are empty if it did not get as far as writing any."""
        file = self.target / "run_results.json"
        before = _read_results(file)
        options = [*self._arguments.building, *selection, "--target-path", str(self.target), "--write-json"]
        # The variable tells our dbt package not to consult the lock.
        environment = os.environ | {"DBT_GROUNDED_VERIFIED": "1"}
        status, _ = run_dbt([self._program, "build", *options], env=environment)
        results = _read_results(file)
        return status == 0, {} if results == before else results

    def _in_scratch(self, command: str, *options: str) -> tuple[int, str]:
        (self.scratch / "manifest.json").unlink(missing_ok=True)
        return run_dbt(
            [
                self._program,
                command,
                *options,
                *_PLAIN_OUTPUT,
                "--target-path",
                str(self.scratch),
                "--write-json",
            ],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )


def find_dbt(program: str) -> str:
    found = shutil.which(program) or shutil.which(program, path=sysconfig.get_path("scripts"))
    if not found:
        raise GroundedError(f"`{program}` was not found. Put dbt on the PATH, or name it with --dbt.")
    return found


def run_dbt(command: Sequence[str], **options: Any) -> tuple[int, str]:
    """When we are told to stop, dbt is given time to cancel its queries. `subprocess.run` would kill it."""
    with subprocess.Popen(command, encoding="utf-8", errors="replace", **options) as process:

        def terminate(*_: object) -> None:
            process.terminate()
            raise KeyboardInterrupt

        handler = signal.signal(signal.SIGTERM, terminate)
        try:
            output, _ = process.communicate()
        except KeyboardInterrupt:  # The terminal sends Ctrl-C to dbt too.
            process.communicate()
            raise
        finally:
            signal.signal(signal.SIGTERM, handler)
    return process.returncode, output or ""


def _read_results(file: Path) -> RunResults:
    try:
        return msgspec.json.decode(file.read_bytes(), type=RunResults)
    except (FileNotFoundError, msgspec.DecodeError):
        return {}
