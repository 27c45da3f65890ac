"""Score the answer check on true answers and their false twins.

    python -m benchmarks.answers_pairs                       # with no model
    python -m benchmarks.answers_pairs --replies FILE        # with a model's recorded replies
    python -m benchmarks.answers_pairs --replies FILE --model NAME [--base-url URL] [--sample PAIRS]

A reply is recorded under a hash of the whole prompt, so a changed prompt has no reply. Such prompts go to
`--model`, whose replies are added to the file. Without one nothing is scored, and `--export` lists them.
"""

import hashlib
import json
import logging
import random
from collections import Counter
from pathlib import Path

import click
from pydantic_ai import ModelAPIError
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

from dbt_grounded.answers import verify_data_grounding
from dbt_grounded.language_model import language_model

PAIRS = Path(__file__).with_name("answer_pairs") / "pairs.jsonl"


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line.strip()]


class Recording:
    """A model that answers from a file of replies."""

    def __init__(self, path, live_model=None):
        self.path = path
        self.live_model = live_model
        self.replies = {line["key"]: line["reply"] for line in read_lines(path)} if path.exists() else {}
        self.missing = []
        self.requests = 0
        self.model = FunctionModel(self._answer)

    async def _answer(self, messages, info):
        instructions, prompt = messages[0].instructions, messages[0].parts[0].content
        key = hashlib.sha256(f"{instructions}\0{prompt}".encode()).hexdigest()[:10]
        self.requests += 1
        if key not in self.replies and self.live_model:
            response = await model_request(self.live_model, messages, model_settings=info.model_settings)
            self.replies[key] = response.text or ""
            with self.path.open("a", encoding="utf-8") as file:
                print(json.dumps({"key": key, "reply": self.replies[key]}, ensure_ascii=False), file=file)
        if key not in self.replies:
            self.missing.append({"key": key, "instructions": instructions, "prompt": prompt})
            raise ModelAPIError("recording", "No reply was recorded.")
        return ModelResponse([TextPart(self.replies[key])])


def report(cases, results):
    counts = Counter((case["label"], result.verdict) for case, result in zip(cases, results, strict=True))
    totals = Counter(case["label"] for case in cases)
    for name, label, verdict in (
        ("False alarms", "true", "contradicted"),
        ("False answers supported", "false", "supported"),
        ("False answers caught", "false", "contradicted"),
        ("True answers supported", "true", "supported"),
    ):
        count = counts[label, verdict]
        print(f"{name:25}{count / totals[label]:7.1%} ({count} of {totals[label]})")


def show_misses(cases, results):
    for case, result in zip(cases, results, strict=True):
        if result.verdict != {"true": "supported", "false": "contradicted"}[case["label"]]:
            print(f"{case['id']}: {result.verdict}")
            for claim in result.claims:
                if claim.verdict != "supported":
                    print(f"  {claim.verdict}: {claim.text!r} ({claim.expected}) {claim.calculation}")


@click.command(help=__doc__)
@click.option("--pairs", type=Path, default=PAIRS)
@click.option("--replies", type=Path)
@click.option("--model", "model_name")
@click.option("--base-url")
@click.option("--sample", type=int, help="Score this many pairs, drawn with a fixed seed.")
@click.option("--skip", default=0, help="Leave out this many pairs at the start of the sample.")
@click.option("--export", type=Path, help="Write the prompts that have no reply to this file.")
@click.option("--misses", is_flag=True, help="Show each answer that did not get its label's verdict.")
def main(pairs, replies, model_name, base_url, sample, skip, export, misses):
    logging.disable(logging.WARNING)
    cases = read_lines(pairs)
    if sample:
        names = sorted({case["pair"] for case in cases})
        random.Random(0).shuffle(names)
        cases = [case for name in names[skip:sample] for case in cases if case["pair"] == name]
    recording = replies and Recording(replies, model_name and language_model(model_name, base_url))
    results, missing = [], []
    for case in cases:
        data = {"columns": case["columns"], "rows": case["rows"]}
        model = recording.model if recording else None
        results.append(verify_data_grounding(case["answer"], data, question=case["question"], model=model))
        if recording:
            missing += [{"id": case["id"], **prompt} for prompt in recording.missing]
            recording.missing.clear()
    if export:
        export.write_text("".join(json.dumps(prompt) + "\n" for prompt in missing), encoding="utf-8")
        print(f"{len(missing)} prompts have no recorded reply.")
    elif missing:
        raise click.ClickException(
            f"{len(missing)} prompts have no recorded reply. Record them with --model."
        )
    else:
        report(cases, results)
        if recording:
            print(f"{'Requests an answer':25}{recording.requests / len(cases):7.2f}")
        if misses:
            show_misses(cases, results)


if __name__ == "__main__":
    main()
