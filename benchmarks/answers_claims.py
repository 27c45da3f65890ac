"""Score labelled statements with no model: python -m benchmarks.answers_claims claims.jsonl"""

import json
import sys
from collections import Counter
from pathlib import Path

from dbt_grounded.answers import verify_data_grounding


def measure(path):
    """Each figure for the FeTaQA and D2T answers, as (count, out of)."""
    verdicts = {"supported": Counter(), "contradicted": Counter()}
    for case in map(json.loads, Path(path).read_text(encoding="utf-8").splitlines()):
        if case["source"] != "tabfact":
            data = {"columns": case["columns"], "rows": case["rows"]}
            context = {"title": case.get("title"), "question": case.get("question")}
            verdicts[case["label"]][verify_data_grounding(case["answer"], data, **context).verdict] += 1
    true, false = verdicts["supported"], verdicts["contradicted"]
    return {
        "True answers contradicted": (true["contradicted"], true.total()),
        "True answers supported": (true["supported"], true.total()),
        "False answers supported": (false["supported"], false.total()),
        "False answers caught": (false["contradicted"], false.total()),
    }


if __name__ == "__main__":
    for name, (count, total) in measure(sys.argv[1]).items():
        print(f"{name:26}{count / total:7.1%} ({count} of {total})")
