"""Words in the form in which they are compared."""

import re
from functools import lru_cache
from unicodedata import normalize

WORD = re.compile(r"[^\W_]+(?:[\u0300-\u036f]+[^\W_]*)*")
"""An accent may be a character of its own."""
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_PLURAL = re.compile(r"(?<=[a-z]{2}[a-rt-z])s$")

_MONTHS = "january february march april may june july august september october november december"
MONTHS = _MONTHS.split()


def composed(text: str) -> str:
    """The text with each accent joined to its letter."""
    return normalize("NFC", text)


def folded(text: str) -> str:
    return composed(text).casefold()


@lru_cache(maxsize=4096)
def singular(word: str) -> str:
    return _PLURAL.sub("", re.sub(r"(?<=..)ies$", "y", folded(word)))


def name_words(name: str) -> tuple[str, ...]:
    """The words of a column's name: `netRevenue` and `NET_REVENUES` both give `net`, `revenue`."""
    return tuple(map(singular, WORD.findall(_CAMEL_HUMP.sub(" ", name))))


def phrase(text: str) -> tuple[str, ...]:
    return tuple(WORD.findall(folded(text)))
