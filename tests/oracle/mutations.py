"""Slips that people and language models make. Most break the query; the engine says which."""

import re

from tests.oracle.dice import COLUMN_NAMES, CTE_NAMES, TABLE_ALIASES
from tests.oracle.schema import TABLES

COLUMNS = sorted(
    {*COLUMN_NAMES, *(name for table in TABLES.values() for name in table)} - {"Full Name", "Code"}
)
MEMBERS = ["street", "city", "item", "one", "k"]
RELATIONS = sorted({*TABLES, *CTE_NAMES, *TABLE_ALIASES})


def _word(names):
    return rf"(?<!')\b(?:{'|'.join(names)})\b(?!')"


MUTATIONS = {
    "misspelt column": (_word(COLUMNS + MEMBERS), lambda word, random: word + "s"),
    "another column": (_word(COLUMNS + MEMBERS), lambda word, random: random.choice(COLUMNS)),
    "misspelt table": (_word(RELATIONS), lambda word, random: word + "_v2"),
    "another table": (_word(RELATIONS), lambda word, random: random.choice(RELATIONS)),
    "no qualifier": (_word(RELATIONS) + r"\.", lambda word, random: ""),
    "added qualifier": (
        rf"(?<= )(?<!as ){_word(COLUMNS)}",
        lambda word, random: f"{random.choice(RELATIONS)}.{word}",
    ),
    "no alias": (" as " + _word(COLUMNS), lambda word, random: ""),
    "no lateral": (r"lateral (?=\()", lambda word, random: ""),
    "no recursive": ("recursive ", lambda word, random: ""),
    "no quotes": ('"Code"', lambda word, random: "Code"),
}


def mutate(sql, random):
    for pattern, change in random.sample(list(MUTATIONS.values()), len(MUTATIONS)):
        if matches := list(re.finditer(pattern, sql)):
            match = random.choice(matches)
            return sql[: match.start()] + change(match.group(), random) + sql[match.end() :]
    return sql
