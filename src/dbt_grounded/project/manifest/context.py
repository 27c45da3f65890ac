"""The members of dbt's Jinja context that depend on neither the project nor the warehouse."""

import datetime
import hashlib
import itertools
import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, NoReturn
from zoneinfo import ZoneInfo

import yaml
from jinja2 import StrictUndefined, Undefined
from jinja2.utils import missing

_REQUIRED = object()


class Members:
    """An object of dbt's that we have only part of. Asking for the rest is an error, never a guess."""

    def __init__(self, title: str, /, **members: Any) -> None:
        self._title = title
        vars(self).update(members)

    def __getitem__(self, name: str) -> Any:
        if name not in vars(self):
            raise NotImplementedError(f"`{self._title}.{name}` is not available")
        return vars(self)[name]

    def get(self, name: str, default: object = None) -> Any:
        return self[name]


class DbtUndefined(Undefined):
    """A missing key or argument is empty, as in dbt. An unknown name is an error, since dbt may know it."""

    def __new__(cls, hint: str | None = None, obj: Any = missing, *more: Any, **named: Any) -> Any:
        return (StrictUndefined if hint is None and obj is missing else Undefined)(hint, obj, *more, **named)


class Returned(Exception):
    """dbt's `return()` leaves a macro with a value."""


class NodeConfig:
    """dbt's `config`. Calling it records the arguments in `given`."""

    def __init__(self, saved: Callable[[], Mapping[str, Any]], given: dict[str, Any]) -> None:
        self._saved, self._given = saved, given

    def __call__(self, *mappings: dict[str, Any], **options: Any) -> str:
        self._given.update(*mappings, **options)
        return ""

    def get(self, name: str, default: object = None, validator: object = None) -> Any:
        return self._given[name] if name in self._given else self._saved().get(name, default)

    def require(self, name: str, validator: object = None) -> Any:
        return _required(self.get(name, _REQUIRED), f"the config `{name}` is not set")

    def meta_get(self, name: str, default: object = None, validator: object = None) -> Any:
        return self.get("meta", {}).get(name, default)

    def meta_require(self, name: str, validator: object = None) -> Any:
        return _required(self.meta_get(name, _REQUIRED), f"the meta key `{name}` is not set")

    def persist_relation_docs(self) -> bool:
        return bool(self.get("persist_docs", {}).get("relation"))

    def persist_column_docs(self) -> bool:
        return bool(self.get("persist_docs", {}).get("columns"))


class BehaviorFlags:
    """dbt's `adapter.behavior`. An adapter's flags are off until dbt_project.yml turns them on."""

    def __init__(self, flags: Mapping[str, Any]) -> None:
        self._flags = flags

    def __getitem__(self, name: str) -> dict[str, bool]:
        """Templates test either the flag or its `no_warn`."""
        return {"no_warn": True} if self._flags.get(name) else {}


class Variables:
    """dbt's `var`. A value that is text is rendered, as in `"{{ ref('orders') }}"`."""

    def __init__(self, values: Mapping[str, Any], render: Callable[[str], str]) -> None:
        self._values, self._render = values, render

    def __call__(self, var_name: str, default: object = _REQUIRED) -> Any:
        if var_name not in self._values:
            return _required(default, f"the variable `{var_name}` is not in dbt_project.yml")
        value = self._values[var_name]
        return self._render(value) if isinstance(value, str) and "{" in value else value

    def has_var(self, var_name: str) -> bool:
        return var_name in self._values


def _required(value: object, message: str) -> Any:
    return _fail(message) if value is _REQUIRED else value


def _fail(message: str, *ignored: object) -> NoReturn:
    raise LookupError(message)


def _return(data: object) -> NoReturn:
    raise Returned(data)


def _nothing(*arguments: object, **options: object) -> str:
    return ""


def _or_default(convert: Callable[..., object]) -> Callable[..., object]:
    def attempt(value: object, default: object = None, **options: Any) -> object:
        with suppress(TypeError, ValueError, yaml.YAMLError):
            return convert(value, **options)
        return default

    return attempt


def _zip(*iterables: Iterable[object], default: object = None) -> object:
    return _or_default(lambda each: zip(*each, strict=False))(iterables, default)


def _public(module: object, names: Iterable[str]) -> Members:
    return Members(f"modules.{getattr(module, '__name__', '')}", **{n: getattr(module, n) for n in names})


BASE_CONTEXT: dict[str, Any] = {
    "execute": True,
    "invocation_id": "00000000-0000-0000-0000-000000000000",
    "run_started_at": datetime.datetime(2000, 1, 1, tzinfo=datetime.UTC),
    "thread_id": "MainThread",
    "return": _return,
    "log": _nothing,
    "print": _nothing,
    "exceptions": Members(
        "exceptions", warn=_nothing, raise_compiler_error=_fail, raise_not_implemented=_fail
    ),
    "try_or_compiler_error": lambda message, function, *arguments, **options: function(*arguments, **options),
    "fromjson": _or_default(json.loads),
    "tojson": _or_default(json.dumps),
    "fromyaml": _or_default(yaml.safe_load),
    "toyaml": _or_default(lambda value, sort_keys=False: yaml.safe_dump(value, sort_keys=sort_keys)),
    "set": _or_default(set),
    "set_strict": set,
    "zip": _zip,
    "zip_strict": zip,
    "local_md5": lambda value: hashlib.md5(value.encode(), usedforsecurity=False).hexdigest(),
    "validation": {"any": {}},
    "modules": Members(
        "modules",
        re=_public(re, re.__all__),
        datetime=_public(datetime, ("date", "datetime", "time", "timedelta", "tzinfo")),
        itertools=_public(itertools, (name for name in dir(itertools) if not name.startswith("_"))),
        pytz=Members("modules.pytz", timezone=ZoneInfo, utc=datetime.UTC, UTC=datetime.UTC),
    ),
}
