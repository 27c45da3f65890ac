"""A classification that matches no label would pass everything, so it is an error."""

from collections.abc import Iterator
from contextlib import suppress

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.common.names import nearest
from dbt_grounded.errors import CatalogError, SettingsError
from dbt_grounded.lineage.classify import Classifier, declared_labels, matches
from dbt_grounded.lineage.table import Uncertainty
from dbt_grounded.project.project import Project
from dbt_grounded.project.settings import Labels, Settings


def vocabulary_uncertainties(
    project: Project, catalog: Catalog, settings: Settings, classifier: Classifier
) -> tuple[Uncertainty, ...]:
    """Raises when a classification surely matches nothing, and doubts when the catalog cannot say."""
    # The default `pii` is owed a match only where it is all that a dbt project relies on.
    owed = set(settings.classifications or (["pii"] if project.name else [])) & set(
        classifier.classifications
    )
    if owed <= classifier.matched:
        return ()
    for node in project.nodes.values():
        for label in (label for column in node.columns for label in declared_labels(column)):
            classifier.classify(label)
    try:
        vocabulary = [] if owed <= classifier.matched else catalog.vocabulary()
    except CatalogError as error:
        return (Uncertainty("catalog", str(error), outage=True),)
    for label in vocabulary:
        classifier.classify(label)
    for name in sorted(owed - classifier.matched):
        words = classifier.classifications[name].listed or (name,)
        close = {found for word in words for found in nearest(word, (label.name for label in vocabulary))}
        raise SettingsError(
            f"The classification `{name}` matches no tag, term or property in {catalog.description}, "
            "so it would pass everything. "
            + (f"Near names: {', '.join(sorted(close))}. " if close else "")
            + f"List its labels under `classifications.{name}`, or set its `severity` to off."
        )
    return ()


def misspellings(catalog: Catalog, classifier: Classifier) -> Iterator[str]:
    """One label that matches would hide a slip in the next. One that is near none may be yet to come."""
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
