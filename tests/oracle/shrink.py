"""Cuts a query down for as long as it still shows the same disagreement."""

import re
import time

from tests.oracle.generator import RECURSION_LIMIT
from tests.oracle.judge import judge

TOKEN = re.compile(r"""\s*(?:'[^']*'|"[^"]*"|`[^`]*`|\w+|::|\|\||->>?|[<>:]=|<>|\S)""")


def signature(verdict):
    """What two verdicts share when they probably have one cause."""
    detail = {"missed mistake": verdict.expected, "missed leak": "", "false leak": "", "wrong names": ""}
    text = re.sub(
        r"JOIN .*(?=ambiguous|using identifier)", "", detail.get(verdict.kind, verdict.got)
    )  # ClickHouse
    words = re.sub(r"""(["'`]).*?\1|\S*[\d.]\S*""", "_", text)
    return verdict.kind, words[:50]


def cuts(tokens):
    """Shorter queries: without a run of tokens, with a literal for it, or with nothing but it."""
    spans = []
    for start in range(len(tokens)):
        depth = 0
        for end in range(start, len(tokens)):
            depth += (tokens[end][-1] in "([{") - (tokens[end][-1] in ")]}")
            if depth < 0:
                break
            ends_clause = end + 1 == len(tokens) or re.fullmatch(
                r"[,)]|from|where|group|order|union|select|on|using|(left|right|full|cross|natural|inner|join)|as",
                tokens[end + 1].strip(),
            )
            if depth == 0 and (ends_clause or end - start < 2):
                spans.append((start, end + 1))
    for start, end in sorted(spans, key=lambda span: span[0] - span[1]):
        if tokens[start].strip() in ("select", "with") and end - start < len(tokens):
            yield tokens[start:end]
        if tokens[start].strip() in ("from", "select") or tokens[start - 1] == ".":
            continue
        yield tokens[:start] + tokens[end:]
        if end - start > 3:
            yield [*tokens[:start], " leads" if tokens[start].strip() == "(" else " null", *tokens[end:]]


def shrink(engine, verdict, seconds=5):
    if verdict.kind == "false leak":
        return verdict  # Only the generator knows that a column is clean, and only of the whole query.
    tried, deadline = set(), time.monotonic() + seconds
    while True:
        for tokens in cuts(TOKEN.findall(verdict.sql)):
            sql = "".join(tokens).strip()
            if sql in tried or not sql.startswith(("select", "with", "from")) or is_unfit(sql):
                continue
            tried.add(sql)
            if time.monotonic() > deadline:
                return verdict
            smaller = judge(engine, sql)
            if signature(smaller) == signature(verdict):
                verdict = smaller
                break
        else:
            return verdict


def is_unfit(sql):
    """It may never end, or has become an oddity that nobody writes."""
    endless = "recursive" in sql and not sql.count("hop + 1") == sql.count(RECURSION_LIMIT) > 0
    return endless or re.search(r"(select|on|,)\s*(from|select|\(\s*\)|\)|$)", sql)
