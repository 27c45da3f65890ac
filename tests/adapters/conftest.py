"""Each test runs on DuckDB, and on the adapters that `.ci/adapters` has installed and names."""

import os

import pytest

from tests.adapters.harness import started
from tests.adapters.warehouses import WAREHOUSES

CHOSEN = os.environ.get("GROUNDED_TEST_ADAPTERS", "duckdb").split()


def _parameter(adapter):
    skip = pytest.mark.skipif(adapter not in CHOSEN, reason=f"`.ci/adapters {adapter}` installs and tests it")
    return pytest.param(adapter, marks=[skip, pytest.mark.xdist_group(adapter)])


@pytest.fixture(scope="session", params=[_parameter(adapter) for adapter in WAREHOUSES])
def worker(request, tmp_path_factory):
    with started(request.param, tmp_path_factory.mktemp(request.param)) as worker:
        yield worker
