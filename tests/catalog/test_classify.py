"""The labels that real connectors and classifiers set, against the default and against listed names."""

import msgspec
import pytest

from dbt_grounded.catalog.model import Label
from dbt_grounded.errors import SettingsError
from dbt_grounded.lineage.classify import Classifier
from dbt_grounded.project.settings import Settings
from tests.catalog_files import column
from tests.manifests import Shop


def tag(id, name=None):
    return Label("tag", name or id, f"urn:li:tag:{id}", frozenset([id.lower(), f"urn:li:tag:{id}".lower()]))


def prop(name, value):
    return Label("property", name, values=frozenset([value]))


def classes(label, **classifications):
    return Classifier(msgspec.convert({"classifications": classifications}, Settings)).classify(label)


@pytest.mark.parametrize(
    ("label", "is_pii"),
    [
        (tag("snowflake.core.privacy_category:identifier", "PRIVACY_CATEGORY: IDENTIFIER"), True),
        (tag("snowflake.core.semantic_category:email", "SEMANTIC_CATEGORY: EMAIL"), True),
        (prop("snowflake.snowflake.core.privacy_category", "quasi_identifier"), True),
        (tag("class.email_address"), True),
        (tag("class.us_ssn"), True),
        (tag("class.name"), True),
        (tag("Email"), True),
        (tag("dbt:phone_number"), True),
        (Label("term", "Classification.Full_Name"), True),
        (Label("term", "Customer Name"), True),
        (tag("gov.tags.semantic_category:revenue", "SEMANTIC_CATEGORY: revenue"), False),
        (tag("class.gold"), False),
        (tag("channel:email"), False),
        (tag("email:false"), False),
        (tag("Email Campaign"), False),
        (tag("Marketing Email"), False),
        (tag("Name"), False),
        (prop("channel", "email"), False),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_the_default(label, is_pii):
    assert classes(label) == (("pii",) if is_pii else ())


@pytest.mark.parametrize(
    ("listed", "label", "expected"),
    [
        ("pii", tag("gov.tags.pii:email", "PII: email"), True),
        ("pii", tag("pii:email"), True),
        ("pii", prop("snowflake.gov.tags.pii", "email"), True),
        ("PII: email", tag("gov.tags.pii:email"), True),
        ("gov.tags.pii", tag("gov.tags.pii:email"), True),
        ("pii", tag("gov.tags.pii:false", "PII: false"), False),
        ("pii", tag("pii:non-pii"), False),
        ("pii", tag("gov.pii.owner:kim"), False),
        ("pii:email", tag("pii:phone"), False),
        ("pii", tag("Email"), False),
    ],
)
def test_a_listed_tag(listed, label, expected):
    assert classes(label, pii={"tags": [listed]}) == (("pii",) if expected else ())


def test_a_label_that_the_settings_give_to_another_classification_is_not_pii_too():
    assert classes(tag("Email"), contact={"tags": ["email"]}) == ("contact",)


@pytest.mark.parametrize("settings", [{}, {"pii": {"properties": {"level": ["pii"]}}}])
def test_a_propertys_value_counts_whichever_model_comes_first(tmp_path, settings):
    shop = Shop(tmp_path)
    shop.catalog.entities.clear()
    shop.settings["classifications"] = settings
    shop.source("orders", "id")
    shop.source("people", [column("x", properties={"level": "pii"})])
    shop.model("a", "select id from {{ source('raw', 'orders') }}")
    shop.model("b", "select x from {{ source('raw', 'people') }}")
    assert [model.status for model in shop.verify().models] == ["pass", "fail"]


def test_a_value_that_the_property_does_not_allow_is_an_error(tmp_path):
    shop = Shop(tmp_path)
    definition = {"qualifiedName": "level", "allowedValues": [{"value": {"string": "Secret"}}]}
    shop.catalog.add("urn:li:structuredProperty:level", propertyDefinition=definition)
    shop.settings["classifications"] = {"secret": {"properties": {"level": ["secrte"]}}}
    shop.model("a", "select 1 as id")
    with pytest.raises(SettingsError, match="`secret` matches no"):
        shop.verify()


@pytest.mark.parametrize("label", [tag("Email"), tag("pii:email"), prop("snowflake.gov.tags.pii", "email")])
def test_version_1_evidence_keeps_the_matches_that_it_was_sealed_with(label):
    listed = {"pii": {"tags": ["pii"]}} if label.name != "Email" else {}
    settings = msgspec.convert({"classifications": listed}, Settings)
    assert [Classifier(settings, old).classify(label) for old in (True, False)] == [(), ("pii",)]
