"""Words in the form that they are compared in, and the lists in `words.toml`."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.resources import files

VOCABULARY = tomllib.loads(files(__package__).joinpath("words.toml").read_text(encoding="utf-8"))

WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_][^\W_]*")
_ACCENT = re.compile("[\u0300-\u036f]")
_WORD_OR_LINE = re.compile(rf"{WORD.pattern}|\n")
_PLURAL = re.compile(r"s(?<=[a-z]{2}[a-rt-z]s)\b")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ed|e)$")
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z])")


def phrases(text: str) -> list[str]:
    return [phrase.strip() for phrase in text.split(",")]


def fold(text: str) -> str:
    """Lower case without accents."""
    return text.lower() if text.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold()))


def searchable(text: str) -> str:
    """Folded words in the singular, one space apart. Lines stay lines, so a whole column is one call."""
    return _PLURAL.sub("", " ".join(_WORD_OR_LINE.findall(fold(text)))).replace(",", "")


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """What `score`, `scores` and `scored` share. The word is already folded."""
    return _ENDING.sub("", _PLURAL.sub("", re.sub(r"(?<=..)ies$", "y", word)))


def stems(text: str) -> list[str]:
    return [stem(word) for word in WORD.findall(fold(_CAMEL_HUMP.sub(" ", text)))]


def listed(name: str) -> frozenset[str]:
    return frozenset(phrases(VOCABULARY["lists"][name]))


@cache
def listed_stems(name: str) -> frozenset[str]:
    return frozenset(map(stem, listed(name)))


def meanings(section: str) -> dict[str, str]:
    """Each phrase of a section, with the key that it stands under."""
    return {phrase: key for key, text in VOCABULARY[section].items() for phrase in phrases(text)}


def any_of(options: Iterable[str]) -> str:
    """A pattern for any of some literal phrases, the longest first."""
    return "|".join(re.escape(option) for option in sorted(options, key=len, reverse=True))


def says_any(text: str, wanted: frozenset[str]) -> bool:
    spaced = f" {' '.join(WORD.findall(fold(text)))} "
    return any(f" {phrase} " in spaced for phrase in wanted)


CUES = meanings("cues")
FILLER = listed_stems("grammar") | listed_stems("filler")
