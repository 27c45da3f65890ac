"""Lays out, for each sensitive column, the tree of all that it reaches."""

from collections.abc import Iterator

from msgspec import Struct

from dbt_grounded.findings import ColumnPath, Report
from dbt_grounded.reports.copies import Copy, copies_in
from dbt_grounded.reports.html.custody import CustodyRow, rows_of

_MOST_ENDS = 80
_MOST_PICTURES = 500
_MOST_ROWS = 3000
"""In the tables of all pictures together. Each model's own page always has its rows."""
_WIDEST = 1000
_LONGEST_LABEL = 60
# In pixels.
_LETTER, _PADDING, _GAP, _SPACE = 7.3, 24, 44, 8
_TWO_LINES, _ONE_LINE = 40, 24
_GRAVITY = ("error", "warn", "allowed", "declassified")


class Box(Struct):
    """A column. `state` is `origin`, one of `_GRAVITY`, or `passing` if the report does not have it."""

    table: str
    column: str
    parent: "Box | None" = None
    state: str = "passing"
    model: str = ""
    children: dict[str, "Box"] = {}
    x: int = 0
    y: int = 0
    width: int = 0
    height: int = _TWO_LINES
    link: str = ""
    """The SVG path from its parent."""

    @property
    def one_line(self) -> bool:
        return self.height == _ONE_LINE


class Picture(Struct):
    origin: str
    classification: str
    state: str
    reached: int
    refused: int
    left_out: int
    boxes: list[Box]
    width: int
    height: int
    rows: list[CustodyRow] = []


class _End(Struct):
    state: str
    model: str
    column_path: ColumnPath
    copy: Copy | None = None


def pictures(report: Report) -> list[Picture]:
    """Those that end in an error come first, and only the first few hundred are drawn."""
    by_origin: dict[tuple[str, str], dict[tuple[str, ...], _End]] = {}
    for classification, end in _ends(report):
        by_origin.setdefault((end.column_path.origin, classification), {}).setdefault(
            end.column_path.hops, end
        )
    gravest = sorted(
        by_origin.items(),
        key=lambda each: (min(_GRAVITY.index(end.state) for end in each[1].values()), -len(each[1]), each[0]),
    )
    drawn, rows = [], 0
    for key, by_hops in gravest[:_MOST_PICTURES]:
        ends = sorted(by_hops.values(), key=_order)
        drawn.append(picture := _picture(*key, ends))
        if rows < _MOST_ROWS:
            picture.rows = rows_of(end.copy for end in ends[:_MOST_ENDS] if end.copy)
            rows += len(picture.rows)
    return drawn


def _order(end: _End) -> tuple[object, ...]:
    return _GRAVITY.index(end.state), len(end.column_path.hops), end.column_path.hops


def _ends(report: Report) -> Iterator[tuple[str, _End]]:
    for model in report.models:
        for copy in copies_in(model):
            is_declassified = copy.standing == "declassified"
            state = "warn" if copy.standing == "grace" else copy.standing
            # An abridged report has shortened all paths but those of the declassified columns.
            for path in (
                copy.paths.first(1 if report.abridged else _MOST_ENDS) if is_declassified else copy.paths
            ):
                yield (
                    copy.classification,
                    _End(state if state in _GRAVITY else "allowed", model.id, path, copy),
                )
        # What is left are the uses of a strict classification, which make no copy.
        for finding in (*model.findings, *model.implied, *model.waived):
            state = "allowed" if finding.waiver else finding.severity
            for column_path in finding.paths if finding.rule == "sensitive-output" else ():
                yield finding.classification, _End(state, model.id, column_path)


def _picture(origin: str, classification: str, ends: list[_End]) -> Picture:
    by_hops = {end.column_path.hops: end for end in ends}
    root = _box(origin, None)
    root.state = "origin"
    for end in ends[:_MOST_ENDS]:
        box = root
        for depth, hop in enumerate(end.column_path.hops, 1):
            if hop not in box.children:
                child = box.children[hop] = _box(hop, box)
                if known := by_hops.get(end.column_path.hops[:depth]):
                    child.state, child.model = known.state, known.model
            box = box.children[hop]
    boxes = _placed(root)
    return Picture(
        origin,
        classification,
        ends[0].state,
        reached=len(ends),
        refused=sum(end.state in ("error", "warn") for end in ends),
        left_out=max(0, len(ends) - sum(bool(box.model) for box in boxes) - (() in by_hops)),
        boxes=boxes,
        width=max(box.x + box.width for box in boxes) + 2,
        height=max(box.y + box.height for box in boxes) + 2,
    )


def _box(name: str, parent: Box | None) -> Box:
    table, _, column = name.rpartition(".")
    table, column = (
        text if len(text) <= _LONGEST_LABEL else f"…{text[1 - _LONGEST_LABEL :]}" for text in (table, column)
    )
    return Box(table, column, parent)


def _placed(root: Box) -> list[Box]:
    """From left to right where that fits a page, else from the top down."""
    boxes, waiting = [], [root]
    while waiting:
        boxes.append(box := waiting.pop())
        waiting += reversed(box.children.values())
    _across(boxes)
    if any(box.x + box.width > _WIDEST for box in boxes):
        _down(boxes)
    return boxes


def _across(boxes: list[Box]) -> None:
    """A step downstream is a column. A box shares its row with its first child."""
    level, x = boxes[:1], 1
    while level:
        width = max(_width(text) for box in level for text in (box.table, box.column))
        for box in level:
            box.x, box.width = x, width
        level, x = [child for box in level for child in box.children.values()], x + width + _GAP
    row = 0
    for box in boxes:
        box.y = 1 + row * (_TWO_LINES + _SPACE)
        row += not box.children
        if parent := box.parent:
            turn = f"h10q12 0 12 12V{box.y + 8}q0 12 12 12" if box.y > parent.y else ""
            box.link = f"M{parent.x + parent.width} {parent.y + _TWO_LINES // 2}{turn}H{box.x}"


def _down(boxes: list[Box]) -> None:
    """Each box has a row and one line, and only a fork is indented."""
    for row, box in enumerate(boxes):
        box.y = 1 + row * (_ONE_LINE + _SPACE)
        box.width, box.height = _width(f"{box.table}.{box.column}"), _ONE_LINE
        if parent := box.parent:
            forks = len(parent.children) > 1
            box.x = parent.x + _GAP * forks
            way = f"V{box.y}q0 12 12 12H{box.x}" if forks else f"V{box.y}"
            box.link = f"M{parent.x + 16} {parent.y + _ONE_LINE}{way}"


def _width(text: str) -> int:
    return int(len(text) * _LETTER) + _PADDING
