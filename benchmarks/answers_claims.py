"""Accuracy of the answer check on labelled statements: python -m benchmarks.answers_claims claims.jsonl

Tables are split by a hash of their id. Rules are written against the development part alone.
"""

import hashlib
import json
import sys
from collections import Counter
from pathlib import Path

from dbt_grounded.answers import verify_data_grounding


def load(path, part):
    cases = map(json.loads, Path(path).read_text(encoding="utf-8").splitlines())
    return [case for case in cases if part_of(case) == part]


def part_of(case):
    return "development" if hashlib.sha256(case["table_id"].encode()).digest()[0] % 5 < 3 else "unread"


def check(case):
    data = {"columns": case["columns"], "rows": case["rows"]}
    return verify_data_grounding(case["answer"], data, title=case.get("title"), question=case.get("question"))


def measure(cases):
    """Each figure as (hits, out of)."""
    tabfact, others = Counter(), Counter()
    for case in cases:
        (tabfact if case["source"] == "tabfact" else others)[case["label"], check(case).verdict] += 1

    def labelled(label):
        return sum(count for (truth, _), count in others.items() if truth == label)

    decided = sum(count for (_, verdict), count in tabfact.items() if verdict != "unverifiable")
    right = sum(count for (label, verdict), count in tabfact.items() if label == verdict)
    return {
        "TabFact decided": (decided, tabfact.total()),
        "TabFact right": (right, decided),
        "true answers contradicted": (others["supported", "contradicted"], labelled("supported")),
        "false D2T answers caught": (others["contradicted", "contradicted"], labelled("contradicted")),
    }


if __name__ == "__main__":
    for part in sys.argv[2:] or ("development", "unread"):
        for name, (hits, total) in measure(load(sys.argv[1], part)).items():
            print(f"{part:12} {name:26} {hits:4} of {total:4}  {hits / total:6.1%}")
