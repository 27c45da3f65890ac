"""What a table holds, without a connection: labels on tables, on a model's own columns and upstream."""

import json

import pytest

from tests.manifests import findings, verdict

LEAK, STALE, SUSPECTED = "sensitive-output", "stale-label", "suspected-pii"
STG, PEOPLE = "{{ ref('stg') }}", "{{ source('raw', 'people') }}"
TAGGED = {"phone": {"name": "phone", "tags": ["pii"]}}


def docs_generate(shop, table, columns):
    listed = {name: {"name": name, "index": index} for index, name in enumerate(columns.split(", "), 1)}
    entry = {"metadata": {"database": "shop", "schema": "raw", "name": table}, "columns": listed}
    (shop.write() / "target/catalog.json").write_text(json.dumps({"sources": {table: entry}}))


class TestATablesLabel:
    def test_it_covers_the_columns_whose_names_are_personal(self, shop):
        shop.source("people", "id, email, plan", tags=["pii"])
        shop.model("mart", f"select email from {PEOPLE}")
        assert findings(shop.verify()) == {("mart", LEAK, "email")}

    def test_reading_other_columns_warns_once_for_the_table(self, shop):
        shop.source("people", "id, email, plan", tags=["pii"])
        shop.model("mart", f"select id, plan from {PEOPLE}")
        shop.model("next", "select * from {{ ref('mart') }}")
        assert findings(shop.verify()) == {("mart", SUSPECTED, "shop.raw.people")}

    def test_a_labelled_column_explains_it(self, shop):
        shop.source("people", "id, email #pii, plan", tags=["pii"])
        shop.model("mart", f"select id, plan from {PEOPLE}")
        assert shop.verify().status == "pass"


class TestAModelsOwnLabel:
    @pytest.mark.parametrize("value", ["null", "'***'", "mask_it(email)", "upper(hidden)"])
    def test_it_is_stale_on_a_constant_or_masked_column(self, shop, value):
        shop.settings["masking_functions"] = ["mask_it"]
        shop.model("above", f"select *, mask_it(email) as hidden from {STG}", folder="staging")
        shop.model("masked", f"select {value} as email from {{{{ ref('above') }}}}")
        shop.catalog.table("shop.main.masked", "email #pii")
        shop.model("mart", "select * from {{ ref('masked') }}")
        report = shop.verify()
        assert (report.status, findings(report)) == ("warn", {("masked", STALE, "email")})

    def test_it_may_describe_an_incremental_models_old_rows(self, shop):
        shop.model("masked", f"select '***' as email from {STG}", config={"materialized": "incremental"})
        shop.catalog.table("shop.main.masked", "email #pii")
        shop.model("mart", "select * from {{ ref('masked') }}")
        [finding] = verdict(shop.verify(), "mart").findings
        assert "dbt build --full-refresh --select masked" in finding.message

    @pytest.mark.parametrize(
        "sql", ["select * from (values ('a'), ('b')) as t(phone)", "select phone from read_csv('people.csv')"]
    )
    def test_it_counts_on_data_that_comes_from_no_table(self, shop, sql):
        shop.model("listed", sql, folder="staging", columns=TAGGED)
        shop.model("mart", "select phone from {{ ref('listed') }}")
        assert ("mart", LEAK, "phone") in findings(shop.verify())


class TestAColumnThatTheCatalogLacks:
    def test_its_label_in_yaml_follows_a_star(self, shop):
        shop.source("people", "id", entry={"columns": TAGGED})
        shop.model("mart", f"select * from {PEOPLE}")
        assert findings(shop.verify()) == {("mart", LEAK, "phone")}

    def test_its_label_survives_allowing_its_name(self, shop):
        shop.settings["allow"].append({"rule": "unknown-column", "models": ["mart"]})
        shop.source("people", "id", entry={"columns": TAGGED})
        shop.model("mart", f"select phone as contact from {PEOPLE}")
        assert findings(shop.verify()) == {("mart", LEAK, "contact")}

    @pytest.mark.parametrize(("name", "leaks"), [("phone", True), ("plan", False)])
    def test_dbts_own_catalog_shows_it(self, shop, name, leaks):
        shop.source("people", "id")
        shop.model("mart", f"select * from {PEOPLE}")
        docs_generate(shop, "people", f"id, {name}")
        expected = {("mart", "uncatalogued-column", name), *[("mart", LEAK, name)] * leaks}
        assert findings(shop.verify()) == expected

    def test_dbts_own_catalog_gives_the_order_of_a_union(self, shop):
        shop.source("people", "a, b #pii")
        shop.source("others", "a, b")
        sql = f"select a from (select * from raw.others union all select * from {PEOPLE})"
        shop.model("mart", sql)
        assert shop.verify().status == "pass"
        docs_generate(shop, "people", "b, a")
        assert findings(shop.verify()) == {("mart", LEAK, "a")}


class TestSuspected:
    def test_an_origin_is_reported_once_where_it_leaves_what_is_allowed(self, shop):
        shop.source("people", "id, phone, email_sent_count")
        shop.model("stg_people", f"select * from {PEOPLE}", folder="staging")
        shop.model("first", "select phone as contact, email_sent_count from {{ ref('stg_people') }}")
        shop.model("second", "select * from {{ ref('first') }}")
        assert findings(shop.verify()) == {("first", SUSPECTED, "contact")}
        shop.settings["rules"] = {SUSPECTED: "error"}
        assert {name for name, *_ in findings(shop.verify())} == {"first", "second"}

    def test_declassifying_the_source_column_ends_it_but_not_a_label(self, shop):
        shop.settings["declassify"] = [{"classification": "pii", "sources": ["raw.people"], "columns": ["*"]}]
        shop.source("people", "phone, email #pii")
        shop.model("mart", f"select * from {PEOPLE}")
        assert findings(shop.verify()) == {("mart", LEAK, "email")}


class TestDeclassify:
    @pytest.fixture
    def shop(self, shop):
        shop.settings["declassify"] = [
            {"classification": "pii", "models": ["domains"], "columns": ["domain"]}
        ]
        shop.model("mart", "select domain from {{ ref('domains') }}")
        return shop

    @pytest.mark.parametrize(
        "value",
        [
            "email[1]",
            "string_split(email, '@')[2]",
            "lower(split_part(email, '@', 2))",
            "case when email like '%.gov' then 'state' else tier end",
        ],
    )
    def test_it_ends_the_label_for_the_model_and_its_readers(self, shop, value):
        shop.model("domains", f"select {value} as domain from {STG}")
        report = shop.verify()
        assert (report.status, report.notices) == ("pass", ())

    @pytest.mark.parametrize(
        "sql",
        [
            f"select email as domain from {STG}",
            f"select cast(email as text) as domain from {STG}",
            f"select lower(trim(email)) as domain from {STG}",
            f"select trim(both ' ' from if(tier = 'a', email, '')) as domain from {STG}",
            f"select string_agg(distinct email, ',' order by email) as domain from {STG}",
            f"select json_object('e', strip_accents(email)) as domain from {STG}",
            f"select list(email)[1] as domain from {STG} group by id",
            f"select [email][1] as domain from {STG}",
            f"select concat(tier, nullif(email, '')) as domain from {STG}",
            f"select coalesce(split_part(email, '@', 2), email) as domain from {STG}",
            f"select case when email like '%gmail%' then 'gmail' else email end as domain from {STG}",
            f"with c as (select tier || email as e from {STG}) select max(e) over () as domain from c",
            f"select left(email, 1) as domain from {STG} union all select email from {STG}",
        ],
    )
    def test_it_never_clears_a_plain_copy(self, shop, sql):
        shop.model("domains", sql)
        report = shop.verify()
        assert findings(report) == {("domains", LEAK, "domain"), ("mart", LEAK, "domain")}
        assert "plain copy" in verdict(report, "domains").findings[0].message

    def test_it_expires(self, shop):
        shop.settings["declassify"][0] |= {"expires": "2020-01-01", "owner": "privacy"}
        shop.model("domains", f"select split_part(email, '@', 2) as domain from {STG}")
        report = shop.verify()
        assert report.blocked
        assert "declassify[0] expired on 2020-01-01 (owner: privacy)." in report.notices


@pytest.mark.parametrize(
    ("entry", "passes"),
    [
        ({"paths": ["models/staging"]}, False),
        ({"paths": ["models/staging"], "schemas": ["vault"]}, False),
        ({"schemas": ["public"]}, False),
        ({"paths": ["models/staging"], "schemas": ["public"]}, True),
        ({"models": ["moved"]}, True),
    ],
)
def test_a_model_that_moves_itself_leaves_its_folders_permission(shop, entry, passes):
    shop.settings["allow"] = [{"classification": "pii", **entry}]
    shop.model("moved", f"select email from {STG}", folder="staging", config={"schema": "public"})
    assert shop.verify("moved").blocked != passes


def test_a_function_passes_its_labels_to_its_callers(shop):
    function = shop.model("email_of", f"select max(email) from {STG} where id = wanted", kind="function")
    shop.model("mart", "select shop.main.email_of(1) as contact", depends_on={"nodes": [function]})
    assert findings(shop.verify()) == {("mart", LEAK, "contact")}


def test_another_projects_model_is_read_like_a_source(shop):
    shop.model("people", "", package_name="core", original_file_path="", compiled_code=None)
    shop.catalog.table("shop.main.people", "id, email #pii")
    shop.model("ids", "select id from {{ ref('people') }}")
    shop.model("mart", "select email from {{ ref('people') }}")
    assert findings(shop.verify()) == {("mart", LEAK, "email")}


def test_a_sources_own_tag_in_yaml_is_a_label_on_the_table(shop):
    shop.source("people", "id, email", entry={"tags": ["pii"]})
    shop.model("mart", f"select email from {PEOPLE}")
    assert findings(shop.verify()) == {("mart", LEAK, "email")}


def test_a_model_that_cannot_be_analysed_reads_the_columns_that_the_catalog_lacks(shop):
    source = shop.source("people", "id")
    shop.model("python", "def model(dbt, session): ...", language="python", depends_on={"nodes": [source]})
    assert verdict(shop.verify(), "python").status == "warn"
    docs_generate(shop, "people", "id, phone")
    assert verdict(shop.verify(), "python").status == "unverified"


def test_a_tag_that_names_a_subject_area_is_no_label_on_a_table(shop):
    shop.source("people", "id, opened", tags=["email"], entry={"tags": ["email"]})
    shop.model("mart", f"select * from {PEOPLE}")
    assert shop.verify().status == "pass"


def test_a_declassify_entry_that_does_nothing_is_reported(shop):
    shop.settings["declassify"] = [
        {"classification": "pii", "models": ["stg"], "columns": ["email"]},
        {"classification": "pii", "sources": ["raw.nothing"], "columns": ["phone"]},
    ]
    assert sorted(shop.verify().notices) == [
        "declassify[0] does not clear `stg.email`, which can hold a labelled value whole.",
        "declassify[1] matches nothing, and can be removed.",
    ]


def test_a_seed_is_declassified_by_the_name_of_its_source(shop):
    shop.model("leads", "phone\n1\n", kind="seed")
    shop.source("sites", entry={"schema": "main", "identifier": "leads"})
    shop.catalog.table("shop.main.leads", "phone")
    shop.model("mart", "select phone from {{ source('raw', 'sites') }}")
    assert findings(shop.verify()) == {("mart", SUSPECTED, "phone")}
    shop.settings["declassify"] = [{"classification": "pii", "sources": ["raw.sites"], "columns": ["phone"]}]
    assert shop.verify().status == "pass"


def test_a_label_assumed_through_an_uncompiled_ancestor_says_so(shop):
    shop.model("middle", f"select id from {STG}", compiled_code=None)
    shop.catalog.table("shop.main.middle", "id")
    shop.model("mart", "select id from {{ ref('middle') }}")
    report = shop.verify("mart")
    assert "assumed, because `middle` could not be analysed" in report.models[0].findings[0].message
    assert "Run `dbt compile` without a selection." in report.notices[0]
