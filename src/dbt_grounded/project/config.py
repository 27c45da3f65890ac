"""Reads dbt_project.yml, and the settings in it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec
import yaml
from msgspec import inspect

from dbt_grounded.common.names import nearest
from dbt_grounded.errors import SettingsError
from dbt_grounded.project.settings import Settings

Switch = Literal["on", "warn", "off"]
DBT_FILTERS = ("as_bool", "as_number", "as_text", "as_native")


def read_yaml(file: Path) -> dict[str, Any]:
    try:
        content = yaml.load(file.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except (yaml.YAMLError, ValueError) as error:
        raise SettingsError(f"{file} is not valid YAML: {error}") from None
    if not isinstance(content, dict | None):
        raise SettingsError(f"{file} must hold a mapping.")
    return content or {}


def read_project_file(directory: Path) -> dict[str, Any]:
    """dbt_project.yml, unrendered, with the variables of vars.yml. Empty when there is none."""
    project_file, vars_file = directory / "dbt_project.yml", directory / "vars.yml"
    if not project_file.is_file():
        return {}
    config = read_yaml(project_file)
    if not config.get("vars") and vars_file.is_file():
        config["vars"] = read_yaml(vars_file).get("vars")
    return config


def package_folder(config: Mapping[str, Any], package: str) -> str:
    """Where an installed package is, from the project's folder."""
    return f"{config.get('packages-install-path', 'dbt_packages')}/{package}"


def project_vars(config: Mapping[str, Any]) -> dict[str, Any]:
    """The root project's variables: those scoped to it win over the global ones."""
    variables = config.get("vars")
    if not isinstance(variables, dict):
        return {}
    scoped = variables.get(config.get("name"))
    return {**variables, **scoped} if isinstance(scoped, dict) else variables


def parse_settings(raw: object, target: Mapping[str, Any] | None = None) -> Settings:
    """Check the value of `vars.grounded`. `target` is dbt's, for Jinja in values, where there is one."""
    tidied = _tidy({} if raw is None else raw, inspect.type_info(Settings), "vars.grounded", target)
    try:
        return msgspec.convert(tidied, Settings, strict=False)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$")
        raise SettingsError(f"vars.grounded{place.rstrip('`')}: {cause}.") from None


def emergency_switch() -> Switch:
    match os.environ.get("DBT_GROUNDED", "").strip().lower():
        case "" | "on":
            return "on"
        case "warn":
            return "warn"
        case "off":
            return "off"
        case other:
            raise SettingsError(f"DBT_GROUNDED is `{other}`; it can be on, warn or off.")


def env_var(name: str, default: str | None = None) -> str:
    """dbt's `env_var`. Settings end up in reports, so secrets stay out."""
    if name.startswith("DBT_ENV_SECRET") or name == "DATAHUB_GMS_TOKEN":
        raise SettingsError(f"the secret {name} cannot be used here")
    value = os.environ.get(name, default)
    if value is None:
        raise SettingsError(f"the environment variable {name} is not set")
    return value


def render(text: str, place: str, target: Mapping[str, Any] | None = None) -> str:
    if "{{" not in text and "{%" not in text:
        return text
    from jinja2 import StrictUndefined, TemplateError
    from jinja2.sandbox import SandboxedEnvironment

    jinja = SandboxedEnvironment(undefined=StrictUndefined)
    jinja.filters.update(dict.fromkeys(DBT_FILTERS, str))
    try:
        return jinja.from_string(text).render(env_var=env_var, **({"target": target} if target else {}))
    except (TemplateError, SettingsError, TypeError) as error:
        raise SettingsError(f"{place}: {error}.") from None


def _tidy(value: object, expected: inspect.Type, place: str, target: Mapping[str, Any] | None) -> object:
    """Render Jinja, undo YAML's booleans, and reject an unknown key with the nearest valid one."""
    if isinstance(value, str):
        value = render(value, place, target)
    match expected, value:
        case inspect.Metadata(type=inner), _:
            return _tidy(value, inner, place, target)
        case inspect.UnionType(types=(first, *_)), _ if value is not None:
            return _tidy(value, first, place, target)
        case inspect.StructType(fields=fields), Mapping():
            types = {field.name: field.type for field in fields}
            for key in value:
                _require_one_of(key, tuple(types), place, "key")
            # Dropping an empty selector would widen an `allow` entry.
            return {
                key: _tidy(item, types[key], f"{place}.{key}", target)
                for key, item in value.items()
                if item is not None or _refuse_empty(place, key)
            }
        case inspect.DictType(key_type=keys, value_type=items), Mapping():
            return {
                _tidy(key, keys, place, target): _tidy(
                    {} if item is None else item, items, f"{place}.{key}", target
                )
                for key, item in value.items()
            }
        case inspect.VarTupleType(item_type=items), _:
            listed = value if isinstance(value, list | tuple) else [value]
            return [_tidy(item, items, f"{place}[{index}]", target) for index, item in enumerate(listed)]
        case inspect.LiteralType(values=words), _:
            word = "off" if value is False else value  # YAML reads a bare `off` as false.
            _require_one_of(word, tuple(map(str, words)), place, "value")
            return word
        case inspect.DateType(), _ if not re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)):
            raise SettingsError(f"{place} is `{value}`. Write a day as 2027-06-30.")
        case inspect.StrType(), int() | float():
            return str(value)
    return value


def _refuse_empty(place: str, key: str) -> bool:
    if ".allow[" in place:
        raise SettingsError(f"{place}.{key} is empty. Give it a value or remove it.")
    return False


def _require_one_of(word: object, valid: tuple[str, ...], place: str, what: str) -> None:
    if word in valid:
        return
    if word == "token":
        hint = "The token comes only from DATAHUB_GMS_TOKEN or ~/.datahubenv."
    elif close := nearest(str(word), valid, limit=1):
        hint = f"Did you mean `{close[0]}`?"
    else:
        hint = f"Valid: {', '.join(valid)}."
    raise SettingsError(f"{place}: unknown {what} `{word}`. {hint}")
