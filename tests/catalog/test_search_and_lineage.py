import pytest

from dbt_grounded.catalog.model import ColumnRef
from tests.catalog.helpers import CUSTOMERS, connect, relation
from tests.catalog_files import column
from tests.standin import graphql


@pytest.fixture
def shop(files):
    files.table("shop.raw.customers", ["id", column("email", description="Where a Refund notice goes")])
    files.table("shop.raw.refunds", "id, refund_total")
    files.table("shop.raw.old_refunds", "id", removed=True, upstreams=["shop.raw.customers"])
    lineage = {"contact": ["shop.raw.customers.email"]}
    files.table("shop.marts.people", "contact", lineage=lineage, owners=["care"], tags=["tier1"])
    files.table("shop.marts.counts", "n", upstreams=["shop.raw.customers", "shop.marts.counts"])
    files.dashboard("Weekly", ["shop.marts.people"], owners=["sales"], terms=["Critical"])
    return files


def test_search_gives_names_before_descriptions(opened, shop):
    matches = opened(shop).search("REFUND").matches
    assert [(match.dataset.relation.name, match.column, match.where) for match in matches] == [
        ("refunds", "", "name"),
        ("refunds", "refund_total", "name"),
        ("customers", "email", "description"),
    ]


def test_search_says_how_many_datasets_it_could_not_read(datahub, shop):
    datahub.load(shop).unreadable.add(shop.urn("shop.raw.refunds"))
    result = connect().search("refund_total")
    assert (result.matches, result.datasets, result.skipped) == ((), 3, 1)


def test_downstream_has_owners_labels_and_the_traced_columns(opened, shop):
    catalog = opened(shop)
    impact = catalog.downstream(catalog.dataset(CUSTOMERS), [("email",), ("id",)])
    assert impact.gaps == ()
    assert [
        (asset.name, asset.hops, asset.owners, [label.name for label in asset.labels], asset.columns)
        for asset in impact.assets
    ] == [
        ("shop.marts.counts", 1, (), [], ()),
        ("shop.marts.people", 1, ("care",), ["tier1"], (("email",),)),
        ("Weekly", 2, ("sales",), ["Critical"], ()),
    ]


def test_upstream_columns(opened, shop):
    catalog = opened(shop)
    people = catalog.dataset(relation("shop.marts.people"))
    assert catalog.upstream_columns(people, ("contact",)) == (ColumnRef(CUSTOMERS, ("email",)),)
    assert catalog.upstream_columns(people, ("other",)) == ()


def impact_on_customers(**settings):
    catalog = connect(**settings)
    return catalog.downstream(catalog.dataset(CUSTOMERS))


def test_lineage_is_paged_to_the_end_and_not_from_the_cache(datahub, shop):
    datahub.load(shop).page_size = 1
    assert len(impact_on_customers().assets) == 3
    pages = [
        each.body["variables"]["input"] for each in datahub.requests if "groundedLineage" in str(each.body)
    ]
    assert len(pages) == 4
    assert all(page["searchFlags"]["skipCache"] for page in pages)


def test_lineage_that_is_cut_short_or_fails_or_is_denied_says_so(datahub, shop):
    datahub.load(shop).partial_lineage = True
    assert "cut the lineage" in impact_on_customers().gaps[0]

    datahub.partial_lineage, datahub.page_size = False, 2
    datahub.fail("graphql", when=lambda request: "'scrollId'" in str(request.body))
    impact = impact_on_customers()
    assert impact.assets
    assert "The search index is down" in impact.gaps[0]

    datahub.fail(None)
    datahub.unreadable.add(shop.urn("shop.marts.people"))
    impact = impact_on_customers()
    assert len(impact.assets) == 3
    assert "403" in impact.gaps[0]


def test_lineage_that_ends_before_its_total_says_so(datahub, shop, monkeypatch):
    answer = graphql.OPERATIONS["groundedLineage"]

    def first_page_only(state, variables):
        return {name: page | {"nextScrollId": None} for name, page in answer(state, variables).items()}

    monkeypatch.setitem(graphql.OPERATIONS, "groundedLineage", first_page_only)
    datahub.load(shop).page_size = 1
    assert "cut the lineage" in impact_on_customers().gaps[0]


def test_lineage_from_a_server_that_has_no_is_partial(datahub, shop, monkeypatch):
    answer = graphql.OPERATIONS["groundedLineage"]

    def older(state, variables):
        if "isPartial" in state.requests[-1].body["query"]:
            raise graphql.GraphQLError("Field 'isPartial' in type 'ScrollAcrossLineageResults' is undefined")
        return answer(state, variables)

    monkeypatch.setitem(graphql.OPERATIONS, "groundedLineage", older)
    datahub.load(shop)
    impact = impact_on_customers()
    assert (len(impact.assets), impact.gaps) == (3, ())


def test_lineage_from_a_snapshot_is_never_complete(datahub, shop, tmp_path):
    datahub.load(shop)
    catalog = connect()
    catalog.fetch([CUSTOMERS])
    (tmp_path / "snapshot.json").write_bytes(catalog.snapshot())
    assert impact_on_customers(file=tmp_path / "snapshot.json").gaps
