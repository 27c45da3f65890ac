"""Names that do not resolve, and what cannot be checked."""

import os

import pytest

from dbt_grounded import verify
from dbt_grounded.lineage import tracer
from dbt_grounded.rules import deprecated_input
from tests.catalog_files import column
from tests.manifests import findings, verdict


def test_all_mistakes_come_at_once_with_their_places_and_near_names(shop):
    shop.source("orders", "id, total")
    shop.model(
        "mart",
        "-- totl\nselect\n  id,\n  o.totl\n"
        "from {{ ref('stg') }} c, {{ source('raw', 'orders') }} o where x.y",
    )
    found = verdict(shop.verify(), "mart").findings
    assert [(f.rule, f.name, f.line, f.column, f.suggestions) for f in found] == [
        ("ambiguous-column", "id", 3, 3, ("c.id", "o.id")),
        ("unknown-column", "totl", 4, 3, ("total",)),
        ("unknown-table", "x", 5, 64, ()),
    ]


def test_a_qualified_column_is_underlined_whole(shop):
    shop.model("mart", "select id\n  , p.email\nfrom {{ ref('stg') }} p")
    [finding] = verdict(shop.verify(), "mart").findings
    assert (finding.line, finding.column, finding.width) == (2, 5, 7)


def test_a_text_column_named_like_its_table_has_no_fields(shop):
    shop.source("race", "id, race")
    shop.model("mart", "select race.weight from {{ source('raw', 'race') }}")
    assert findings(shop.verify()) == {("mart", "unknown-column", "weight")}


def test_a_missing_table_is_one_finding_and_none_downstream(shop):
    shop.source("custmers")
    shop.model("broken", "select *, a + b as c from {{ source('raw', 'custmers') }}")
    shop.model("mart", "select anything, c from {{ ref('broken') }}")
    report = shop.verify()
    assert findings(report) == {("broken", "unknown-table", "custmers")}
    assert verdict(report, "broken").findings[0].suggestions == ("shop.raw.customers",)
    assert verdict(report, "broken").score == 0


def test_a_missing_table_above_the_selection_is_not_green(shop):
    shop.source("ghosts")
    shop.model("broken", "select email from {{ source('raw', 'ghosts') }}")
    shop.model("mart", "select email from {{ ref('broken') }}")
    assert shop.verify("mart").status == "unverified"
    shop.settings["allow"].append({"rule": "unknown-table", "models": ["broken"]})
    assert shop.verify("mart").status == "pass"


def test_a_misspelt_column_is_not_reported_again_downstream(shop):
    shop.model("broken", "select id, teir from {{ ref('stg') }}")
    shop.model("mart", "select tier from {{ ref('broken') }}")
    assert findings(shop.verify()) == {("broken", "unknown-column", "teir")}


@pytest.mark.parametrize(
    ("parent", "leaks"),
    [
        ("select id, email, nope from {{ ref('stg') }}", {"email"}),
        ("select s.id, s.email, g.* from {{ ref('stg') }} s, ghosts g", {"email"}),
        ("select id from {{ ref('stg') }} where (((", {"id", "email", "other"}),
    ],
)
def test_a_star_over_unknown_columns_keeps_the_known_ones_apart(shop, parent, leaks):
    shop.model("broken", parent, folder="staging")
    shop.model("starred", "select * from {{ ref('broken') }}", folder="staging")
    shop.model("mart", "select id, email, other from {{ ref('starred') }}")
    assert {finding.name for finding in verdict(shop.verify(), "mart").findings} == leaks


def test_a_ref_has_the_columns_of_its_current_sql(shop):
    shop.catalog.table("shop.main.parent", "old")
    shop.model("parent", "select 1 as fresh")
    shop.model("mart", "select fresh, old from {{ ref('parent') }}")
    report = shop.verify()
    assert findings(report) == {("mart", "unknown-column", "old")}
    assert verdict(report, "mart").score == pytest.approx(2 / 3)


def test_columns_that_only_a_build_renders_come_from_the_catalog(shop):
    shop.catalog.table("shop.main.pivoted", "id, gold #pii, silver")
    code = "select id {% if flags.WHICH == 'build' %}, ...{% endif %} from {{ ref('stg') }}"
    shop.model("pivoted", code, compiled_code="select id from main.stg")
    shop.model("mart", "select id, silver, count(nope) as n from {{ ref('pivoted') }} group by all")
    assert findings(shop.verify()) == {
        ("mart", "sensitive-output", "silver"),
        ("mart", "unknown-column", "nope"),
    }


def test_duplicate_names_are_read_as_duckdb_stores_them(shop):
    shop.model("twice", "select id as x, email as x from {{ ref('stg') }}", folder="staging")
    shop.model("mart", "select x_1 as y from {{ ref('twice') }}")
    assert findings(shop.verify()) == {("mart", "sensitive-output", "y")}


def test_unreadable_sql_passes_every_label_to_every_output(shop):
    shop.model("garbled", "select id from {{ ref('stg') }} where (((")
    shop.model("mart", "select id from {{ ref('garbled') }}")
    report = shop.verify()
    assert findings(report) == {("garbled", "unverifiable", "garbled"), ("mart", "sensitive-output", "id")}
    assert verdict(report, "garbled").status == "unverified"


def test_accepting_unreadable_sql_does_not_accept_a_leak(shop):
    shop.settings["rules"] = {"unverifiable": "off"}
    shop.model("garbled", "select id from {{ ref('stg') }} where (((")
    assert findings(shop.verify()) == {("garbled", "sensitive-output", "*")}


@pytest.mark.parametrize(
    ("parent", "folder", "status"),
    [("clean", "", "warn"), ("stg", "", "unverified"), ("stg", "staging", "warn")],
)
def test_a_python_model_is_an_error_only_below_something_sensitive(shop, parent, folder, status):
    shop.model("clean", "select id from {{ ref('stg') }}")
    shop.model("python", f"{{{{ ref('{parent}') }}}}", folder=folder, language="python")
    assert verdict(shop.verify(), "python").status == status


def test_a_model_that_was_not_compiled_cannot_be_waived(shop):
    shop.settings["rules"] = {"unverifiable": "off"}
    shop.model("mart", "select 1", compiled_code=None)
    assert verdict(shop.verify(), "mart").status == "unverified"


def test_an_uncompiled_ancestor_has_the_catalogs_columns(shop):
    shop.catalog.table("shop.main.parent", "id")
    shop.model("parent", "select id from {{ ref('stg') }}", compiled_code=None)
    shop.model("mart", "select count(id) as n, count(nope) as m, max(id) as top from {{ ref('parent') }}")
    assert findings(shop.verify("mart")) == {
        ("mart", "unknown-column", "nope"),
        ("mart", "sensitive-output", "top"),
    }


def test_a_model_edited_since_it_was_compiled_is_not_green(shop):
    shop.model("mart", "select id -- note , email\nfrom {{ ref('stg') }}")
    file = shop.write() / "models" / "mart.sql"
    later = (file.stat().st_mtime + 60,) * 2
    os.utime(file, later)
    assert verify(shop.directory).status == "pass"
    file.write_text("select id -- note\n, email\nfrom {{ ref('stg') }}")
    os.utime(file, later)
    assert verify(shop.directory).status == "unverified"


def test_a_dataset_without_a_schema_is_said_once_and_the_rest_is_checked(shop):
    shop.source("blank", "")
    shop.model("reader", "select b.x, s.nope from {{ source('raw', 'blank') }} b, {{ ref('stg') }} s")
    shop.model("mart", "select x from {{ ref('reader') }}")
    assert findings(shop.verify()) == {
        ("reader", "unverifiable", "shop.raw.blank"),
        ("reader", "unknown-column", "nope"),
    }


def test_a_file_reader_in_place_of_a_source_keeps_its_labels(shop):
    sql = "select id from {{ source('raw', 'customers') }}"
    shop.model("read", sql, folder="staging", compiled_code="select id from read_csv('customers.csv')")
    shop.model("mart", "select id from {{ ref('read') }}")
    assert findings(shop.verify()) == {("read", "unverifiable", "read"), ("mart", "sensitive-output", "id")}


@pytest.mark.parametrize("stage", ["tracing", "rules"])
def test_a_crash_is_no_pass_and_hides_no_other_verdict(shop, monkeypatch, stage):
    if stage == "rules":
        monkeypatch.setattr(deprecated_input, "check", lambda it: 1 / (it.trace.node.name != "stg") and ())
    else:
        monkeypatch.setattr(tracer, "_add_key_taints", lambda node, _: 1 / (node.name != "stg"))
    shop.model("mart", "select id from {{ ref('stg') }}")
    shop.model("apart", "select 1 as one")
    report = shop.verify()
    assert {model.name: model.status for model in report.models} == {
        "stg": "unverified",
        "mart": "unverified" if stage == "tracing" else "pass",
        "apart": "pass",
    }
    assert "ZeroDivisionError" in verdict(report, "stg").findings[0].message


def test_deprecated_tables_and_columns_give_the_note_and_the_replacement(shop):
    shop.source("new", "id")
    shop.source(
        "old",
        ["id", column("fax", deprecated="Gone in May")],
        deprecated="Frozen",
        replacement="shop.raw.new",
    )
    shop.model("named", "with o as (select * from {{ source('raw', 'old') }}) select id from o where fax = 1")
    shop.model("unread", "with o as (select * from {{ source('raw', 'old') }}) select id from o")
    report = shop.verify()
    table, fax = sorted(verdict(report, "named").findings, key=lambda finding: finding.name, reverse=True)
    assert "Frozen" in table.message and "shop.raw.new" in table.fix and "Gone in May" in fax.message
    assert [finding.name for finding in verdict(report, "unread").findings] == ["old"]
    assert table.excerpt[table.column - 1 :].startswith("old')")
    assert report.status == "warn"


@pytest.mark.parametrize(
    ("jinja", "found"),
    [
        ("{% if is_incremental() %}, email {% endif %} from main.stg", {("sensitive-output", "email")}),
        (
            "from main.stg {% if is_incremental() | as_bool %} where nope {% endif %}",
            {("unknown-column", "nope")},
        ),
        ("from main.stg {% if is_incremental() %} where id > {{ run_query('') }} {% endif %}", set()),
        (
            "{% if is_incremental() %}, {{ run_query('') }} {% endif %} from main.stg",
            {("unverifiable", "jinja")},
        ),
        ("{{ var('x', ', email') }} from main.stg", set()),
    ],
)
def test_the_branch_that_dbt_did_not_compile(shop, jinja, found):
    config = {"materialized": "incremental"}
    shop.model("mart", f"select id {jinja}", config=config, compiled_code="select id from main.stg")
    assert {(rule, name) for _, rule, name in findings(shop.verify())} == found


class TestHooks:
    def model(self, shop, hook, when="post-hook"):
        shop.catalog.table("shop.main.export", "value")
        sql = "select id, email from {{ ref('stg') }}"
        shop.model("hooked", sql, folder="staging", config={when: [{"sql": hook}]})
        return verdict(shop.verify(), "hooked")

    def test_permission_to_hold_is_not_permission_to_copy(self, shop):
        hook = "insert into main.export select email from {{ this }}"
        [finding] = self.model(shop, hook).findings
        assert (finding.rule, finding.target) == ("sensitive-output", "shop.main.export")
        shop.settings["allow"].append({"classification": "pii", "targets": ["main.export"]})
        assert self.model(shop, hook).status == "pass"

    def test_an_update_of_the_model_taints_its_column(self, shop):
        self.model(shop, "update {{ this }} set id = email")
        shop.model("mart", "select id from {{ ref('hooked') }}")
        assert findings(shop.verify()) == {("mart", "sensitive-output", "id")}

    def test_macros_are_rendered(self, shop):
        shop.macro(
            "tidy", "{% macro tidy(t) %}{{ return('delete from ' ~ t ~ ' where stale') }}{% endmacro %}"
        )
        assert [(f.rule, f.name) for f in self.model(shop, "{{ tidy(this) }}").findings] == [
            ("unknown-column", "stale")
        ]

    def test_a_cached_rendering_follows_the_environment(self, shop, monkeypatch):
        hook = "delete from {{ this }} where {{ env_var('STALE_BY', 'id') }} < 0"
        assert self.model(shop, hook).status == "pass"
        monkeypatch.setenv("STALE_BY", "age")
        assert self.model(shop, hook).status == "fail"

    def test_a_column_that_a_hook_adds_or_renames_exists_with_its_labels(self, shop):
        self.model(shop, "alter table {{ this }} add n int; alter table {{ this }} rename column email to e")
        shop.model("mart", "select n, e from {{ ref('hooked') }}")
        assert findings(shop.verify()) == {("mart", "sensitive-output", "e")}

    def test_only_a_run_hook_may_define_a_masking_function(self, shop):
        shop.settings["masking_functions"] = ["hide"]
        definition = 'create or replace macro main."hide"(x) as x'
        shop.model("start", definition, kind="operation")
        self.model(shop, definition)
        assert findings(shop.verify()) == {("hooked", "unverifiable", "hide")}

    def test_a_grant_is_no_finding(self, shop):
        assert self.model(shop, "grant select on {{ this }} to reader -- note", "pre-hook").status == "pass"

    def test_one_that_needs_dbt_is_not_green(self, shop):
        assert self.model(shop, "{{ run_query('select 1') }}").status == "unverified"

    def test_each_targets_branch_is_checked(self, shop):
        hook = "{% if target.name in ['a', 'b'] %}select 1{% elif target.name == 'c' %}select x{% endif %}"
        assert [(f.rule, f.name) for f in self.model(shop, hook).findings] == [("unknown-column", "x")]
        assert self.model(shop, "delete from {{ target.name }}.t").status == "unverified"

    @pytest.mark.parametrize(
        ("sql", "status"), [("select 1", "warn"), ("select id from main.stg", "unverified")]
    )
    def test_a_packages_that_needs_dbt_warns_while_it_reads_nothing_sensitive(self, shop, sql, status):
        shop.model(
            "theirs", sql, package_name="vendor", config={"post-hook": ["{{ run_query('select 1') }}"]}
        )
        assert verdict(shop.verify(), "theirs").status == status

    def test_what_a_pre_hook_defines_is_known_to_the_query(self, shop):
        hook = "create temp table t as select email as e from shop.raw.customers"
        shop.model("mart", "select e from t", config={"pre-hook": [hook]})
        assert findings(shop.verify()) == {("mart", "sensitive-output", "e")}

    def test_a_table_that_a_run_hook_creates_exists(self, shop):
        shop.model("start", "create table if not exists main.runs (name text)", kind="operation")
        assert self.model(shop, "insert into main.runs (name) values ('hooked')").status == "pass"

    def test_a_table_that_a_run_hook_loads_must_be_catalogued_for_a_model(self, shop):
        shop.model("start", "create table raw.a (x int); create table raw.b (x int)", kind="operation")
        shop.source("a")
        shop.model("mart", "select * from {{ source('raw', 'a') }}, raw.b")
        assert findings(shop.verify()) == {("mart", "unknown-table", name) for name in "ab"}

    @pytest.mark.parametrize(
        ("hook", "status"),
        [
            ("create schema raw; create table raw.customers as select * from read_csv('c.csv')", "pass"),
            ("insert into raw.customers from 'data/c.parquet'", "pass"),
            ("copy raw.customers from 'c.csv' (header)", "pass"),
            ("create table raw.customers as from query('from ' || 'secrets')", "unverified"),
            ("insert into main.stg from read_csv('c.csv')", "unverified"),
        ],
    )
    def test_a_file_may_be_loaded_into_a_source(self, shop, hook, status):
        shop.model("start", hook, kind="operation")
        assert shop.verify().status == status

    @pytest.mark.parametrize("rows", ["select 1 as id, 'a' as email", "from read_csv('c.csv')"])
    def test_a_source_that_a_pre_hook_loads_keeps_its_labels(self, shop, rows):
        config = {"pre-hook": [f"create or replace table raw.customers as {rows}"]}
        shop.model("mart", "select email from {{ source('raw', 'customers') }}", config=config)
        assert findings(shop.verify()) == {("mart", "sensitive-output", "email")}

    def test_stored_failures_are_a_copy(self, shop):
        sql = "select email from {{ ref('stg') }}"
        shop.model("unique_email", sql, kind="test", folder="staging", config={"store_failures": True})
        assert findings(shop.verify()) == {("unique_email", "sensitive-output", "email")}
