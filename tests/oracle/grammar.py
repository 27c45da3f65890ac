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


def _merged(common, own, without):
    if isinstance(common, dict):
        return {key: _merged(common.get(key), (own or {}).get(key), without) for key in common | (own or {})}
    if isinstance(common, list):
        return [entry for entry in common if entry not in without] + (own or [])
    return common if own is None else own


@cache
def grammar_of(dialect):
    files = (Path(__file__).with_name("grammars") / f"{name}.toml" for name in ("common", dialect))
    common, own = (tomllib.loads(file.read_text("utf-8")) for file in files)
    without = own.pop("without", [])
    return msgspec.convert(_merged(common, own, without), Grammar)
