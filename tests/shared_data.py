"""Outside data lives beside the repository, never in it."""

from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parent.parent
SHARED_DATA = REPOSITORY.parent / "shared" / "data"


def shared(name):
    """The path of a data set. Skips the test, or the module at import, when it is absent."""
    path = SHARED_DATA / name
    if not path.exists():
        pytest.skip(f"../shared/data/{name} is absent", allow_module_level=True)
    return path
