"""Decides which classifications a label belongs to."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from msgspec.structs import replace

from dbt_grounded.catalog.model import Label
from dbt_grounded.common.names import split_words
from dbt_grounded.lineage.personal_names import names_personal_data
from dbt_grounded.project.model import DeclaredColumn
from dbt_grounded.project.settings import Labels, Settings

YAML = "dbt's YAML"
"""The place of a label that the project declares."""

_SPELLED_OUT = {"pii": "personally identifiable"}
_DENIALS_BEFORE = "non|not|no|without"
_DENIALS_AFTER = "false|0|n|no|none|n ?a|not applicable|free|public|(non|not) ?sensitive"
_AROUND_A_PROPERTY = "is|has|contains|data|type|kind|class|classification|category|level"
_WAREHOUSE_TAG = re.compile(r"^(?:[^.:]+\.){2,}(?=[^.:]+:)")
_SNOWFLAKE_CLASSIFIER = re.compile(r"\bsnowflake\.core\.(?:privacy|semantic)_category$")


class Classifier:
    def __init__(self, settings: Settings, as_version_1: bool = False) -> None:
        """Version 1 evidence is replayed `as_version_1`: a label then counted only by its whole name."""
        self._as_version_1 = as_version_1
        self.classifications = {
            name: wanted
            for name, wanted in settings.all_classifications().items()
            if wanted.severity != "off"
        }
        self.matched: set[str] = set()
        """The classifications that some label has belonged to so far."""
        self.met: list[Label] = []
        """Each distinct label that was classified."""
        self._masks = {
            name: frozenset(map(str.lower, settings.masking_functions + wanted.masking_functions))
            for name, wanted in self.classifications.items()
        }
        self.masking_functions = frozenset[str]().union(*self._masks.values())
        self._pii_by_other_names = [
            name
            for name, wanted in settings.classifications.items()
            if "pii" not in settings.classifications
            and any(_named_like("pii", Label("tag", word)) for word in wanted.listed)
        ]
        self.personal = next((n for n in (*self._pii_by_other_names, "pii") if n in self.classifications), "")
        """The classification of a column whose name suggests personal data. Empty when it is off."""
        self._known: dict[object, tuple[str, ...]] = {}

    def classify(self, label: Label) -> tuple[str, ...]:
        key = (label.kind, label.name, label.aliases, label.nodes, label.values)
        if key not in self._known:
            found = [
                name
                for name, wanted in self.classifications.items()
                if (matches(wanted, label, self._as_version_1) if wanted.listed else _named_like(name, label))
            ]
            # A label that the settings give to a classification is not pii as well.
            if not found and not self._as_version_1 and _is_personal_data(label):
                default = self.classifications.get("pii")
                found = ["pii"] if default and not default.listed else []
            # With `personal: {tags: [pii]}`, the default would report each of its columns a second time.
            renamed = any(name in found for name in self._pii_by_other_names)
            self._known[key] = tuple(name for name in found if not (renamed and name == "pii"))
            self.matched.update(self._known[key])
            self.met.append(label)
        return self._known[key]

    def may_classify(self, label: Label) -> tuple[str, ...]:
        """Like `classify`, for a label's definition. A property that lists no values may have any."""
        if label.kind != "property" or label.values:
            return self.classify(label)
        by_name = self.classify(replace(label, values=frozenset(["true"])))
        return tuple(
            name
            for name, wanted in self.classifications.items()
            if name in by_name or _any_glob(wanted.properties, _names(label))
        )

    def classify_on_table(self, label: Label) -> tuple[str, ...]:
        """On a table, a tag such as `email` names a subject area, and not the data in it."""
        found = self.classify(label)
        is_subject = "pii" in found and label.kind == "tag" and not _named_like("pii", label)
        return tuple(
            name
            for name in found
            if not (is_subject and name == "pii" and not self.classifications[name].listed)
        )

    def means_pii(self, label: Label) -> bool:
        """Whether the label's own name says `pii`, and no particular kind of it."""
        return _named_like("pii", Label("tag", label.name)) and ":" not in label.name.removeprefix("dbt:")

    def masked(self, classification: str, functions: frozenset[str]) -> bool:
        return not functions.isdisjoint(self._masks[classification])


def matches(wanted: Labels, label: Label, whole_name: bool = False) -> bool:
    names = _names(label)
    if label.kind == "term":
        return _any_glob(wanted.terms, names) or _any_glob(wanted.nodes, label.nodes)
    as_tag = _tag_names(label)
    if _any_glob(
        map(_plain_tag, wanted.tags), as_tag & set(map(_plain_tag, names)) if whole_name else as_tag
    ):
        return True
    return label.kind == "property" and any(
        _any_glob([name], names) and (not values or _any_glob(values, label.values))
        for name, values in wanted.properties.items()
    )


def declared_labels(column: DeclaredColumn) -> Iterator[Label]:
    for tag in column.tags:
        yield Label("tag", tag, place=YAML)
    for key, value in column.properties:
        yield Label("property", key, values=frozenset([value.lower()]), place=f"`meta` in {YAML}")


def _names(label: Label) -> frozenset[str]:
    return label.aliases | {label.name.lower()}


def _tag_names(label: Label) -> set[str]:
    """A warehouse's tag has a value. `gov.tags.pii:email` also answers to `pii:email` and to `pii`."""
    if label.kind == "tag":
        full = set(map(_plain_tag, _names(label)))
    elif label.name.lower().startswith("snowflake."):  # A tag that was ingested as a structured property.
        full = {f"{label.name.lower().removeprefix('snowflake.')}:{value}" for value in label.values}
    else:
        return set()
    names = full | {_WAREHOUSE_TAG.sub("", name) for name in full}
    pairs = [name.partition(":") for name in names if not name.startswith("urn:")]
    return names | {key for key, _, value in pairs if not (value and _denies(key, value))}


def _plain_tag(name: str) -> str:
    """DataHub's dbt source puts `dbt:` before a tag, and its Snowflake source a space before a value."""
    return name.lower().removeprefix("dbt:").replace(": ", ":")


def _denies(key: str, value: str) -> bool:
    word = re.escape(_words(key.rpartition(".")[2]))
    return re.fullmatch(rf"{_DENIALS_AFTER}|({_DENIALS_BEFORE}) {word}", _words(value)) is not None


def _is_personal_data(label: Label) -> bool:
    """Whether a warehouse's classifier set the label, or its name is a kind of personal data."""
    if label.kind == "term":
        return any(names_personal_data(name.rpartition(".")[2]) for name in (label.name, *label.aliases))
    return any(
        _SNOWFLAKE_CLASSIFIER.search(name) or (":" not in name and names_personal_data(name))
        for name in _tag_names(label)
    )


def _any_glob(patterns: Iterable[str], names: Iterable[str]) -> bool:
    return any(
        name == pattern or fnmatchcase(name, pattern)
        for pattern in map(str.lower, patterns)
        for name in names
    )


def _named_like(classification: str, label: Label) -> bool:
    """`PII_Data`, `containsPII` and `level: pii` are named like `pii`; `non-PII` and `pii:false` are not."""
    word = "|".join(map(re.escape, filter(None, (_words(classification), _SPELLED_OUT.get(classification)))))
    denial = re.compile(
        rf"\b({_DENIALS_BEFORE}) ({word})\b|\b({word})( ({_AROUND_A_PROPERTY}))? ({_DENIALS_AFTER})$"
    )
    if label.kind == "property":
        names = [_words(value) for value in label.values if len(value.split()) <= 2]
        # `pii_type: email` says that a column is PII, and `pii_reviewer: kim` does not.
        key = _words(label.name.rpartition(".")[2])
        if re.fullmatch(rf"(({_AROUND_A_PROPERTY}) )?({word})( ({_AROUND_A_PROPERTY}))?", key):
            names += [f"{key} {_words(value)}" for value in label.values if value]
        elif not label.values.isdisjoint(("true", "yes")):
            names.append(key)
    elif denial.search(_words(label.name)):
        return False  # Whatever its folder is called.
    else:
        names = [_words(name) for name in label.aliases | label.nodes if not name.startswith("urn:")]
        names.append(_words(label.name))  # Only this one has kept its letter case.
    return any(re.search(rf"\b({word})\b", name) and not denial.search(name) for name in names)


def _words(name: str) -> str:
    # A warehouse's tag is `database.schema.tag:value`, and its schema says nothing about it.
    return " ".join(split_words(_WAREHOUSE_TAG.sub("", name)))
