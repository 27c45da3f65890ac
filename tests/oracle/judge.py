"""Holds the analysis of one query against what an engine does with it."""

import re
from pathlib import Path
from random import Random
from typing import NamedTuple

from dbt_grounded.sql.analyse import analyse
from dbt_grounded.sql.facts import Context
from tests.oracle import schema
from tests.oracle.engines import Refusal
from tests.oracle.generator import generate
from tests.oracle.grammar import grammar_of
from tests.oracle.mutations import mutate

AGREEMENTS = ("valid", "invalid", "no opinion")


class Verdict(NamedTuple):
    kind: str
    """One of AGREEMENTS, or the way in which we are wrong."""
    sql: str
    expected: str = ""
    got: str = ""
    markers: int = 0
    """How many personal values were seen coming out."""

    def __str__(self):
        return f"{self.kind}\n  {self.sql}\n  engine: {self.expected}\n  us:     {self.got}"


def trial(engine, seed, analyse=analyse):
    """Judges the query of this seed. Every other one is mutated first."""
    query = generate(seed, grammar_of(engine.dialect))
    if seed % 2:
        return judge(engine, mutate(query.sql, Random(seed)), analyse=analyse)
    return judge(engine, query.sql, query.fields, analyse)


def written(dialect):
    """The queries that were written by hand."""
    files = (Path(__file__).with_name("queries") / f"{name}.sql" for name in ("common", dialect))
    lines = [line for file in files for line in file.read_text("utf-8").splitlines() if line[:2] != "--"]
    has_schemas = "schemas" in grammar_of(dialect).features
    return [line for line in lines if has_schemas or not re.search(r"shop\.|_schema\.", line)]


def judge(engine, sql, fields=(), analyse=analyse):
    answer = engine.ask(sql)
    shapes = schema.shapes(grammar_of(engine.dialect).literals)

    def shape_of(relation):
        return shapes.get(relation.name.lower()) if relation.schema.lower() == schema.SCHEMA else None

    try:
        analysis = analyse(sql, Context(engine.dialect, engine.database, schema.SCHEMA), shape_of)
    except Exception as error:
        return Verdict("crash", sql, got=repr(error))
    if isinstance(answer, Refusal):
        if not answer.about_a_name:
            return Verdict("no opinion", sql, answer.message)
        stopped = analysis.mistakes or analysis.failure
        return Verdict("invalid" if stopped else "missed mistake", sql, answer.message, "no mistake")
    if gap := analysis.failure or next(iter(analysis.gaps), None):
        return Verdict("not analysed", sql, "runs", gap.reason)
    for mistake in analysis.mistakes:
        if not overlooks(engine, sql, mistake.reference):
            return Verdict("false alarm", sql, "runs", f"{mistake.kind} {mistake.reference.name!r}")
    if analysis.mistakes:
        return Verdict("no opinion", sql, "does not look at the name")
    if not analysis.results or analysis.results[-1].open:
        return Verdict("not analysed", sql, "runs", "The columns are not all known")
    return judge_outputs(sql, answer, analysis, fields)


def overlooks(engine, sql, reference):
    """Some engines take any name at all in a CTE that nothing reads, and DuckDB does in RENAME."""
    before, after = sql[: reference.offset], sql[reference.end :]
    suspect = "with " in before or before.endswith("rename (")
    return suspect and not isinstance(engine.ask(f"{before}no_such_name{after}"), Refusal)


def judge_outputs(sql, answer, analysis, fields):
    outputs = analysis.results[-1].columns
    names = [output.name for output in outputs]
    if len(names) != len(answer.names) or not all(map(same_name, answer.names, names)):
        return Verdict("wrong names", sql, str(answer.names), str(names))
    markers = 0
    for position, output in enumerate(outputs):
        values = [row[position] for row in answer.rows]
        for name, seen, flows in parts(output, values):
            claimed = origins(flows, analysis)
            markers += len(seen)
            if seen - claimed:
                return Verdict("missed leak", sql, f"{name} holds {dotted(seen)}", dotted(claimed))
        # The generator's word on a column counts only if it was right about all their names.
        foreseen = foresaw(fields, answer.names) and not fields[position].personal
        claimed = origins(all_flows(output), analysis)
        if claimed and (foreseen or output.name.startswith("clean")) and not marked(values):
            return Verdict("false leak", sql, f"column {position + 1} is clean", dotted(claimed))
    return Verdict("valid", sql, markers=markers)


def same_name(theirs, ours):
    """An engine that names an expression by printing it back has its own way, which nothing can rely on."""
    is_printed = not re.fullmatch(r"\w+|Full Name|\?column\?", theirs, re.IGNORECASE) or theirs.isdigit()
    return is_printed or re.fullmatch(rf"{re.escape(theirs)}([_:]\d+)*", ours, re.IGNORECASE)


def foresaw(fields, names):
    return len(fields) == len(names) and all(
        field.name is None or field.name.lower() == name.lower()
        for field, name in zip(fields, names, strict=True)
    )


def parts(output, values):
    """The column, then each struct field that we follow: its name, the origins seen in it, and its flows."""
    yield output.name, marked(values), all_flows(output)
    for field in output.fields:
        members = [value.get(field.name) for value in values if isinstance(value, dict)]
        for name, seen, flows in parts(field, members):
            yield f"{output.name}.{name}", seen, [*output.flows, *flows]


def all_flows(output):
    return [*output.flows, *(flow for field in output.fields for flow in all_flows(field))]


def marked(values):
    text = str(values)
    return {origin for origin, marker in schema.MARKERS.items() if marker in text}


def origins(flows, analysis):
    """The personal columns that these flows hold, or are a part of."""
    paths = {(analysis.tables[flow.table].name.lower(), *flow.path) for flow in flows}
    return {
        origin
        for origin in schema.PERSONAL
        if any(origin[: len(path)] == path[: len(origin)] for path in paths)
    }


def dotted(origins):
    return ", ".join(sorted(map(".".join, origins))) or "nothing personal"
