"""A classification that matches no label would pass everything, so it is an error."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.catalog.model import Label
from dbt_grounded.common.names import nearest
from dbt_grounded.errors import CatalogError, SettingsError
from dbt_grounded.lineage.classify import Classifier, declared_labels, matches
from dbt_grounded.lineage.prefetch import prefetch, project_datasets, table_nodes
from dbt_grounded.lineage.table import Uncertainty
from dbt_grounded.project.project import Project
from dbt_grounded.project.settings import Labels, Settings


def vocabulary_uncertainties(
    project: Project, catalog: Catalog, settings: Settings, classifier: Classifier
) -> tuple[Uncertainty, ...]:
    """Raises if a classification matches no label. Returns an uncertainty if the catalog cannot tell."""
    # The default `pii` must match only where it is all that a dbt project relies on.
    required = set(settings.classifications or (["pii"] if project.name else []))
    unmatched = required.intersection(classifier.classifications) - classifier.matched
    try:
        for label in _labels(project, catalog) if unmatched else ():
            unmatched.difference_update(classifier.may_classify(label))
            if not unmatched:
                return ()
        vocabulary = catalog.vocabulary() if unmatched else []
    except CatalogError as error:
        return (Uncertainty("catalog", str(error), outage=True),)
    for name in sorted(unmatched):
        words = classifier.classifications[name].listed or (name,)
        close = {found for word in words for found in nearest(word, (label.name for label in vocabulary))}
        raise SettingsError(
            f"The classification `{name}` matches no tag, term or property in {catalog.description}, "
            "so it would pass everything. "
            + (f"Near names: {', '.join(sorted(close))}. " if close else "")
            + f"List its labels under `classifications.{name}`, or set its `severity` to off."
        )
    return ()


def _labels(project: Project, catalog: Catalog) -> Iterator[Label]:
    """Every label that can be found, starting with the places that need the fewest requests."""
    for node in project.nodes.values():
        yield from (label for column in node.columns for label in declared_labels(column))
    yield from catalog.common_labels()
    yield from catalog.vocabulary()
    # Only the columns show which values a structured property has.
    prefetch(catalog, project.nodes.values())
    for node in table_nodes(project.nodes.values()):
        for dataset in project_datasets(catalog, node):
            yield from (label for field in (*dataset.fields, *dataset.stray_labels) for label in field.labels)


def misspellings(catalog: Catalog, classifier: Classifier) -> Iterator[str]:
    """Listed labels that the catalog lacks, where it has one with a similar name.

    A classification passes the check above with one matching label, which would hide a typo in the others.
    """
    yield from _misspelt_names(catalog, classifier)
    for name, wanted in classifier.classifications.items():
        for key, values in wanted.properties.items():
            for value, close in _misspelt_values(key, values, classifier):
                yield f"`classifications.{name}` lists `{value}` for `{key}`. Did you mean `{close}`?"


def _misspelt_values(key: str, values: Sequence[str], classifier: Classifier) -> Iterator[tuple[str, str]]:
    any_value = Labels(properties={key: ()})
    seen = {value for label in classifier.met if matches(any_value, label) for value in label.values}
    for value in map(str.lower, values):
        if not any(fnmatchcase(each, value) for each in seen):
            yield from (
                (value, close) for close in nearest(value, seen - set(map(str.lower, values)), limit=1)
            )


def _misspelt_names(catalog: Catalog, classifier: Classifier) -> Iterator[str]:
    """A name that resembles no label is not reported, since the label may be created later."""
    unmet = [
        (name, kind, word, alone)
        for name, wanted in classifier.classifications.items()
        for kind, word, alone in (
            *(("tag", tag, Labels(tags=(tag,))) for tag in wanted.tags),
            *(("term", term, Labels(terms=(term,))) for term in wanted.terms),
        )
        if not any(matches(alone, label) for label in classifier.met)
    ]
    with suppress(CatalogError):
        vocabulary = catalog.vocabulary() if unmet else []
        for name, kind, word, alone in unmet:
            if any(matches(alone, label) for label in vocabulary):
                continue
            others = {each.name: each.kind for each in vocabulary if name not in classifier.classify(each)}
            for close in nearest(word, others, limit=1):
                yield (
                    f"`classifications.{name}` lists the {kind} `{word}`, which the catalog does not have. "
                    f"Did you mean the {others[close]} `{close}`?"
                )
