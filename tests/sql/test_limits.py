"""Large SQL is ordinary, SQL past the limits is refused, and nothing crashes."""

import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dbt_grounded.sql.parsing import long_queries
from dbt_grounded.sql.parsing.scan import MAX_CHARACTERS, MAX_NESTING, MAX_TOKENS
from tests.sql.harness import all_flows, analysed, described
from tests.sql.test_fixtures import cases

DEEP = MAX_NESTING - 1

ORDINARY = {
    "unions": " union all ".join(["select channel as x from leads"] * 999 + ["select email from leads"]),
    "ctes": "with c0 as (select email as x from leads), "
    + ", ".join(f"c{n + 1} as (select x || 'a' as x from c{n})" for n in range(500))
    + " select x from c500",
    "concatenation": "select email" + " || channel" * 2000 + " as x from leads",
    "arithmetic": "select email" + " - id + id" * 1000 + " as x from leads",
    "conditions": "select email as x from leads where id = 0" + " or id = 1" * 2000 + " and id = 2" * 2000,
    "branches": "select case" + " when id = 1 then channel" * 2000 + " else email end as x from leads",
    "joins": "select l.email as x from leads l"
    + "".join(f" left join stores s{n} on s{n}.store_id = l.id" for n in range(500)),
    "calls": "select " + "coalesce(" * DEEP + "email" + ", 'a')" * DEEP + " as x from leads",
    "subqueries": "select x from (" * DEEP + "select email as x from leads" + ") t" * DEEP,
    "cases": "select " + "case when id = 1 then " * DEEP + "email" + " end" * DEEP + " as x from leads",
    "doubled structs": "with c0 as (select email as x from leads), "
    + ", ".join(f"c{n + 1} as (select {{'a': x, 'b': x}} as x from c{n})" for n in range(60))
    + " select x from c60",
}

REFUSED = {
    "size": ("select 1" + " " * MAX_CHARACTERS, "longer than the limit"),
    "words": ("select 1" + ",1" * (MAX_TOKENS // 2), "tokens"),
    "brackets": ("select " + "(" * 5000 + "1" + ")" * 5000, "deeper than the limit"),
    "prefixes": ("select " + "not " * 5000 + "true", "deeper than the limit"),
    "subscripts": ("select a" + "[1]" * 5000, "deeper than the limit"),
    "methods": ("select a" + ".f()" * 5000, "deeper than the limit"),
    "fields": ("select a" + ".b" * 5000, "deeper than the limit"),
    "casts": ("select a" + "::int" * 20_000, "nests too deeply"),
    "recursion within recursion": (
        "with recursive r(a) as (select 'a' union all select email from leads, r, (" * 30
        + "select 1"
        + ") t) select * from r" * 30,
        "too long to analyse",
    ),
    "backtracking": ("select 1 from leads" + " join stores" * 60, "too long to parse"),
}


def in_a_small_thread(job):
    usual = threading.stack_size(512 * 1024)
    try:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(job).result()
    finally:
        threading.stack_size(usual)


@pytest.mark.parametrize("name", ORDINARY)
def test_large_sql_is_analysed(name):
    assert described(in_a_small_thread(lambda: analysed(ORDINARY[name]))) == ["x <leads.email"]


@pytest.mark.parametrize("name", REFUSED)
def test_sql_past_a_limit_is_a_failure(name):
    sql, reason = REFUSED[name]

    assert reason in in_a_small_thread(lambda: analysed(sql)).failure.reason


@pytest.mark.parametrize("dialect", ["duckdb", "snowflake", "tsql"])
def test_a_long_with_gives_the_same_facts_when_it_is_read_in_parts(dialect, monkeypatch):
    sql = (
        "with a(n, e) as (select id, email from leads), b as (select e, emial from a),"
        " c as (select n, e from a union all select n, e from c) select b.e, (c.n), 1 as k from b, c;"
        " select * from a"
    )
    whole = analysed(sql, dialect)
    monkeypatch.setattr(long_queries, "PART", 3)

    assert analysed(sql, dialect) == whole
    assert {"unknown-column emial", "unknown-table a"} <= {*described(whole)}


def test_threads_get_the_same_answers_and_restore_the_recursion_limit():
    jobs = [case.values[:2] for case in cases()][::5]
    jobs[::40] = [(ORDINARY["calls"], "duckdb")] * len(jobs[::40])
    limit = sys.getrecursionlimit()
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda job: analysed(*job), jobs))

    assert together == [analysed(*job) for job in jobs]
    assert sys.getrecursionlimit() == limit < 10_000


def damaged(sql, dice):
    words = sql.replace("(", " ( ").replace(")", " ) ").replace(",", " , ").split()
    at = dice.randrange(len(words))
    words[at : at + dice.randrange(3)] = dice.sample(words, dice.randrange(2))
    return " ".join(words)


def test_damaged_sql_gives_an_analysis_that_holds_together():
    dice = random.Random(1)
    for good, dialect in [case.values[:2] for case in cases()] * 3:
        sql = damaged(good, dice)
        analysis = analysed(sql, dialect)

        flows = [flow for result in analysis.results for c in result.columns for flow in all_flows(c)]
        assert all(0 <= flow.table < len(analysis.tables) for flow in flows), sql
        assert all(0 <= r.offset <= r.end <= len(sql) for r in analysis.references), sql
        assert analysis.mistakes or not any(r.bucket == "hallucinated" for r in analysis.references), sql


def test_a_tree_that_makes_no_sense_is_a_failure_with_its_tables():
    analysis = analysed("select unnest() from customers")

    assert analysis.failure
    assert [table.name for table in analysis.tables] == ["customers"]
