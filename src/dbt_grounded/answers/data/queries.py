"""Take column names from a result's SQL."""

import re

_QUOTED = re.compile(r"'[^']*'|--.*")
_PIECE = re.compile(r"[(),]|\bselect\b|\bfrom\b|[^\W\d]\w*|\*", re.IGNORECASE)


def selected_names(sql: str) -> list[str]:
    """The name of each selected column: its alias, or else its words, as in `sum_amount`."""
    items: list[list[tuple[int, str]]] = []
    depth, is_open = 0, False
    for piece in _PIECE.findall(_QUOTED.sub(" ", sql)):
        word = piece.lower()
        depth += (word == "(") - (word == ")")
        if not depth and word in ("select", "from"):
            if items and word == "from":
                break
            is_open, items = word == "select", [[]] * (word == "select")
        elif is_open and not depth and word == ",":
            items.append([])
        elif is_open and word not in "(),*":
            items[-1].append((depth, piece))
    return [item[-1][1] if item and not item[-1][0] else "_".join(word for _, word in item) for item in items]
