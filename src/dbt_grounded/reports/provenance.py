"""Which commit a run is of, and who started it."""

import getpass
import os
import subprocess
from pathlib import Path

_COMMIT_VARIABLES = ("DBT_CLOUD_GIT_SHA", "GITHUB_SHA", "CI_COMMIT_SHA", "GIT_COMMIT")
_ACTOR_VARIABLES = (
    "GITHUB_TRIGGERING_ACTOR",  # Unlike GITHUB_ACTOR, it changes when someone else reruns a workflow.
    "GITHUB_ACTOR",
    "GITLAB_USER_LOGIN",
    "CIRCLE_USERNAME",
    "BUILDKITE_BUILD_CREATOR_EMAIL",
    "BUILD_REQUESTEDFOREMAIL",  # Azure Pipelines
    "BUILD_REQUESTEDFOR",
    "BITBUCKET_STEP_TRIGGERER_UUID",
    "BUILD_USER_ID",  # Jenkins
)


def current_commit(directory: Path) -> str:
    """From git, or else from the CI system's variables. Empty if neither has it."""
    return git(directory, "rev-parse", "HEAD") or _first_set(_COMMIT_VARIABLES)


def current_actor(directory: Path) -> str:
    """The CI system's user or dbt Cloud's job, or else git's user, or else the operating system's."""
    return (
        _first_set(_ACTOR_VARIABLES)
        or _dbt_cloud_job()
        or git(directory, "config", "user.email")
        or git(directory, "config", "user.name")
        or _login_name()
    )


def git(directory: Path, *arguments: str) -> str:
    """The command's output, which is empty if it fails."""
    try:
        done = subprocess.run(["git", *arguments], cwd=directory, capture_output=True, timeout=5, check=True)
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode("utf-8", "replace").strip()


def _first_set(names: tuple[str, ...]) -> str:
    return next(filter(None, map(os.environ.get, names)), "")


def _dbt_cloud_job() -> str:
    """dbt Cloud does not name the person, and its run's page does."""
    job, run = (os.environ.get(f"DBT_CLOUD_{part}_ID") for part in ("JOB", "RUN"))
    return f"dbt Cloud job {job}, run {run}" if job and run else ""


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return ""
