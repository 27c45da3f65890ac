"""Labels that a source inherits through DataHub's column lineage."""

import pytest

from dbt_grounded.catalog.catalog import open_catalog
from dbt_grounded.catalog.model import ColumnRef
from dbt_grounded.catalog.source import CatalogSource
from dbt_grounded.errors import CatalogError
from dbt_grounded.lineage.classify import Classifier
from dbt_grounded.lineage.upstream import Upstream
from dbt_grounded.project.settings import Settings
from dbt_grounded.sql.facts import Context
from tests.catalog.helpers import CUSTOMERS, connect, relation
from tests.catalog_files import field_urn

EMAIL = "shop.raw.customers.email"


def inherited(catalog, table="shop.raw.people"):
    classifier = Classifier(Settings(masking_functions=("mask",)))
    upstream = Upstream(
        catalog, classifier, Context("duckdb", masking_functions=classifier.masking_functions)
    )
    return upstream.inherited(catalog.dataset(relation(table)))


def paths(catalog):
    return sorted(".".join(each.path) for each in inherited(catalog))


def edge(files, urn):
    return files.entities[urn]["upstreamLineage"]["fineGrainedLineages"][0]


def view(sql):
    return {"viewLogic": sql, "viewLanguage": "SQL", "materialized": False}


@pytest.fixture
def people(files):
    files.table("shop.raw.customers", "id, email #pii")
    return files.table("shop.raw.people", "id, x", lineage={"x": [EMAIL]})


def test_labels_cross_platforms_siblings_and_cycles(opened, files):
    crm = files.table("crm.public.users", "id, mail #pii", platform="postgres")
    files.table("shop.raw.customers", "id, email")
    twin = files.twin("shop.raw.customers", "id, email", lineage={"email": ["shop.raw.people.x"]})
    edge(files, twin)["upstreams"].append(field_urn(crm, "mail"))
    files.table("shop.raw.people", "id, x", lineage={"x": [EMAIL], "id": ["shop.raw.customers.id"]})
    [found] = inherited(opened(files))
    assert (found.path, found.classification, found.labels[0].name) == (("x",), "pii", "pii")
    assert found.origin == ColumnRef(relation("crm.public.users"), ("mail",))
    assert found.via == (ColumnRef(CUSTOMERS, ("email",)),)


@pytest.mark.parametrize("place", ["view", "query"])
@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select id, lower(email) as x from raw.customers", ["x"]),
        ("select id, count(email) as x from customers group by 1", []),
        ("create view people (id, x) as select id, mask(email) from shop.raw.customers", []),
        ("create view people (x, id) as select email, id from shop.raw.customers", ["x"]),
        ("insert into shop.raw.people select id, mask(email) from shop.raw.customers", []),
        ("insert into shop.raw.people select id, email from shop.raw.customers", ["x"]),
        ("select id, count(email) as x from {{ ref('customers') }}", ["x"]),
        ("select id, email as x from somewhere_else", ["x"]),
        ("select id from customers", ["x"]),
    ],
)
def test_sql_decides_where_it_can_be_analysed(tmp_path, files, people, place, sql, expected):
    if place == "view":
        files.add(people, viewProperties=view(sql))
    else:
        edge(files, people)["query"] = files.add(
            "urn:li:query:1", queryProperties={"statement": {"value": sql}}
        )
    assert paths(connect(file=files.write(tmp_path / "catalog.json"))) == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ('COPY: "customers"."email" AS "x"', ["x"]),
        ('SQL: LOWER("c"."email") AS "x"', ["x"]),
        ('SQL: COUNT("c"."email") AS "x"', []),
        ('SQL: COUNT("cte"."renamed") AS "x"', []),
        ('SQL: MASK("c"."email") || "d"."renamed" AS "x"', ["x"]),
        ("mask(email)", []),
        ('SQL: CAST(NULL AS TEXT) AS "x"', ["x"]),  # The first branch of a union.
        ("IDENTITY", ["x"]),
        ("copied nightly (by Kim)", ["x"]),
    ],
)
def test_an_edges_expression(tmp_path, files, people, expression, expected):
    edge(files, people)["transformOperation"] = expression
    assert paths(connect(file=files.write(tmp_path / "catalog.json"))) == expected


def test_a_view_needs_no_column_lineage(opened, files):
    files.table("shop.raw.customers", "id, email #pii")
    files.add(files.table("shop.raw.people", "id, email"), viewProperties=view("select * from customers"))
    assert paths(opened(files)) == ["email"]


def test_a_struct_keeps_its_labels_on_its_fields(opened, files):
    files.table("shop.raw.customers", "home.city, home.street #pii")
    home = ["shop.raw.customers.home"]
    files.table("shop.raw.people", "a.city, a.street, text", lineage={"a": home, "text": home})
    assert paths(opened(files)) == ["a.street", "text"]


def test_a_deleted_or_absent_upstream_gives_nothing(opened, files):
    files.table("shop.raw.customers", "id, email #pii", removed=True)
    files.table("shop.raw.people", "id, x", lineage={"x": [EMAIL, "shop.raw.gone.email"]})
    assert paths(opened(files)) == []


@pytest.mark.parametrize("denied", [False, True])
def test_a_snapshot_gives_the_servers_answer(datahub, tmp_path, files, people, denied):
    edge(files, people)["query"] = files.add(
        "urn:li:query:1",
        queryProperties={"statement": {"value": "select id, mask(email) as x from customers"}},
    )
    datahub.load(files)
    datahub.unreadable = {files.urn("shop.raw.customers")} if denied else set()
    served = connect()
    served.fetch_upstream([served.dataset(relation("shop.raw.people"))])
    (saved := tmp_path / "snapshot.json").write_bytes(served.snapshot())
    for catalog in (served, open_catalog(CatalogSource(platform="duckdb", file=saved))):
        if denied:
            with pytest.raises(CatalogError, match="cannot be read"):
                paths(catalog)
        else:
            assert paths(catalog) == []


def test_lineage_that_a_job_records(opened, files):
    crm = files.table("crm.public.users", "id, mail #pii", platform="postgres")
    people, other = files.table("shop.raw.people", "id, x"), files.table("shop.raw.other", "id")
    edges = [
        {
            "upstreams": [field_urn(crm, "mail")],
            "downstreams": [field_urn(urn, name)],
            "upstreamType": "FIELD_SET",
            "downstreamType": "FIELD",
        }
        for urn, name in ((people, "x"), (other, "id"))
    ]
    job = {"inputDatasets": [crm], "outputDatasets": [people, other], "fineGrainedLineages": edges}
    files.add("urn:li:dataJob:(urn:li:dataFlow:(fivetran,crm,PROD),crm)", dataJobInputOutput=job)
    assert paths(opened(files)) == ["x"]
