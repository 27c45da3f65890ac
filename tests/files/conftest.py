import re
from textwrap import dedent

import pytest

from dbt_grounded import verify
from tests.catalog_files import CatalogFile

EXPECTED = re.compile(r"(?:#|--) (unknown-\w+|sensitive-output|unverifiable) at (\S+)$")


@pytest.fixture
def check(tmp_path):
    """Verifies files, and compares with their comments: `# unknown-column at emial` marks a finding's
    line, and the text that starts at its column."""

    def check(files, dialect="postgres", only=""):
        catalog = CatalogFile(platform="postgres")
        catalog.table("shop.raw.customers", "id, name, email #pii, country, created_at")
        catalog.table("shop.raw.orders", "id, customer_id, total, day")
        catalog.write(tmp_path / "catalog.json")
        expected = {}
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(dedent(text).encode())
            for number, line in enumerate(dedent(text).splitlines(), 1):
                if marked := EXPECTED.search(line):
                    expected[name, number, marked[1]] = marked[2]
        report = verify(
            tmp_path,
            files=[tmp_path / only],
            catalog=tmp_path / "catalog.json",
            dialect=dialect,
            platform="postgres",
            database="shop",
            schema="raw",
        )
        found = {}
        for model in report.models:
            for finding in model.findings:
                key, there = (model.file, finding.line, finding.rule), finding.excerpt[finding.column - 1 :]
                found[key] = expected[key] if there.startswith(expected.get(key, "\n")) else finding.summary
        assert found == expected
        return report

    return check
