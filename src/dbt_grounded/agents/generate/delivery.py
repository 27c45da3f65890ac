"""Saves a model that passed, writes its verdict back, opens the pull request and seals the evidence."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from dbt_grounded.agents.generate.dbt_text import prose
from dbt_grounded.agents.generate.evidence import KIND, evidence_files
from dbt_grounded.agents.generate.loop import Job, Writer
from dbt_grounded.agents.generate.model_files import model_files, write_new
from dbt_grounded.agents.generate.pull_request import open_pull_request
from dbt_grounded.agents.generate.results import Attempt, Candidate
from dbt_grounded.catalog.writeback import Receipt
from dbt_grounded.errors import GroundedError
from dbt_grounded.findings import Report
from dbt_grounded.impact.assess import assess_model
from dbt_grounded.impact.model import Impact, Reason
from dbt_grounded.impact.render import as_data
from dbt_grounded.reports.evidence import seal
from dbt_grounded.reports.publish import publish


@dataclass
class Delivery:
    run: seal.Run
    files: list[str] = field(default_factory=list)
    diff: str = ""
    impact: Impact | None = None
    receipts: list[Receipt] = field(default_factory=list)
    pull_request: str = ""
    error: str = ""
    """What went wrong after the gates. The run is sealed all the same."""


def deliver(job: Job, writer: Writer, attempts: Mapping[str, Attempt], evidence: Path, pr: bool) -> Delivery:
    draft_project, attempt = job.draft_project, attempts["grounded"]
    sealed = evidence_files(job, writer, attempts)
    if attempt.outcome not in ("ready", "unproven"):
        return Delivery(seal.seal(evidence, KIND, sealed))
    candidate, directory = attempt.candidates[-1], draft_project.project.directory
    original = job.original
    if original:
        code = candidate.code + original.text[len(original.text.rstrip()) :]
        files = {job.path: original.encode(code)}
        sealed["original.sql"] = original.content
    else:
        files = model_files(job, candidate)
        code = files[job.path].decode()
    saved = draft_project.render(job.path, code)
    impact = assess_model(draft_project.project, draft_project.catalog, draft_project.settings, *saved)
    if not candidate.ready:
        impact = _with_review_required(impact, candidate)
    sealed |= {f"result/{Path(name).name}": content for name, content in files.items()}
    draft = seal.begin(evidence, KIND, sealed | {"admission.json": seal.to_json(as_data(impact))})
    delivery = Delivery(draft, impact=impact)
    try:
        if original:
            original.write(files[job.path])
            delivery.diff = original.diff(code)
        else:
            write_new(directory, files)
        delivery.files = list(files)
        if candidate.ready:
            report = Report((candidate.verdict,))
            delivery.receipts = publish(
                report,
                draft_project.catalog,
                draft_project.settings,
                directory,
                draft_project.artifacts,
                evidence=draft.stamp,
            )
        if pr and candidate.ready and impact.decision == "AUTO_PR":
            branch = f"dbt-grounded/{job.name}-{draft.id.rpartition('-')[2]}"
            body = _description(job, attempt, draft)
            title = f"{'Change' if original else 'Add'} {job.name}"
            delivery.pull_request = open_pull_request(directory, files, branch, title, body)
    except (GroundedError, OSError) as error:
        delivery.error = str(error)
    late = {"receipts": delivery.receipts, "pull_request": delivery.pull_request, "error": delivery.error}
    delivery.run = seal.finish(draft, {"delivery.json": seal.to_json(late)})
    return delivery


def _with_review_required(impact: Impact, candidate: Candidate) -> Impact:
    skipped = ", ".join(gate.gate for gate in candidate.gates if gate.status == "skipped")
    unproven = Reason("REVIEW_REQUIRED", f"The model is unproven. Gates that were skipped: {skipped}.")
    return replace(
        impact, reasons=(*(each for each in impact.reasons if each.decision != "AUTO_PR"), unproven)
    )


def _description(job: Job, attempt: Attempt, run: seal.Run) -> str:
    """The language model's own words are left out, because they could mention people or close issues."""
    last, verb = attempt.candidates[-1], "changed" if job.original else "wrote"
    gaps = " It reported that the catalog does not record all that was asked." if last.not_recorded else ""
    return (
        f"A language model {verb} this model for the task:\n\n    {prose(job.task)}\n\n"
        f"It passed every gate ({', '.join(gate.gate for gate in last.gates)})"
        f"{' after one repair' if attempt.repairs else ''}.{gaps}\n\n{run.stamp}\n"
    )
