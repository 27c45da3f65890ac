"""Labels across the graph."""

import pytest

from tests.catalog_files import column
from tests.manifests import findings, verdict

LEAK = "sensitive-output"


def test_a_leak_three_models_and_two_renames_deep_is_found_alone(shop):
    shop.model("middle", "select id, lower(email) as contact from {{ ref('stg') }}", folder="staging")
    shop.model("mart", "select id,\n  contact as reach\nfrom {{ ref('middle') }}")
    [model] = shop.verify("mart").models
    [finding] = model.findings
    assert (model.status, finding.rule, finding.name, finding.line) == ("fail", LEAK, "reach", 2)
    assert [str(column_path) for column_path in finding.paths] == [
        "shop.raw.customers.email -> stg.email -> middle.contact -> mart.reach"
    ]


def test_struct_fields_are_followed_one_by_one(shop):
    shop.model("packed", "select {'a': address, 't': tier} as s from {{ ref('stg') }}", folder="staging")
    shop.model("mart", "select s.a.city as city, s.t as t, s.a.street as street, s from {{ ref('packed') }}")
    found, street = verdict(shop.verify(), "mart").findings, ["shop.raw.customers.address.street"]
    assert {f.name: f.origins for f in found} == {"street": street, "s": street}


def test_masking_ends_a_label_for_all_downstream(shop):
    shop.settings["masking_functions"] = ["mask_email"]
    shop.model(
        "masked", "select MASK_EMAIL(email) as m, md5(email) as h from {{ ref('stg') }}", folder="staging"
    )
    shop.model("mart", "select m, h from {{ ref('masked') }}")
    assert findings(shop.verify()) == {("mart", LEAK, "h")}


def test_a_models_own_label_counts_against_it_and_its_readers(shop):
    shop.model("scores", "select tier * 2 as risk from {{ ref('stg') }}")
    shop.catalog.table("shop.main.scores", "risk #pii")
    shop.model("mart", "select risk from {{ ref('scores') }}")
    report = shop.verify()
    assert findings(report) == {("scores", LEAK, "risk"), ("mart", LEAK, "risk")}
    assert verdict(report, "mart").findings[0].origins == ["shop.main.scores.risk"]


def test_a_label_on_what_flowed_in_is_no_second_origin(shop):
    shop.catalog.table("shop.main.stg", "email #pii")
    shop.model("mart", "select email from {{ ref('stg') }}")
    assert verdict(shop.verify(), "mart").findings[0].origins == ["shop.raw.customers.email"]


@pytest.mark.parametrize(
    "declared",
    [
        {"tags": ["pii"]},
        {"config": {"tags": "PII"}},
        {"meta": {"contains_pii": True}},
        {"meta": {"level": "pii"}},
        {"meta": {"governance": {"pii": True}}},
        {"meta": {"datahub": {"tags": ["gold", "pii"]}}},
        {"name": "[Nick]", "tags": ["pii"]},
    ],
)
def test_labels_in_dbts_yaml_count(shop, declared):
    columns = {"Nick": {"name": "Nick", **declared}, "id": {"name": "id", "meta": {"pii": False}}}
    shop.source("users", "id, nick", entry={"columns": columns})
    shop.model("mart", "select * from {{ source('raw', 'users') }}")
    assert findings(shop.verify()) == {("mart", LEAK, "nick")}


@pytest.mark.parametrize("found_by", ["unique id", "state"])
def test_a_development_schema_keeps_productions_labels(shop, found_by):
    state = {"defer_relation": {"database": "shop", "schema": "prod", "alias": "scores"}}
    id_ = shop.model(
        "scores",
        "select tier as risk from {{ ref('stg') }}",
        folder="staging",
        **(state if found_by == "state" else {}),
    )
    shop.catalog.table("shop.prod.scores", "risk #pii", unique_id=id_ if found_by == "unique id" else None)
    shop.model("mart", "select risk from {{ ref('scores') }}")
    assert findings(shop.verify()) == {("mart", LEAK, "risk")}


@pytest.mark.parametrize(
    ("entry", "found"),
    [
        ({"schema": "dev_raw", "unrendered_schema": "{{ target.name }}_raw"}, (LEAK, "phone")),
        ({"schema": "other", "unrendered_schema": "other"}, ("unknown-table", "users")),
        ({"schema": "dev_raw", "unrendered_schema": "{{ x }}", "identifier": "staff"}, (LEAK, "phone")),
        ({"schema": "copied", "unrendered_schema": "{{ target.name }}"}, (LEAK, "phone")),
    ],
)
def test_a_source_that_follows_the_target_keeps_productions_labels(shop, entry, found):
    shop.source("users", "id, phone #pii", entry=entry, unique_id="source.shop.raw.users")
    shop.catalog.table("shop.copied.users", "id, phone")
    shop.model("mart", "select id, phone from {{ source('raw', 'users') }}")
    assert findings(shop.verify()) == {("mart", *found)}


def test_a_source_in_a_file_has_the_catalogs_columns(shop):
    shop.source("users", "id, phone #pii", entry={"relation_name": "read_csv('users.csv')"})
    sql = "select id, phone, fax from {{ source('raw', 'users') }}"
    shop.model("mart", sql, compiled_code="select id, phone, fax from read_csv('users.csv')")
    assert findings(shop.verify()) == {("mart", LEAK, "phone"), ("mart", "unknown-column", "fax")}


def test_a_python_model_reads_the_tables_that_it_spells_out(shop):
    shop.model("python", 'session.sql("from shop.raw.customers")', language="python")
    assert verdict(shop.verify(), "python").status == "unverified"


@pytest.mark.parametrize("labelled_in", ["DataHub", "YAML"])
def test_a_column_with_a_dot_in_its_name_keeps_its_label(shop, labelled_in):
    declared = {"user.mail": {"name": "user.mail", "tags": ["pii"]}} if labelled_in == "YAML" else {}
    sql = """select tier as "user.mail", id as "user.id" from {{ ref('stg') }}"""
    shop.model("flat", sql, folder="staging", columns=declared)
    shop.catalog.table("shop.main.flat", "user.id, user.mail" + (" #pii" * (not declared)))
    shop.model("mart", """select "user.mail" as mail, "user.id" from {{ ref('flat') }}""")
    assert findings(shop.verify()) == {("mart", LEAK, "mail")}


@pytest.mark.parametrize("catalogued", [False, True])
def test_a_hard_coded_name_does_not_wash_labels_off(shop, catalogued):
    shop.model("a_mart", "select contact from main.z_renamed")
    shop.model("z_renamed", "select email as contact from {{ ref('stg') }}", folder="staging")
    if catalogued:
        shop.catalog.table("shop.main.z_renamed", "contact")
    assert findings(shop.verify("a_mart")) == {("a_mart", LEAK, "contact")}


def test_a_source_over_a_model_does_not_wash_labels_off(shop):
    shop.catalog.table("shop.main.stg", "id, email #pii, tier")
    shop.catalog.table("shop.main.renamed", "contact")
    shop.model("renamed", "select email as contact from {{ ref('stg') }}", folder="staging")
    shop.source("again", entry={"schema": "main", "identifier": "renamed"})
    shop.model("mart", "select contact from {{ source('raw', 'again') }}")
    assert findings(shop.verify("mart")) == {("mart", LEAK, "contact")}


def test_an_ephemeral_model_only_passes_labels_on(shop):
    shop.model("inner", "select id, email from {{ ref('stg') }}", config={"materialized": "ephemeral"})
    shop.model("clean", "select id from {{ ref('inner') }}")
    shop.model("leaky", "select email from {{ ref('inner') }}")
    assert findings(shop.verify()) == {("leaky", LEAK, "email")}


def test_labels_go_round_through_this(shop):
    sql = """select email as a, '' as b, '' as c, id from {{ ref('stg') }}
             union all select '', a, b, id from {{ this }} where missing > 0"""
    shop.model("mart", sql)
    assert findings(shop.verify()) == {
        *(("mart", LEAK, name) for name in "abc"),
        ("mart", "unknown-column", "missing"),
    }


def test_a_seed_has_the_columns_of_its_header(shop):
    columns = {"phone": {"name": "phone", "tags": ["pii"]}}
    shop.model("staff", "\ufeffid;phone\r\n1;2\r\n", kind="seed", config={"delimiter": ";"}, columns=columns)
    shop.model("mart", "select id, phone, desk from {{ ref('staff') }}")
    assert findings(shop.verify()) == {
        ("staff", LEAK, "phone"),
        ("mart", LEAK, "phone"),
        ("mart", "unknown-column", "desk"),
    }


def test_a_seeds_empty_and_repeated_names_are_those_that_dbt_gives(shop):
    shop.model("exported", ",id,id,\n0,1,2,3\n", kind="seed")
    shop.model("mart", "select * from {{ ref('exported') }}")
    assert verdict(shop.verify(), "mart").columns == ("a", "id", "id_2", "d")


def test_a_snapshots_own_columns_exist_and_its_id_is_a_hash_of_its_key(shop):
    config = {"unique_key": "email", "snapshot_meta_column_names": {"dbt_valid_to": "ended"}}
    shop.model("history", "select id, email from {{ ref('stg') }}", kind="snapshot", config=config)
    shop.model("mart", "select dbt_valid_from, ended, dbt_scd_id from {{ ref('history') }}")
    assert findings(shop.verify()) == {("history", LEAK, "email"), ("mart", LEAK, "dbt_scd_id")}


def test_a_snapshots_times_are_its_updated_at(shop):
    sql, config = "select id, email from {{ ref('stg') }}", {"unique_key": "id", "updated_at": "email"}
    shop.model("history", sql, kind="snapshot", config=config)
    shop.model("mart", "select id, dbt_valid_from from {{ ref('history') }}")
    assert findings(shop.verify("mart")) == {("mart", LEAK, "dbt_valid_from")}


def test_a_chain_of_two_thousand_models_is_ordinary(shop):
    parent = "stg"
    for number in range(2000):
        shop.model(f"m{number}", f"select email from {{{{ ref('{parent}') }}}}", folder="staging")
        parent = f"m{number}"
    shop.model("mart", f"select email from {{{{ ref('{parent}') }}}}")
    [finding] = shop.verify("mart").models[0].findings
    assert len(finding.paths.first(1)[0].hops) == 2002


class TestClassifications:
    @pytest.mark.parametrize(
        ("tag", "sensitive"),
        [
            ("PII_Data", True),
            ("dbt:pii", True),
            ("containsPII", True),
            ("Personally-Identifiable-Information", True),
            ("gov.tags.pii:true", True),
            ("non-PII", False),
            ("gov.tags.pii:false", False),
            ("gov.pii.cost_center:retail", False),
            ("copiing", False),
        ],
    )
    def test_the_default_is_whatever_is_named_like_pii(self, shop, tag, sensitive):
        shop.source("t", f"x #{tag}")
        shop.model("mart", "select x from {{ source('raw', 't') }}")
        assert shop.verify().blocked == sensitive

    @pytest.mark.parametrize(
        ("name", "value", "sensitive"),
        [
            ("snowflake.gov.tags.pii", "email", True),
            ("io.example.piiType", "Phone number of a person", True),
            ("pii_type", "none", False),
            ("pii", "N/A", False),
            ("pii", "non-PII", False),
            ("pii_reviewer", "kim", False),
            ("snowflake.gov.pii.certified", "true", False),
        ],
    )
    def test_a_property_may_be_named_like_pii(self, shop, name, value, sensitive):
        shop.source("t", [column("x", properties={name: value})])
        shop.model("mart", "select x from {{ source('raw', 't') }}")
        assert shop.verify().blocked == sensitive

    def test_a_term_that_denies_it_is_not_pii_in_a_folder_of_that_name(self, shop):
        shop.catalog.term("Non-PII", node="PII")
        shop.catalog.term("Phone", node="PII")
        shop.source("t", "x @Non-PII, y @Phone")
        shop.model("mart", "select x, y from {{ source('raw', 't') }}")
        assert findings(shop.verify()) == {("mart", LEAK, "y")}

    def test_each_kind_of_label_matches(self, shop):
        shop.settings["classifications"] = {
            "secret": {
                "tags": ["top*"],
                "terms": ["Money"],
                "nodes": ["Health"],
                "properties": {"level": "High"},
            }
        }
        shop.catalog.term("money", "Money")
        shop.catalog.term("pay", is_a=["money"])
        shop.catalog.node("health", "Health")
        shop.catalog.term("pulse", node="health")
        levels = [column("d", properties={"level": "high"}), column("e", properties={"level": "low"})]
        shop.source("t", ["a #topsecret", "b @pay", "c @pulse", *levels, "f #pii"])
        shop.model("mart", "select * from {{ source('raw', 't') }}")
        found = {finding.name: finding.classification for finding in verdict(shop.verify(), "mart").findings}
        assert found == {"a": "secret", "b": "secret", "c": "secret", "d": "secret", "f": "pii"}

    def test_one_that_lists_a_pii_label_takes_it_from_the_default(self, shop):
        shop.settings |= {"classifications": {"personal": {"tags": ["pii"]}}, "allow": []}
        shop.source("t", "a #pii, b #PII_Data")
        shop.model("mart", "select * from {{ source('raw', 't') }}")
        found = [(each.name, each.classification) for each in verdict(shop.verify(), "mart").findings]
        assert sorted(found) == [("a", "personal"), ("b", "pii")]

    def test_each_has_its_own_severity_and_masks(self, shop):
        shop.settings["classifications"] = {"cost": {"severity": "warn", "masking_functions": ["sha256"]}}
        shop.source("t", "price #cost, email #pii")
        shop.model("mart", "select price, sha256(price) p, sha256(email) e from {{ source('raw', 't') }}")
        found = verdict(shop.verify(), "mart").findings
        assert [(finding.name, finding.severity) for finding in found] == [("e", "error"), ("price", "warn")]

    @pytest.mark.parametrize(
        ("sql", "used"),
        [
            ("select id from {{ ref('stg') }} where email like 'a%'", True),
            ("select a.id from {{ ref('stg') }} a join {{ ref('stg') }} b using (email)", True),
            ("select count(email) as n from {{ ref('stg') }}", False),
        ],
    )
    def test_a_strict_one_counts_filters_and_joins(self, shop, sql, used):
        shop.model("mart", sql)
        assert shop.verify().status == "pass"
        shop.settings["classifications"] = {"pii": {"strict": True}}
        assert findings(shop.verify()) == ({("mart", LEAK, "email")} if used else set())

    def test_a_slip_in_one_of_its_labels_is_reported(self, shop):
        shop.catalog.term("Email Address")
        shop.catalog.term("Phone")
        listed = {"tags": ["pii", "Phone"], "terms": ["PII", "Emial Address", "Passport"]}
        shop.settings["classifications"] = {"pii": listed}
        hints = [notice.partition("mean ")[2] for notice in shop.verify().notices]
        assert hints == ["the term `Phone`?", "the term `Email Address`?"]

    def test_one_that_matches_nothing_is_an_error(self, shop, capsys):
        shop.settings["classifications"] = {"pii": {"tags": ["piii"]}}
        assert shop.command("verify") == 1
        assert "`pii` matches no tag" in (error := capsys.readouterr().err)
        assert "Near names: pii" in error


def test_an_allowed_column_without_its_label_is_a_warning(shop):
    shop.catalog.table("shop.main.stg", "id, email, address.street #pii")
    report = shop.verify()
    assert (report.status, findings(report)) == ("warn", {("stg", "unlabelled-output", "email")})
