"""Words in the form in which they are compared."""

import re

WORD = re.compile(r"[^\W_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_PLURAL = re.compile(r"(?<=[a-z]{2}[a-rt-z])s$")

_MONTHS = "january february march april may june july august september october november december"
MONTHS = _MONTHS.split()


def singular(word: str) -> str:
    return _PLURAL.sub("", re.sub(r"(?<=..)ies$", "y", word.casefold()))


def name_words(name: str) -> tuple[str, ...]:
    """The words of a column's name: `netRevenue` and `NET_REVENUES` both give `net`, `revenue`."""
    return tuple(map(singular, WORD.findall(_CAMEL_HUMP.sub(" ", name))))


def phrase(text: str) -> tuple[str, ...]:
    return tuple(WORD.findall(text.casefold()))
