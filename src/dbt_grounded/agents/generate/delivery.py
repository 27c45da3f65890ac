"""What follows the gates: the files, the admission, the write-back, the pull request and the seal."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from dbt_grounded.agents.generate.dbt_text import prose
from dbt_grounded.agents.generate.evidence import KIND, evidence_files
from dbt_grounded.agents.generate.loop import Job, Writer
from dbt_grounded.agents.generate.model_files import model_files, write_new
from dbt_grounded.agents.generate.pull_request import open_pull_request
from dbt_grounded.agents.generate.results import Attempt
from dbt_grounded.catalog.writeback import Receipt
from dbt_grounded.errors import GroundedError
from dbt_grounded.findings import Report
from dbt_grounded.impact.assess import assess_model
from dbt_grounded.impact.model import Impact
from dbt_grounded.impact.render import as_data
from dbt_grounded.reports.evidence import seal
from dbt_grounded.reports.publish import publish


@dataclass
class Delivery:
    run: seal.Run
    files: list[str] = field(default_factory=list)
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
    files = model_files(job, candidate)
    saved = draft_project.render(job.path, files[job.path].decode())
    impact = assess_model(draft_project.project, draft_project.catalog, draft_project.settings, *saved)
    sealed |= {f"result/{Path(name).name}": content for name, content in files.items()}
    draft = seal.begin(evidence, KIND, sealed | {"admission.json": seal.to_json(as_data(impact))})
    delivery = Delivery(draft, impact=impact)
    try:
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
            delivery.pull_request = open_pull_request(directory, files, branch, f"Add {job.name}", body)
    except (GroundedError, OSError) as error:
        delivery.error = str(error)
    late = {"receipts": delivery.receipts, "pull_request": delivery.pull_request, "error": delivery.error}
    delivery.run = seal.finish(draft, {"delivery.json": seal.to_json(late)})
    return delivery


def _description(job: Job, attempt: Attempt, run: seal.Run) -> str:
    """The language model's words stay in the file: here they could mention people or close issues."""
    gaps = " Its header says what the catalog does not record." if attempt.candidates[-1].not_recorded else ""
    return (
        f"A language model wrote this model for the task:\n\n    {prose(job.task)}\n\n"
        f"It passed the schema, runtime, contract and governance gates"
        f"{' after one repair' if attempt.repairs else ''}.{gaps}\n\n{run.stamp}\n"
    )
