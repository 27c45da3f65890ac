"""Decides whether a wrong name is clearly a misspelling of one real name.

This is stricter than "Did you mean", because nobody reviews the choice: `min_price` is close to
`max_price`, and means something else.
"""

import re
from collections.abc import Iterable

from rapidfuzz.distance import OSA

from dbt_grounded.fixes.editable import NoFixError

_MOST_SLIPS = 2


def only_candidate(name: str, candidates: Iterable[str]) -> str:
    distinct = {each.lower(): each for each in candidates}
    close = [each for each in distinct.values() if is_misspelling(name, each)]
    if len(close) > 1:
        raise NoFixError(f"it could be {' or '.join(f'`{each}`' for each in sorted(close))}")
    if not close:
        raise NoFixError("it is not clearly a misspelling of one name")
    return close[0]


def is_misspelling(written: str, real: str) -> bool:
    """Whether they differ only in underscores, or by one slip in each of at most two words."""
    written, real = written.lower(), real.lower()
    if written == real or re.findall(r"\d+", written) != re.findall(r"\d+", real):
        return False
    if written.replace("_", "") == real.replace("_", ""):
        return True
    ours, theirs = written.split("_"), real.split("_")
    if len(ours) != len(theirs):
        return False
    differing = [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]
    return len(differing) <= _MOST_SLIPS and all(_is_slip(*pair) for pair in differing)


def _is_slip(written: str, real: str) -> bool:
    """In a short word, one other letter makes another word, as in `date` and `rate`."""
    if OSA.distance(written, real) != 1:
        return False
    if sorted(written) == sorted(real):
        return True
    return max(len(written), len(real)) >= (5 if len(written) == len(real) else 4)


def spelled_like(written: str, real: str, quoted: bool) -> str:
    """The real name in the author's letter case, since a catalog seldom keeps the warehouse's."""
    if not re.fullmatch(r"[\w $-]+" if quoted else r"[^\W\d][\w$]*", real):
        raise NoFixError(f"`{real}` needs quotes or escapes")
    if written.isupper() and real.islower():
        return real.upper()
    return real.lower() if written.islower() and real.isupper() and not quoted else real
