"""Which labels count as sensitive, and how much of the project's personal data has one."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from dbt_grounded.catalog.model import Dataset, Label
from dbt_grounded.catalog.writeback import propose_labels
from dbt_grounded.commands.check.outcome import ProbeOutcome, SkippedError
from dbt_grounded.commands.check.setup import Setup
from dbt_grounded.common.names import FieldPath, overlap
from dbt_grounded.errors import GroundedError, SettingsError
from dbt_grounded.lineage.classify import Classifier, declared_labels
from dbt_grounded.lineage.personal_names import PersonalNames
from dbt_grounded.lineage.prefetch import prefetch, project_datasets, table_nodes
from dbt_grounded.lineage.upstream import Upstream
from dbt_grounded.lineage.vocabulary import vocabulary_uncertainties
from dbt_grounded.project.model import Node
from dbt_grounded.reports.wording import count, listed
from dbt_grounded.sql.dialects import dialect_named
from dbt_grounded.sql.facts import Context


@dataclass
class LabelSurvey:
    """The labels on a project's tables."""

    columns: Counter[str] = field(default_factory=Counter)
    """How many columns have each classification."""
    tables_only: dict[str, list[str]] = field(default_factory=dict)
    """By classification, the tables that have it while none of their columns does."""
    used: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    """How many columns have each label of DataHub's, by kind, name and URN."""
    unclassified: Counter[str] = field(default_factory=Counter)
    source_columns: int = 0
    personal: int = 0
    """How many source columns have a name that suggests personal data."""
    unlabelled: list[tuple[Dataset, FieldPath]] = field(default_factory=list)
    """Those of them that have no classification."""
    uncovered_tables: list[str] = field(default_factory=list)
    """The tables in `tables_only` that have such a column."""


def labels(setup: Setup) -> ProbeOutcome:
    classifier = Classifier(setup.settings)
    if not classifier.classifications:
        return ProbeOutcome("warn", "Every classification is off, so no column is sensitive.")
    vocabulary = setup.catalog.vocabulary()
    # This raises what would stop a build.
    vocabulary_uncertainties(setup.project, setup.catalog, setup.settings, classifier)
    survey = _survey(setup, classifier)
    lines, problems = [], []
    for name in classifier.classifications:
        matching = (
            f"{label.kind} {label.name}" for label in vocabulary if name in classifier.may_classify(label)
        )
        columns = count(survey.columns[name], "column")
        lines.append(f"{name}, on {columns}: {listed(matching) or 'no label in the catalog'}")
        tables = survey.tables_only.get(name, [])
        # With other classifications set up, a project need not have any pii.
        expected = name in setup.settings.classifications or not setup.settings.classifications
        if tables and not survey.columns[name]:
            problems.append(f"Only tables are labelled {name}, and none of their columns: {listed(tables)}.")
        elif expected and not survey.columns[name]:
            problems.append(f"No column of this project's tables is labelled {name}.")
    if survey.uncovered_tables and not problems:
        problems.append(
            f"These tables are labelled, and none of their columns is: {listed(survey.uncovered_tables)}."
        )
    if survey.unclassified:
        others = listed((name for name, _ in survey.unclassified.most_common()), 20)
        lines.append(f"Column labels that match no classification: {others}.")
    if problems:
        return ProbeOutcome(
            "warn",
            problems[0],
            [*problems[1:], *lines, "Label the sensitive columns in DataHub or in dbt's YAML."],
        )
    return ProbeOutcome("ok", f"{count(len(classifier.classifications), 'classification')}.", lines)


def coverage(setup: Setup) -> ProbeOutcome:
    classifier = Classifier(setup.settings)
    survey = _survey(setup, classifier)
    if not survey.source_columns or not classifier.classifications:
        return ProbeOutcome("skip", "there is no source column or no classification")
    labelled = survey.personal - len(survey.unlabelled)
    summary = (
        f"Of {count(survey.source_columns, 'source column')}, {survey.personal:,} look personal by name, "
        f"and {labelled:,} of those are labelled."
    )
    names = (f"{dataset.relation.name}.{'.'.join(path)}" for dataset, path in survey.unlabelled)
    details = [f"Not labelled: {listed(names, 10)}."] if survey.unlabelled else []
    if setup.proposals_file and not survey.unlabelled:
        propose_labels(setup.catalog, (), setup.proposals_file)
        details.append(f"There is nothing to propose, so {setup.proposals_file} is an empty list.")
    elif setup.proposals_file:
        label = _label_to_propose(setup, classifier, survey)
        propose_labels(
            setup.catalog,
            ((dataset, path, label) for dataset, path in survey.unlabelled),
            setup.proposals_file,
        )
        details += [
            f"Proposed the {label.kind} {label.name} for {count(len(survey.unlabelled), 'column')}.",
            f"Review it, then run: datahub ingest mcps {setup.proposals_file}",
        ]
    elif survey.unlabelled:
        details.append("`dbt-grounded check --propose FILE` saves these as DataHub proposals for review.")
    return ProbeOutcome("warn" if survey.unlabelled else "ok", summary, details)


def _survey(setup: Setup, classifier: Classifier) -> LabelSurvey:
    project, catalog = setup.project, setup.catalog
    try:
        dialect = dialect_named(setup.settings.dialect or project.dialect)
    except SettingsError:
        raise SkippedError("needs a known dialect") from None
    upstream = Upstream(catalog, classifier, Context(dialect, masking_functions=classifier.masking_functions))
    names, survey = PersonalNames(setup.settings), LabelSurvey()
    prefetch(catalog, project.nodes.values())
    seen: set[str] = set()
    for node in table_nodes(project.nodes.values()):
        datasets = [each for each in project_datasets(catalog, node) if each.urn not in seen]
        seen.update(each.urn for each in datasets)
        held = set(_classified_columns(node, datasets, classifier, survey))
        if node.kind == "source":
            held |= {
                (each.path, each.classification)
                for dataset in datasets
                for each in upstream.inherited(dataset)
            }
        survey.columns.update(classification for _, classification in held)
        for dataset in datasets[:1]:
            # A model's columns get their labels from the sources, so labelling those is enough.
            before = len(survey.unlabelled)
            for column in dataset.fields if node.kind in ("source", "seed") else ():
                survey.source_columns += 1
                if names.suggests_field(column.path, dataset.relation.name):
                    survey.personal += 1
                    if not any(overlap(column.path, path) for path, _ in held):
                        survey.unlabelled.append((dataset, column.path))
            on_table = {name for label in dataset.labels for name in classifier.classify(label)}
            unexplained = on_table - {classification for _, classification in held}
            for name in unexplained:
                survey.tables_only.setdefault(name, []).append(str(dataset.relation))
            if unexplained and len(survey.unlabelled) > before:
                survey.uncovered_tables.append(str(dataset.relation))
    return survey


def _classified_columns(
    node: Node, datasets: list[Dataset], classifier: Classifier, survey: LabelSurvey
) -> Iterator[tuple[FieldPath, str]]:
    fields = (each for dataset in datasets for each in (*dataset.fields, *dataset.stray_labels))
    catalogued = [(each.path, label) for each in fields for label in each.labels]
    for _, label in catalogued:
        survey.used[label.kind, label.name, label.urn] += 1
        if not classifier.classify(label):
            survey.unclassified[f"{label.kind} {label.name}"] += 1
    declared = [(column.path, label) for column in node.columns for label in declared_labels(column)]
    for path, label in catalogued + declared:
        yield from ((path, name) for name in classifier.classify(label))


def _label_to_propose(setup: Setup, classifier: Classifier, survey: LabelSurvey) -> Label:
    """The catalog's own word for personal data in general. `Email` would be wrong on a phone number."""
    general = [
        label
        for label in setup.catalog.vocabulary()
        if label.kind != "property" and classifier.classify(label) and classifier.means_pii(label)
    ]
    default = Label("tag", "pii", "urn:li:tag:pii")
    if not general and not classifier.classify(default):
        raise GroundedError(
            "No tag or term that is named like `pii` matches a classification, so none can be proposed."
        )
    return min(
        general,
        key=lambda label: (-survey.used[label.kind, label.name, label.urn], len(label.name)),
        default=default,
    )
