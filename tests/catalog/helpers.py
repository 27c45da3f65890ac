from dbt_grounded.catalog.catalog import open_catalog
from dbt_grounded.catalog.source import CatalogSource
from dbt_grounded.common.names import Relation


def relation(name):
    return Relation(*["", "", *name.split(".")][-3:])


def connect(**settings):
    return open_catalog(CatalogSource(**{"platform": "duckdb"} | settings))


def labels(dataset):
    """The names of the labels on each labelled path."""
    return {
        ".".join(field.path): sorted(label.name for label in field.labels)
        for field in (*dataset.fields, *dataset.stray_labels)
        if field.labels
    }


CUSTOMERS = relation("shop.raw.customers")
