"""The sandbox, on a database and files of the test's own."""

import psutil
import pytest

from dbt_grounded.agents.generate.runtime import OnDuckDB, QueryError
from dbt_grounded.agents.generate.sandbox import execute
from dbt_grounded.errors import GroundedError


@pytest.fixture
def database(shop):
    return shop.directory / "shop.duckdb"


@pytest.mark.parametrize(
    ("query", "error"),
    [
        ("select 1; select 2", "not one read-only"),
        ("delete from raw.orders", "not one read-only"),
        ("copy raw.customers to '{folder}/out.csv'", "not one read-only"),
        ("attach '{folder}/out.duckdb'", "not one read-only"),
        ("load json", "not one read-only"),
        ("set enable_external_access = true", "not one read-only"),
        ("select 1) as a; delete from raw.orders; select * from (select 1", "Parser Error"),
        ("from read_text('{folder}/contract.yml')", "reaches for a file"),
        ("from read_blob('{folder}/shop.duckdb')", "reaches for a file"),
        ("from glob('{folder}/*')", "reaches for a file"),
        ("from sqlite_scan('{folder}/out.db', 't')", "Catalog Error"),
        ("select email::int from raw.customers", "Conversion Error"),
        ("select error(email) from raw.customers", "Invalid Input Error"),
    ],
)
def test_what_is_not_a_plain_query_fails_and_quotes_no_row(database, query, error):
    before = database.read_bytes()
    reply = execute(str(database), "main", query.format(folder=database.parent), 10, 2**28)
    assert error in reply["error"]
    assert "example.com" not in reply["error"]
    assert database.read_bytes() == before
    assert not list(database.parent.glob("out.*"))


def test_a_slow_query_is_killed(database):
    before = psutil.Process().children()
    with pytest.raises(QueryError, match="more than 1 seconds"):
        OnDuckDB(database, seconds=1).run("select sum(hash(i)) from range(1000000000000) t(i)")
    assert psutil.Process().children() == before


def test_memory_that_duckdb_does_not_count_is_capped_too(database):
    with pytest.raises(QueryError, match=r"(?i)memory"):
        OnDuckDB(database, memory=2**27).run("select repeat('x', 1000000) || i from range(1000) t(i)")


def test_dates_and_decimals_come_back_and_bare_names_are_in_the_projects_schema(database):
    query = "select 1.50 as a, date '2025-01-02' as b, now() as c, map([b], [1]) as d from orders -- the end"
    assert OnDuckDB(database, "raw").run(query).rows[0][:2] == ["1.50", "2025-01-02"]


def test_a_file_that_is_no_database_is_not_the_candidates_fault(tmp_path):
    (tmp_path / "broken.duckdb").write_text("text")
    with pytest.raises(GroundedError, match="cannot be opened"):
        OnDuckDB(tmp_path / "broken.duckdb").run("select 1")
