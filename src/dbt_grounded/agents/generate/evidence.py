"""The files of a sealed run."""

from collections.abc import Mapping
from importlib.metadata import version

import yaml
from msgspec import to_builtins

from dbt_grounded.agents.generate.loop import Job, Writer
from dbt_grounded.agents.generate.results import Attempt
from dbt_grounded.findings import Report
from dbt_grounded.reports.evidence.seal import to_json
from dbt_grounded.reports.json import as_data

KIND = "generate"
VERSION = 1


def evidence_files(job: Job, writer: Writer, attempts: Mapping[str, Attempt]) -> dict[str, bytes]:
    run = {
        "version": VERSION,
        "dbt_grounded": version("dbt-grounded"),
        "task": job.task,
        "path": job.path,
        "model": writer.model.model_name,
        "model_settings": writer.settings,
        "context": "explored" if writer.explores else "gathered",
        "budget": writer.budget,
        "catalog": job.draft_project.catalog.description,
        "attempts": {
            name: {"outcome": attempt.outcome, "repairs": attempt.repairs, "error": attempt.error}
            for name, attempt in attempts.items()
        },
    }
    files = {"run.json": to_json(run)}
    if job.contract:
        files["contract.yml"] = yaml.safe_dump(to_builtins(job.contract), sort_keys=False, encoding="utf-8")
    for name, attempt in attempts.items():
        files[f"{name}/messages.json"] = to_json(attempt.messages)
        files[f"{name}/calls.json"] = to_json(attempt.calls)
        for number, candidate in enumerate(attempt.candidates, 1):
            report = as_data(Report((candidate.verdict,)))
            judged = {"gates": candidate.gates, "provenance": candidate.provenance, "report": report}
            files[f"{name}/candidate-{number}.sql"] = candidate.code.encode()
            files[f"{name}/candidate-{number}.json"] = to_json(judged)
    return files
