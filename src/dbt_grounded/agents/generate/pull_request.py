"""Opens a pull request with `git` and `gh`. The user's branch, index and other edits stay as they are."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from dbt_grounded.errors import GroundedError

_SECONDS = 120


def base_branch(directory: Path) -> str:
    """The branch to merge into. Raises where a pull request cannot be opened, or would carry more."""
    if not shutil.which("gh"):
        raise GroundedError("--pr needs GitHub's `gh` on the PATH.")
    branch = _run(directory, "git", "branch", "--show-current")
    if not branch:
        raise GroundedError("--pr needs a branch to be checked out.")
    if _run(directory, "git", "rev-list", "-1", "--ignore-missing", "HEAD", f"^refs/remotes/origin/{branch}"):
        raise GroundedError(
            f"`{branch}` has commits that `origin` lacks, which --pr would publish. Push first."
        )
    return branch


def open_pull_request(directory: Path, files: Iterable[str], branch: str, title: str, body: str) -> str:
    """Its URL."""
    base = base_branch(directory)
    with TemporaryDirectory() as scratch:
        index = str(Path(scratch, "index"))
        _run(directory, "git", "read-tree", "HEAD", GIT_INDEX_FILE=index)
        _run(directory, "git", "--literal-pathspecs", "add", "--", *files, GIT_INDEX_FILE=index)
        tree = _run(directory, "git", "write-tree", GIT_INDEX_FILE=index)
    commit = _run(directory, "git", "commit-tree", tree, "-p", "HEAD", text=f"{title}\n\n{body}")
    _run(directory, "git", "push", "origin", f"{commit}:refs/heads/{branch}")
    options = (f"--base={base}", f"--head={branch}", f"--title={title}", "--body-file=-")
    return _run(directory, "gh", "pr", "create", *options, text=body)


def _run(directory: Path, program: str, *arguments: str, text: str = "", **environment: str) -> str:
    try:
        done = subprocess.run(
            [program, *arguments],
            cwd=directory,
            env=os.environ | environment,
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise GroundedError(f"`{program} {arguments[0]}` did not end in {_SECONDS} seconds.") from None
    if done.returncode:
        raise GroundedError(f"`{program} {arguments[0]}` failed: {done.stderr.strip()}")
    return done.stdout.strip()
