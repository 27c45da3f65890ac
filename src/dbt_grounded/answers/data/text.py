"""Tables in text: Markdown, the boxes that consoles draw, aligned columns and CSV."""

import csv
import io
import re
from collections import Counter
from itertools import groupby

from dbt_grounded.answers.data.table import ResultTable
from dbt_grounded.errors import GroundedError

_BAR = re.compile(r"(?<!\\)[|│┃║┆]")
_RULE = re.compile(r"[-=\s|+:\u2500-\u257f]+")
_STROKE = re.compile(r"[-=─━═╌]")
_GAP = re.compile(r"\s{2,}")
_SQL_TYPE = re.compile(
    r"varchar|u?int\d*|bigint|double|float|boolean|date|timestamp.*|decimal.*|str|[if]\d\d|"
)
_FOOTER = re.compile(r"\(?\d+ rows?\b.*|\[\d+ rows x.*")
_ELLIPSIS = {"...", "…", "·", "⋮", ".."}
_DELIMITERS = ",;\t|"


def drawn_tables(text: str) -> list[ResultTable]:
    """Tables with a rule under their header, wherever they stand in the text."""
    found = []
    for is_drawn, group in groupby(text.splitlines(), lambda line: bool(_BAR.search(line)) or _is_rule(line)):
        lines = list(group)
        if is_drawn and any(map(_is_rule, lines)) and (rows := _barred_rows(lines)):
            if len(rows) > 1 and any(rows[1]) and all(map(_SQL_TYPE.fullmatch, rows[1])):
                del rows[1]
            found.append(_table(rows))
    return found


def aligned_table(text: str) -> ResultTable | None:
    """Columns aligned with spaces, as pandas and sqlite print them."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    ruled = any(map(_is_rule, lines[:2]))
    rows = [_GAP.split(line) for line in lines if not _is_rule(line) and not _FOOTER.fullmatch(line)]
    if len(rows) > 1 and all(row[0].isdigit() and len(row) == len(rows[0]) + 1 for row in rows[1:]):
        rows[1:] = [row[1:] for row in rows[1:]]  # An index, which has no name.
    if len({len(row) for row in rows}) != 1 or not (ruled or (len(rows) > 1 and len(rows[0]) > 1)):
        return None
    return _table(rows)


def delimited_table(text: str) -> ResultTable | None:
    """CSV with any usual separator. Titles above the header and notes below the rows are skipped."""
    text = re.sub(r"\Asep=.\r?\n", "", text)
    delimiter = max(_DELIMITERS, key=lambda mark: _regularity(text[:20_000], mark))
    rows = [row for row in _records(text, delimiter) if any(row)]
    if not rows:
        return None
    if len(rows[0]) == 1 and all(len(row) == 1 for row in rows):
        return _table(rows)
    filled = [sum(map(bool, row)) for row in rows]
    width = Counter(len(row) for row in rows if len(row) > 1).most_common(1)[0][0]
    fullest = max(filled[:20])
    start = next(
        i
        for i, row in enumerate(rows)
        if filled[i] == fullest or (filled[i] > fullest / 2 and filled[i] > 1 and len(row) >= width)
    )
    rows = rows[start:]
    while len(rows[-1]) == 1 and len(rows) > 1:
        rows.pop()
    width = len(rows[0])
    rows = [row if any(row[width:]) else (row + [""] * width)[:width] for row in rows]
    return _table(rows, decimal_comma=delimiter == ";")


def _records(text: str, delimiter: str) -> list[list[str]]:
    try:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        return [list(map(str.strip, row)) for row in reader]
    except csv.Error as error:
        raise GroundedError(f"The CSV cannot be read: {error}.") from error


def _regularity(sample: str, delimiter: str) -> tuple[int, int]:
    widths = Counter(len(row) for row in _records(sample, delimiter) if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _is_rule(line: str) -> bool:
    return bool(_RULE.fullmatch(line)) and len(_STROKE.findall(line)) > 1


def _barred_rows(lines: list[str]) -> list[list[str]]:
    rows = [[cell.strip(" *`\t") for cell in _BAR.split(line)] for line in lines if not _is_rule(line)]
    if rows and not rows[0][0] and not rows[0][-1]:
        rows = [row[1 : -1 if not row[-1] else None] for row in rows]
    return [row for row in rows if row]


def _table(rows: list[list[str]], decimal_comma: bool = False) -> ResultTable:
    header, *rest = rows
    rest = [
        row
        for row in rest
        if row != header and not (row[0][:1] in "(0123456789" and _FOOTER.fullmatch(row[0]))
    ]
    body = [row for row in rest if not _ELLIPSIS.issuperset(row)]
    table = ResultTable(header, body, decimal_comma)
    table.truncated = len(body) < len(rest)
    return table
