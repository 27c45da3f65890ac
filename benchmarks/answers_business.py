"""Seeded business answers, true and false: python -m benchmarks.answers_business [seen|unseen]

Every third wording is `unseen`: rules are not written against those.
"""

import random
import sys
from collections import Counter
from typing import NamedTuple

from dbt_grounded.answers import verify_data_grounding

SUBJECTS = {
    "region": ["North", "South", "East", "West", "Central", "North East"],
    "product_name": ["Widget Pro", "Gadget Mini", "Alpha 200", "Trail Pack", "Desk Lamp", "Basic Kit"],
    "customer": ["Acme Corp", "Globex", "Initech", "Umbrella Ltd", "Stark & Sons", "Müller GmbH"],
    "channel": ["Email", "Paid Search", "Organic", "Social", "Referral", "Direct"],
    "plan": ["Free", "Starter", "Team", "Business", "Enterprise"],
}
AMOUNTS = {
    "revenue": "revenue",
    "total_sales": "sales",
    "profit": "profit",
    "spend_usd": "spend",
    "mrr": "MRR",
}
COUNTS = {"orders": "orders", "units_sold": "units", "ticket_count": "tickets", "signups": "signups"}
RATES = {"churn_rate": "churn rate", "conversion_pct": "conversion", "return_rate": "return rate"}
MONTHS = ["January", "February", "March", "April", "May", "June"]

# `[true/false]` marks what differs between an answer and its false twin.
WORDINGS = {
    "number": [
        "{a} had {m} of [{va}/{va_off}].",
        "The {r} for {a} is [{ra}/{ra_off}].",
        "{a} brought in [{va}/{vb}] in {m}, and {b} [{vb}/{va}].",
        "Total {m} was **[{total}/{total_off}]** across {n} {kinds}.",
        "{a} recorded [{ca}/{cb}] {c}.",
        "On average, each {kind} generated [{mean}/{mean_off}] in {m}.",
        "{a} accounts for [{share}/{share_off}] of total {m}.",
        "Here is the {m} by {kind}:\n\n- **{a}**: {va}\n- **{b}**: [{vb}/{vb_off}]\n\nWant the top 10?",
        "Looking at the results, {a} shows a {r} of [{ra}/{rb}], compared with {rb} for {b}.",
        "| {kind} | {m} | {c} |\n|---|---|---|\n| {a} | {va} | {ca} |\n| {b} | {vb} | [{cb}/{cb_off}] |",
        "{hi} made [{gap}/{gap_off}] more in {m} than {lo}.",
        "Altogether there were [{count}/{count_off}] {c}.",
        "{a} and {b} together generated [{both}/{both_off}].",
        "With {ca} {c}, {a} reached about [{va_short}/{va_off}] in {m}.",
        "{m} for {a} stands at [{va}/{va_off}] ({ca} {c}, {ra} {r}).",
        "[{above}/{above_off}] {kinds} had {m} above {limit}.",
        "The average {r} is [{rate_mean}/{rate_mean_off}].",
        "{m} ranges from {vlo} to [{vhi}/{vhi_off}].",
        "In [{m2}/{m3}], {m} was {t2}.",
        "{m} changed by [{growth}/{growth_off}] from {m1} to {m2}.",
        "{m} went from {t1} in {m1} to [{t2}/{t2_off}] in {m2}.",
    ],
    "row": [
        "[{hi}/{other}] had the highest {m}.",
        "The {kind} with the lowest {m} is [{lo}/{other}].",
        "Your top {kind} by {m} is **[{hi}/{other}]**.",
        "[{hi}/{other}] leads with {vhi} in {m}.",
        "[{chi}/{c_other}] had the most {c}.",
        "{m} was strongest in [{hi}/{other}] and weakest in {lo}.",
        "[{rhi}/{r_other}] has the highest {r}, at {rmax}.",
        "{m} peaked in [{peak}/{not_peak}].",
        "No {kind} generated more {m} than [{hi}/{other}].",
        "[{second}/{lo}] ranks second in {m}.",
        "The best month for {m} was [{peak}/{not_peak}].",
        "At {vhi}, [{hi}/{other}] comes out on top.",
    ],
    "empty": [
        "[The query returned no rows./Total {m} was {total}.]",
        "[I couldn't find any {c} for {a} in the last 30 days./{a} had {ca} {c} in the last 30 days.]",
        "[There is no data for {m1} 2024, so I can't give a figure./In {m1} 2024 the {r} was {ra}.]",
        "[There were 0 {c}./There were {ca} {c}.]",
        "[No {kinds} matched. Try widening the range to 90 days./{hi} is the top {kind}.]",
        "[Nothing came back for {a}./Based on the data, {a} generated roughly {va_short}.]",
    ],
    "conclusion": [
        "{hi} ({vhi}) had [higher/lower] {m} than {lo} ({vlo}).",
        "{m} [{rose}/{fell}] from {t1} in {m1} to {t2} in {m2}.",
        "{lo} made {vlo} and {hi} made {vhi}, so [{hi}/{lo}] performed better.",
        "{lo} [trails/outperformed] {hi} on {m}.",
        "{m} [{rose}/{fell}] by {growth} in {m2}.",
        "Compared with {m1}, {m} in {m2} was [{higher}/{lower}].",
        "{hi} is [above/below] the average {m}.",
        "[Not all/All] {kinds} exceeded {limit} in {m}.",
        "{m1} came in at {t1} and {m2} at {t2}, which means {m} [{rose}/{fell}].",
        "{m} was {t1} in {m1} and {t2} in {m2}. That is a {growth} [{increase}/{decrease}].",
        "{hi} has {vhi} versus {vlo} for {lo}, so {lo} is [behind/ahead].",
        "Between {m1} and {m2}, {m} [{rose}/{fell}].",
    ],
}
TIMED = ("{m1}", "{m2}", "{peak}")


class Case(NamedTuple):
    kind: str
    answer: str
    is_true: bool
    data: dict


def scene(rng):
    """A table by subject, a table by month, and the phrases that wordings are filled with."""
    key, amount, tally, rate = (rng.choice(list(names)) for names in (SUBJECTS, AMOUNTS, COUNTS, RATES))
    names = rng.sample(SUBJECTS[key], rng.randint(4, 5))
    size = rng.choice([100, 4_000, 90_000])

    def amounts(count):
        return [round(size * (step + rng.random() / 2), 2) for step in rng.sample(range(8, 60, 3), count)]

    money = rng.choice(
        ["${:,.2f}", "${:,.0f}", "{:,.0f}", "€{:,.2f}"] if "usd" not in amount else ["${:,.0f}"]
    ).format

    def off(value):
        return value * rng.choice([rng.uniform(0.6, 0.88), rng.uniform(1.12, 1.5)])

    v, c = amounts(len(names)), rng.sample(range(20, 2500, 7), len(names))
    r = [step / 10 for step in rng.sample(range(30, 400, 9), len(names))]
    stored = [round(x / 100, 3) for x in r] if "pct" not in rate and rng.random() < 0.6 else r
    by_subject = {"columns": [key, amount, tally, rate], "rows": list(zip(names, v, c, stored, strict=True))}
    t, spell = amounts(6), rng.choice(["2024-{n:02}", "2024-{n:02}-01", "{name}", "{name:.3} 2024"])
    months = [spell.format(n=n, name=name) for n, name in enumerate(MONTHS, 1)]
    by_month = {"columns": ["month", amount], "rows": list(zip(months, t, strict=True))}

    def order(column):
        return [name for _, name in sorted(zip(column, names, strict=True), reverse=True)]

    i, kind = rng.randrange(4), key.removesuffix("_name")
    up = t[i + 1] > t[i]
    words = {
        "a": names[0], "b": names[1], "n": len(names), "kind": kind, "kinds": f"{kind}s",
        "m": AMOUNTS[amount], "c": COUNTS[tally], "r": RATES[rate],
        "hi": order(v)[0], "second": order(v)[1], "other": order(v)[2], "lo": order(v)[-1],
        "chi": order(c)[0], "c_other": order(c)[1], "rhi": order(r)[0], "r_other": order(r)[1],
        "m1": MONTHS[i], "m2": MONTHS[i + 1], "m3": MONTHS[i + 2],
        "peak": MONTHS[t.index(max(t))], "not_peak": MONTHS[t.index(sorted(t)[-2])],
        "va_short": f"{v[0] / 1e6:.2f}M" if v[0] > 1e6 else f"{v[0] / 1e3:.1f}K",
        "limit": money(sorted(v)[-2] - size), "above": "Two", "above_off": "Three",
    }  # fmt: skip
    for one, other in (("rose", "fell"), ("higher", "lower"), ("increase", "decrease")):
        words[one], words[other] = (one, other) if up else (other, one)
    figures = {
        "money": {
            "va": v[0], "vb": v[1], "vhi": max(v), "vlo": min(v), "total": sum(v), "mean": sum(v) / len(v),
            "gap": max(v) - min(v), "both": v[0] + v[1], "t1": t[i], "t2": t[i + 1],
        },
        "count": {"ca": c[0], "cb": c[1], "count": sum(c)},
        "percent": {
            "ra": r[0], "rb": r[1], "rmax": max(r), "rate_mean": sum(r) / len(r),
            "share": v[0] / sum(v) * 100, "growth": abs(t[i + 1] / t[i] - 1) * 100,
        },
    }  # fmt: skip
    for unit, values in figures.items():
        write = {"money": money, "count": "{:,.0f}".format, "percent": "{:.1f}%".format}[unit]
        for name, value in values.items():
            words[name], words[f"{name}_off"] = write(value), write(off(value))
    return by_subject, by_month, words


def choose(wording, is_true):
    head, *choices = wording.split("[")
    for choice in choices:
        options, rest = choice.split("]")
        head += options.split("/")[not is_true] + rest
    return head


def cases(part, rounds, seed=1):
    rng = random.Random(seed)
    for _ in range(rounds):
        for kind, wordings in WORDINGS.items():
            for index, wording in enumerate(wordings):
                if (index % 3 == 2) == (part == "unseen"):
                    by_subject, by_month, words = scene(rng)
                    data = by_month if any(mark in wording for mark in TIMED) else by_subject
                    data = {**data, "rows": []} if kind == "empty" else data
                    for is_true in (True, False):
                        answer = choose(wording, is_true).format(**words)
                        yield Case(kind, answer[0].upper() + answer[1:], is_true, data)


def measure(part, rounds):
    """Each figure as (hits, out of)."""
    seen = Counter((c.is_true, verify_data_grounding(c.answer, c.data).verdict) for c in cases(part, rounds))
    half = seen.total() // 2
    return {
        "caught": (seen[False, "contradicted"], half),
        "false alarms": (seen[True, "contradicted"], half),
        "true and supported": (seen[True, "supported"], half),
    }


if __name__ == "__main__":
    for part in sys.argv[1:] or ("seen", "unseen"):
        for name, (hits, total) in measure(part, rounds=40).items():
            print(f"{part:7} {name:19} {hits:5} of {total:5}  {hits / total:6.1%}")
