"""`vars.grounded`, as types. The descriptions become the JSON Schema that editors show."""

from datetime import date
from typing import Annotated, Literal

from msgspec import Meta, Struct

Severity = Literal["error", "warn", "off"]
RuleName = Literal[
    "unknown-table",
    "unknown-column",
    "ambiguous-column",
    "sensitive-output",
    "unverifiable",
    "unlabelled-output",
    "deprecated-input",
    "unsupported-join",
    "uncatalogued-column",
    "stale-label",
    "suspected-pii",
    "sensitive-access",
]
Globs = tuple[str, ...]
_WITH_CLASSIFICATION = (
    "sensitive-output",
    "unlabelled-output",
    "stale-label",
    "suspected-pii",
    "sensitive-access",
)


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class DataHub(Section, frozen=True):
    """The server, and how the warehouse's names appear in it."""

    server: Annotated[str, Meta(description="Default: DATAHUB_GMS_URL, then ~/.datahubenv.")] = ""
    env: Annotated[str, Meta(description="The last part of a dataset's URN.")] = "PROD"
    platform: Annotated[str, Meta(description="Default: from the adapter.")] = ""
    platform_instance: str = ""
    databases: Annotated[
        dict[str, str], Meta(description="A development database's name to its name in DataHub.")
    ] = {}
    timeout: Annotated[
        float,
        Meta(gt=0, description="Seconds for one request. An outage is waited out for three times as long."),
    ] = 8


class Labels(Section, frozen=True):
    """Labels to match, by name, id or URN, in any letter case and with globs."""

    tags: Globs = ()
    terms: Annotated[Globs, Meta(description="Terms that are a kind or a part of these match too.")] = ()
    nodes: Annotated[Globs, Meta(description="Glossary nodes. Every term below them matches.")] = ()
    properties: Annotated[
        dict[str, Globs], Meta(description="Structured properties, each with the values that match.")
    ] = {}

    @property
    def listed(self) -> tuple[str, ...]:
        return (*self.tags, *self.terms, *self.nodes, *self.properties)


class Classification(Labels, frozen=True):
    """A kind of sensitive data. With no labels listed, it matches tags and terms named like itself."""

    severity: Annotated[Severity | None, Meta(description="Default: that of `sensitive-output`.")] = None
    masking_functions: Annotated[
        tuple[str, ...], Meta(description="Functions or hashes, such as sha256, that mask this kind only.")
    ] = ()
    strict: Annotated[bool, Meta(description="Filtering, joining, grouping or ordering counts too.")] = False


class Allow(Section, frozen=True):
    """Accepts findings. Every selector that is given must match."""

    classification: str = ""
    rule: RuleName | None = None
    paths: Annotated[Globs | None, Meta(description="Files or folders.")] = None
    models: Globs | None = None
    tags: Annotated[Globs | None, Meta(description="As set under `models:` in dbt_project.yml.")] = None
    schemas: Annotated[Globs | None, Meta(description="As set under `models:` in dbt_project.yml.")] = None
    groups: Annotated[Globs | None, Meta(description="As set under `models:` in dbt_project.yml.")] = None
    access: Annotated[Globs | None, Meta(description="As set under `models:` in dbt_project.yml.")] = None
    packages: Globs | None = None
    columns: Annotated[Globs | None, Meta(description="Output columns, or the names that failed.")] = None
    targets: Annotated[
        Globs | None, Meta(description="Other tables or locations that a hook or a stored test may write.")
    ] = None
    origins: Annotated[Globs | None, Meta(description="Only data from these labelled columns.")] = None
    readers: Annotated[Globs | None, Meta(description="The only grantees that may read it.")] = None
    masking_policy: Annotated[bool, Meta(description="Only columns that the warehouse masks.")] = False
    reason: str = ""
    owner: str = ""
    expires: Annotated[date | None, Meta(description="The last day that it covers.")] = None

    def __post_init__(self) -> None:
        if not self.classification and not self.rule:
            raise ValueError("An entry needs a `classification` or a `rule`")
        if self.classification and self.rule not in (None, *_WITH_CLASSIFICATION):
            raise ValueError(f"`{self.rule}` findings have no `classification`")
        is_narrowed = self.origins is not None or self.readers is not None or self.masking_policy
        if is_narrowed and self.rule not in (None, "sensitive-output"):
            raise ValueError(
                "`origins`, `readers` and `masking_policy` need a `classification` and no `rule`"
            )


class PersonalNameList(Section, frozen=True):
    """Changes to the built-in list of column names that suggest personal data."""

    include: Annotated[Globs, Meta(description="More names, as `column` or `table.column`.")] = ()
    exclude: Annotated[Globs, Meta(description="Names that do not count, written the same way.")] = ()
    people: Annotated[
        tuple[str, ...], Meta(description="More words for a person: `tenant` finds `tenants.name`.")
    ] = ()


class Declassify(Section, frozen=True, kw_only=True):
    """From these columns on, a value no longer has the classification."""

    classification: str
    models: Annotated[Globs, Meta(description="A plain copy of a labelled column is never cleared.")] = ()
    sources: Annotated[Globs, Meta(description="Clears only a suspected or table-wide label.")] = ()
    columns: Globs
    reason: str = ""
    owner: str = ""
    expires: Annotated[date | None, Meta(description="The last day that it applies.")] = None

    def __post_init__(self) -> None:
        if bool(self.models) == bool(self.sources):
            raise ValueError("An entry needs either `models` or `sources`")


class WriteBack(Section, frozen=True):
    """What a build tells DataHub."""

    url: Annotated[str, Meta(description="Where the entry links to. Default: the CI run's page.")] = ""
    labels: Annotated[bool, Meta(description="Add the labels that `unlabelled-output` misses.")] = False
    assertions: Annotated[bool, Meta(description="Also report each verdict on the Quality tab.")] = False


class ImpactSettings(Section, frozen=True):
    """How `dbt-grounded impact` weighs what a change reaches."""

    critical: Annotated[Labels, Meta(description="The labels that make an asset critical.")] = Labels(
        tags=("tier1", "tier[-_ :]1", "critical"), terms=("tier1", "tier[-_ :]1", "critical")
    )


class LockSettings(Section, frozen=True):
    """The lock that gates dbt where no plugin runs."""

    max_age_days: Annotated[int, Meta(ge=1, description="How old the catalog's facts may be.")] | None = None


class Settings(Section, frozen=True):
    """The settings of dbt-grounded, under `vars.grounded` in dbt_project.yml."""

    datahub: DataHub = DataHub()
    catalog_file: Annotated[
        str, Meta(description="In place of a server: DataHub's file format, a file or a folder of them.")
    ] = ""
    dialect: Annotated[str, Meta(description="Default: from the adapter.")] = ""
    classifications: Annotated[
        dict[str, Classification], Meta(description="`pii` is always there, unless its severity is off.")
    ] = {}
    masking_functions: Annotated[
        tuple[str, ...], Meta(description="SQL functions whose result is not sensitive.")
    ] = ()
    personal_names: PersonalNameList = PersonalNameList()
    allow: tuple[Allow, ...] = ()
    declassify: tuple[Declassify, ...] = ()
    grace_days: Annotated[
        int,
        Meta(
            ge=0,
            le=365,
            description="How long a new label only warns on models that already hold the column.",
        ),
    ] = 0
    rules: dict[RuleName, Severity] = {}
    baseline: Annotated[str, Meta(description="The file of known findings.")] = "grounded_baseline.jsonl"
    write_back: WriteBack | bool = WriteBack()
    evidence: Annotated[str, Meta(description="A folder to seal each build in.")] = ""
    audit: Annotated[bool, Meta(description="Build the package's audit models.")] = False
    impact: ImpactSettings = ImpactSettings()
    lock: LockSettings = LockSettings()

    def __post_init__(self) -> None:
        known = self.all_classifications()
        named = [("allow", each.classification) for each in self.allow if each.classification]
        for setting, name in named + [("declassify", each.classification) for each in self.declassify]:
            if name not in known:
                raise ValueError(
                    f"`{setting}` names the classification `{name}`, which is not one of: {', '.join(known)}"
                )

    def all_classifications(self) -> dict[str, Classification]:
        """Adding a classification must not switch `pii` off unnoticed."""
        return {"pii": Classification(), **self.classifications}

    def writes_back(self) -> WriteBack | None:
        return WriteBack() if self.write_back is True else self.write_back or None
