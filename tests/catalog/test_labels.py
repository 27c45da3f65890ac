"""Every place where DataHub can hold a label."""

import pytest

from tests.catalog.helpers import CUSTOMERS, labels
from tests.catalog_files import column, field_urn, label_aspects


def test_ingested_edited_and_column_entity_labels_are_united(opened, files):
    urn = files.table("shop.raw.customers", "id, email #a @B", edited="EMAIL #c @D @D")
    files.add(field_urn(urn, "email"), **label_aspects(["e"], ["F"]))
    dataset = opened(files).dataset(CUSTOMERS)
    assert labels(dataset) == {"email": ["B", "D", "F", "a", "c", "e"]}
    places = {label.name: label.place for label in dataset.fields[1].labels}
    assert places["c"] == f"editableSchemaMetadata of {urn}"


def test_a_table_label_is_not_pushed_down(opened, files):
    files.table("shop.raw.customers", "id", terms=["PII"])
    dataset = opened(files).dataset(CUSTOMERS)
    assert ([label.name for label in dataset.labels], labels(dataset)) == (["PII"], {})


def test_a_sibling_is_found_by_its_aspect_whatever_its_name(opened, files):
    twin = files.table("SHOP.raw.Clients", "email", platform="dbt", edited="email #pii")
    gone = files.table("shop.raw.old", "email #old", platform="dbt", removed=True)
    files.add(
        files.table("shop.raw.customers", "email"), siblings={"primary": False, "siblings": [twin, gone]}
    )
    assert labels(opened(files).dataset(CUSTOMERS)) == {"email": ["pii"]}


def test_a_twin_that_is_not_linked_yet_still_gives_its_labels(opened, files):
    files.table("shop.raw.customers", "email")
    files.table("shop.raw.customers", "email #dbt:pii", platform="dbt")
    assert labels(opened(files).dataset(CUSTOMERS)) == {"email": ["dbt:pii"]}


def test_business_attributes(opened, files):
    urn = files.table("shop.raw.customers", "email")
    info = {"fieldPath": "email", "name": "Email", **label_aspects(terms=["PII"])}
    attribute = files.add("urn:li:businessAttribute:email", businessAttributeInfo=info)
    files.add(
        field_urn(urn, "email"), businessAttributes={"businessAttribute": {"businessAttributeUrn": attribute}}
    )
    assert labels(opened(files).dataset(CUSTOMERS)) == {"email": ["PII"]}


def test_logical_parents_of_a_table_and_of_a_renamed_column(opened, files):
    person = files.table("person", "email #pii", platform="logical")
    contact = files.table("contact", "phone", edited="phone @PII", platform="logical")
    urn = files.table("shop.raw.customers", "email, tel")
    files.add(urn, logicalParent={"parent": {"destinationUrn": person}})
    child, parent = field_urn(urn, "tel"), field_urn(contact, "phone")
    files.add(child, logicalParent={"parent": {"destinationUrn": parent}})
    files.add(parent, logicalParent={"parent": {"destinationUrn": child}}, **label_aspects(["secret"]))
    assert labels(opened(files).dataset(CUSTOMERS)) == {"email": ["pii"], "tel": ["PII", "secret"]}


def test_structured_properties(opened, files):
    for name, kind in (("io.shop.class", "string"), ("io.shop.tier", "number")):
        definition = {
            "qualifiedName": name,
            "valueType": f"urn:li:dataType:datahub.{kind}",
            "entityTypes": ["urn:li:entityType:datahub.schemaField"],
        }
        files.add(f"urn:li:structuredProperty:{name}", propertyDefinition=definition)
    properties = {"io.shop.class": "Restricted", "io.shop.tier": 1.0}
    files.table("shop.raw.customers", [column("email", properties=properties)])
    found = opened(files).dataset(CUSTOMERS).fields[0].labels
    assert [(label.kind, label.name, label.values) for label in found] == [
        ("property", "io.shop.class", {"restricted"}),
        ("property", "io.shop.tier", {"1"}),
    ]


def test_a_term_inherits_from_what_it_is_a_kind_or_a_part_of(opened, files):
    files.node("n0", "Governance")
    files.node("n1", "Classification", node="n0")
    files.term("t0", "PII", has_a=["t2"], is_a=["t1"], node="n1")
    files.term("t1", "Email", is_a=["t0"])
    files.term("t2", "Full Name", has_a=["t3"])
    files.term("t4", "Revenue")
    files.table("shop.raw.customers", "email @t1, first_name @t3, total @t4")
    email, first_name, total = (field.labels[0] for field in opened(files).dataset(CUSTOMERS).fields)
    assert email.name == "Email"
    assert {"pii", "t0", "urn:li:glossaryterm:t0"} <= email.aliases
    assert {"classification", "governance"} <= email.nodes
    assert {"full name", "pii"} <= first_name.aliases
    assert total.aliases == {"revenue", "t4", "urn:li:glossaryterm:t4"}


def test_the_vocabulary_has_labels_that_are_only_defined_or_only_used(opened, files):
    files.tag("4f2a", "Confidential")
    files.term("PII")
    files.table("shop.raw.customers", "email #undefined", edited="email @Unlisted")
    assert {"Confidential", "PII", "undefined", "Unlisted"} <= {
        label.name for label in opened(files).vocabulary()
    }


@pytest.mark.parametrize("asked", ["Customers", "customers", "CUSTOMERS"])
@pytest.mark.parametrize(("plain", "labelled"), [("Customers", "customers"), ("customers", "CustoMers")])
def test_datasets_that_differ_only_in_case_share_their_labels(opened, files, asked, plain, labelled):
    files.table(f"shop.raw.{plain}", "id #key, email")
    files.table(f"shop.raw.{labelled}", "id, email #pii")
    files.table("shop.raw.CUSTOMERS", "id #old, email", removed=True)
    dataset = opened(files).dataset(CUSTOMERS._replace(name=asked))
    assert labels(dataset) == {"id": ["key"], "email": ["pii"]}


def test_labels_on_columns_that_the_schema_lacks_or_spells_otherwise(opened, files):
    urn = files.table("shop.raw.customers", "id, lastname", edited="phone #pii")
    files.add(field_urn(urn, "Ssn"), **label_aspects(["secret"]))
    files.add(field_urn(urn, "LastName"), **label_aspects(["pii"]))
    dataset = opened(files).dataset(CUSTOMERS)
    assert labels(dataset) == {"phone": ["pii"], "ssn": ["secret"], "lastname": ["pii"]}
    assert {field.path for field in dataset.stray_labels} == {("phone",), ("ssn",)}
