"""A BigQuery wildcard table such as `events_*` reads every table that it matches."""

from collections.abc import Iterable
from dataclasses import replace

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.catalog.wildcards import matches
from dbt_grounded.common.names import Relation
from dbt_grounded.errors import CatalogError
from dbt_grounded.lineage.table import Table, Uncertainty
from dbt_grounded.sql.facts import Shape


def with_matches(table: Table, catalog: Catalog, in_project: Iterable[Relation]) -> Table:
    """Lists the matching tables in the wildcard's shape. The analysis then reads each as an input."""
    wildcard, own = table.relation, {dataset.urn for dataset in table.datasets}
    try:
        listed = catalog.matching(wildcard)
        catalog.fetch(listed)
        # DataHub has one dataset for all the shards of a table, and the wildcard may already be that one.
        found = [each for each in listed if (dataset := catalog.dataset(each)) and dataset.urn not in own]
    except CatalogError as error:
        unknown = Uncertainty(str(wildcard), str(error), outage=True)
        shape = table.shape or Shape((), open=True)
        return replace(table, shape=shape, uncertainties=(*table.uncertainties, unknown))
    known = {each.folded() for each in listed}
    found += [each for each in in_project if each not in known and matches(wildcard, each)]
    if not found:
        return table
    shape = table.shape or Shape(())
    return replace(table, shape=Shape(shape.columns, shape.open, tuple(found)))
