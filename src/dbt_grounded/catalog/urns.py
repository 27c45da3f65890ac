"""Building URNs and taking them apart.

acryl-datahub has classes for this, but importing them costs more than a whole run on a catalog file.
"""

import re
from functools import lru_cache

from dbt_grounded.catalog.model import DatasetName
from dbt_grounded.catalog.source import CatalogSource
from dbt_grounded.common.names import FieldPath, Relation

_RESERVED = {"(": "%28", ")": "%29", ",": "%2C", "\u241f": "%E2%90%9F"}
_ENCODE = str.maketrans(_RESERVED)
_DATASET = re.compile(r"urn:li:dataset:\(urn:li:dataPlatform:([^,]+),(.+),([^,]+)\)", re.DOTALL)
_FIELD = re.compile(r"urn:li:schemaField:\((urn:li:\w+:\(.*?\)),(.*)\)", re.DOTALL)
_V2_ANNOTATION = re.compile(r"(?:^|\.)\[.*?\](?=\.|$)")
_SHARD = re.compile(r"(.+?)[_$]?(?:\d{8}|\d*\*)")
UPPER_CASE_PLATFORMS = {"snowflake", "oracle"}
_WITHOUT_DATABASE = {"athena", "clickhouse", "glue", "hive", "mariadb", "mysql", "oracle"}


def type_of(urn: str) -> str:
    return urn.removeprefix("urn:li:").partition(":")[0]


def id_of(urn: str) -> str:
    return _decode(urn.split(":", 3)[-1])


def dataset_urn(platform: str, name: str, env: str) -> str:
    return f"urn:li:dataset:(urn:li:dataPlatform:{platform},{name.translate(_ENCODE)},{env.upper()})"


def field_urn(dataset: str, stored_path: str) -> str:
    return f"urn:li:schemaField:({dataset},{stored_path.translate(_ENCODE)})"


def parse_dataset(urn: str, instance: str = "") -> DatasetName:
    """The platform instance is `instance` if the name starts with it, or else all before the database."""
    match = _DATASET.fullmatch(urn)
    platform, name, env = match.groups() if match else ("", urn, "")
    name = _decode(name)
    if instance and name.lower().startswith(f"{instance.lower()}."):
        instance, parts = name[: len(instance)], name[len(instance) + 1 :].split(".", 2)
    else:
        parts = name.split(".")
        instance = ".".join(parts[:-3])
    return DatasetName(urn, platform, instance, Relation(*["", "", *parts][-3:]), env)


def parse_field(urn: str) -> tuple[str, str]:
    """The parent's URN and the stored path. Any other URN is its own parent."""
    match = _FIELD.fullmatch(urn)
    return (match[1], _decode(match[2])) if match else (urn, "")


@lru_cache(maxsize=65536)
def path_parts(stored_path: str) -> tuple[str, ...]:
    """The names in a field path of either version."""
    if stored_path.startswith("[version="):
        stored_path = _V2_ANNOTATION.sub("", stored_path).removeprefix(".")
    parts = stored_path.split(".")
    # The dot in a column such as "Cust. no" is part of its name.
    if any(not part or part != part.strip() for part in parts):
        return (stored_path,) if stored_path else ()
    return tuple(parts)


@lru_cache(maxsize=65536)
def field_path(stored_path: str) -> FieldPath:
    return tuple(part.lower() for part in path_parts(stored_path))


def warehouse_candidates(relation: Relation, source: CatalogSource) -> list[str]:
    """The URNs that a warehouse connector could have given a relation, likeliest first."""
    instances = (source.platform_instance, source.platform_instance.lower())
    return [urn for platform in source.platforms for urn in _spellings(platform, instances, relation, source)]


def twin_candidates(relation: Relation, source: CatalogSource) -> list[str]:
    """The URNs that DataHub's dbt source could have given it. That source has its own instance setting."""
    return _spellings("dbt", (source.platform_instance, ""), relation, source)


def _spellings(
    platform: str, instances: tuple[str, str], relation: Relation, source: CatalogSource
) -> list[str]:
    names = [str(relation)]
    if source.platform in _WITHOUT_DATABASE:
        names.append(str(relation._replace(database="")))
    if source.platform == "bigquery" and (shard := _SHARD.fullmatch(relation.name)):
        names += [str(relation._replace(name=shard[1] + suffix)) for suffix in ("", "_yyyymmdd")]
    first, second = (f"{instance}." if instance else "" for instance in instances)
    spelt = [each for name in names for each in (first + name, first + name.lower(), second + name.lower())]
    if platform in UPPER_CASE_PLATFORMS:
        spelt += [first + name.upper() for name in names]
    return [dataset_urn(platform, name, source.env) for name in dict.fromkeys(spelt)]


def _decode(text: str) -> str:
    if "%" in text:
        for character, code in _RESERVED.items():
            text = text.replace(code, character)
    return text
