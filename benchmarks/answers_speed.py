"""Time of the answer check, without the time that a model takes: python -m benchmarks.answers_speed

This is CPU time, and includes that of the process that runs the queries.
"""

import json
import random
import time
from functools import partial
from statistics import mean

import psutil

from benchmarks.answers_pairs import PAIRS, Recording, read_lines
from dbt_grounded.answers import verify_data_grounding

ANSWER = "Total revenue was $5.1M. Customer 4711 had the highest revenue."
CHECKS = [
    {"stated": "$5.1M", "sql": "select sum(revenue) from t"},
    {
        "quote": "Customer 4711 had the highest",
        "sql": "select arg_max(customer, revenue) = 'Customer 4711' from t",
    },
]


def cpu_seconds():
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def milliseconds(calls):
    start = cpu_seconds()
    for call in calls:
        call()
    return (cpu_seconds() - start) * 1000 / len(calls)


def orders(count):
    rng = random.Random(1)
    return [
        {
            "order_id": n,
            "customer": f"Customer {n}",
            "region": rng.choice(["North", "South", "East", "West"]),
            "ordered_on": f"2024-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
            "quantity": rng.randint(1, 9),
            "revenue": round(rng.uniform(5, 999), 2),
        }
        for n in range(count)
    ]


def main():
    first = partial(verify_data_grounding, ANSWER, orders(10), checks=CHECKS)
    print(f"first check, which starts DuckDB: {milliseconds([first]):.0f} ms")
    cases = read_lines(PAIRS)
    calls = [partial(verify_data_grounding, c["answer"], c, question=c["question"]) for c in cases]
    model = Recording(PAIRS.with_name("replies.jsonl")).model
    print(f"a typical answer ({mean(len(case['rows']) for case in cases):.0f} rows)")
    print(f"  with no model: {milliseconds(calls):.1f} ms")
    print(f"  with recorded replies: {milliseconds([partial(call, model=model) for call in calls]):.1f} ms")
    for count in (10_000, 100_000):
        call = partial(verify_data_grounding, ANSWER, json.dumps(orders(count)))
        plain, checked = milliseconds([call]), milliseconds([partial(call, checks=CHECKS)])
        print(f"{count:,} rows of JSON: {plain:.0f} ms with no model, {checked:.0f} ms with checks")


if __name__ == "__main__":
    main()
