"""What each engine's SQL may contain. The files in grammars/ add to common.toml, which explains them."""

import tomllib
from functools import cache
from pathlib import Path

import msgspec


class Generated(msgspec.Struct):
    """A table function or a pivot, and the kinds of the columns that it gives."""

    sql: str
    columns: dict[str, str]


class Grammar(msgspec.Struct, forbid_unknown_fields=True):
    quote: str
    features: set[str]
    joins: list[str]
    set_operators: list[str]
    literals: dict[str, str]
    forms: dict[str, list[str]]
    expansions: list[Generated] = []
    reshapes: list[Generated] = []


def _merged(common, own):
    if isinstance(common, dict):
        return common | {key: _merged(common.get(key), value) for key, value in own.items()}
    return common + own if isinstance(common, list) else own


@cache
def grammar_of(dialect):
    files = (Path(__file__).with_name("grammars") / f"{name}.toml" for name in ("common", dialect))
    return msgspec.convert(_merged(*(tomllib.loads(file.read_text("utf-8")) for file in files)), Grammar)
