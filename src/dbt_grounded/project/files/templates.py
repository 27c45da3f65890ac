"""Renders Airflow's Jinja as far as it is the same on every run."""

import re
from typing import Any, NoReturn

from jinja2 import FunctionLoader, StrictUndefined
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment

from dbt_grounded.project.files.constants import Value
from dbt_grounded.project.files.search_path import SearchPath
from dbt_grounded.project.files.text import Text, UnknownError, outside_quotes

# Private-use characters stand for what only a run knows.
_DATE, _ANYTHING = "\ue000", "\ue001"
_DATE_NAME = re.compile(r"(\w+_)?(ds|ts)(_nodash\w*)?|\w+_date(_success)?|\w*data_interval_\w+|macros")
_DATE_FILTERS = ("ds", "ds_nodash", "ts", "ts_nodash", "ts_nodash_with_tz")
_UNFILLED = outside_quotes(rf'"[\w :-]*{_DATE}[\w :-]*"|[\w.]*[{_DATE}{_ANYTHING}][\w.]*')


class _DecidesError(Exception):
    pass


class _Later:
    """A value that only a run knows. So is anything computed from it, and it cannot decide a branch."""

    def __init__(self, mark: str) -> None:
        self._mark = mark

    def __str__(self) -> str:
        return self._mark

    def __getattr__(self, name: str) -> "_Later":
        # Jinja's sandbox and Python's protocols ask for these.
        if name.startswith(("_", "jinja_")) or name in ("unsafe_callable", "alters_data"):
            raise AttributeError(name)
        return self

    def _derive(self, *arguments: object, **keywords: object) -> "_Later":
        return self

    def _decide(self, *arguments: object) -> NoReturn:
        raise _DecidesError

    __call__ = __getitem__ = __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __floordiv__ = _derive
    __bool__ = __iter__ = __len__ = __contains__ = __eq__ = __ne__ = __lt__ = __gt__ = _decide


class _Params(dict[str, Any]):
    def __missing__(self, key: str) -> _Later:
        return _Later(_ANYTHING)


class _Run(Context):
    def resolve_or_missing(self, key: str) -> Any:
        if key in self:
            return super().resolve_or_missing(key)
        return _Later(_DATE if _DATE_NAME.fullmatch(key) else _ANYTHING)


def render(template: Text, params: dict[str, Value], path: SearchPath) -> Text:
    """A date is a value wherever it is not part of a name. Other run-time values must be in quotes."""
    if not re.search(r"\{[{%#]", template.value):
        return template
    # What a tag writes is placed at its start, and not at a word inside it that happens to be the same.
    outline = template.sub(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}", lambda _: " { ")
    sql = outline.rendered_as(_jinja(template, params, path))

    def fill(match: re.Match[str]) -> str | None:
        if not match["bare"]:
            return None
        if match[0] == _DATE or match[0].startswith('"'):
            return "'2000-01-01'"
        place = sql.offsets[match.start()]
        raise UnknownError("is built at run time, from a template value that is not in quotes", place)

    return sql.sub(_UNFILLED, fill).sub(f"[{_DATE}{_ANYTHING}]", lambda _: "0")


def _jinja(template: Text, params: dict[str, Value], path: SearchPath) -> str:
    loader = FunctionLoader(lambda name: file.code if (file := path.find(name)) else None)
    jinja = SandboxedEnvironment(loader=loader, undefined=StrictUndefined, extensions=["jinja2.ext.do"])
    jinja.context_class = _Run
    jinja.filters.update(dict.fromkeys(_DATE_FILTERS, lambda _: _Later(_DATE)))
    jinja.globals["params"] = _plain(params)
    try:
        return jinja.from_string(template.value).render()
    except _DecidesError:
        reason = "is built at run time, by a template that branches on a value of the run"
    except Exception as error:  # A template can raise anything.
        reason = f"is a template that cannot be rendered: {type(error).__name__}: {error}"
    raise UnknownError(reason, template.start)


def _plain(value: Value) -> object:
    match value:
        case Text(value="True" | "False" as word):
            return word == "True"
        case Text(value=text):
            return int(text) if re.fullmatch(r"0|[1-9][0-9]{0,17}", text) else text
        case list():
            return list(map(_plain, value))
        case dict():
            return _Params({key: _plain(item) for key, item in value.items()})
    return _Later(_ANYTHING)
