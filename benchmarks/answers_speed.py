"""CPU time of the answer check: python -m benchmarks.answers_speed"""

import json
import random
import time
from statistics import median

from benchmarks.answers_business import cases
from dbt_grounded.answers import verify_data_grounding

ANSWER = (
    "Total revenue was $5.1M across 10,000 orders. Customer 4711 had the highest revenue, at $999.50. "
    "North accounts for 25% of revenue. "
    "Revenue rose 3% from January to February, and the average quantity was 5."
)


def milliseconds(work):
    start = time.process_time()
    work()
    return (time.process_time() - start) * 1000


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
    times = sorted(
        milliseconds(lambda c=c: verify_data_grounding(c.answer, c.data)) for c in cases("seen", 20)
    )
    print(f"typical answer: median {median(times):.2f} ms, slowest {times[-1]:.2f} ms")
    for count in (10, 10_000, 100_000):
        rows = orders(count)
        text = "\n".join(",".join(map(str, row)) for row in [rows[0], *(row.values() for row in rows)])
        for form, data in {"records": rows, "JSON": json.dumps(rows), "CSV": text}.items():
            took = median(
                milliseconds(lambda data=data: verify_data_grounding(ANSWER, data)) for _ in range(3)
            )
            print(f"four sentences, {count:,} rows as {form}: {took:.1f} ms")


if __name__ == "__main__":
    main()
