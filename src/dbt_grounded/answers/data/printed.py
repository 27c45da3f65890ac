"""Values as tools print them: JSON, JSON lines, or Python's own notation."""

import ast
import json
import re
from contextlib import suppress
from itertools import islice

import msgspec

_START = re.compile(r"^\s?[\[{]|(?:(?<=: )|(?<=>))(?:\[\s{0,20}[{\[(\]]|\{\s{0,20}\")", re.MULTILINE)
_WRAPPED = re.compile(r"\b(?:Decimal|UUID|Timestamp|np\.\w{1,10})\(('[^']{0,60}'|[-\d.e]{1,40})[^()]{0,40}\)")
_DATE = re.compile(r"\bdatetime\.date(?:time)?\((\d{4}), (\d\d?), (\d\d?)[^()]{0,60}(?:\([^()]{0,60}\))?\)")
_MOST_STARTS = 3
_LONGEST_PYTHON = 2_000_000
_UNREADABLE = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


def value_in(text: str) -> object:
    """The list or object that a text holds, perhaps among lines of prose. None if there is none."""
    end = max(text.rfind("]"), text.rfind("}")) + 1
    for start in islice(_START.finditer(text, 0, end), _MOST_STARTS):
        if (value := decoded(text[start.start() : end].strip())) is not None:
            return value
    return None


def decoded(text: str) -> object:
    with suppress(*_UNREADABLE):
        return msgspec.json.decode(text)
    with suppress(*_UNREADABLE):
        return msgspec.json.Decoder().decode_lines(text) or None
    with suppress(*_UNREADABLE):
        # Only this reader takes NaN. A note may follow the rows, but no more rows.
        value, end = json.JSONDecoder().raw_decode(text)
        return (
            value if not text[end:].lstrip().startswith((",", "{", '["')) and '":' not in text[end:] else None
        )
    with suppress(*_UNREADABLE):
        if len(text) < _LONGEST_PYTHON:
            return ast.literal_eval(_WRAPPED.sub(r"\1", _DATE.sub(r"'\1-\2-\3'", text)))
    return None
