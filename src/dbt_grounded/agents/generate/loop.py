"""Context, a candidate, four gates, and exactly one repair."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath

from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from dbt_grounded.agents.generate import prompts
from dbt_grounded.agents.generate.contract import Contract
from dbt_grounded.agents.generate.conversation import Conversation, NoAnswerError
from dbt_grounded.agents.generate.draft_project import DraftProject
from dbt_grounded.agents.generate.gates import judge
from dbt_grounded.agents.generate.provenance import provenance
from dbt_grounded.agents.generate.results import Attempt, Call, Candidate
from dbt_grounded.agents.generate.runtime import Runner
from dbt_grounded.agents.generate.tools.gather import gather
from dbt_grounded.agents.generate.tools.toolbox import Source, Toolbox
from dbt_grounded.errors import CatalogError, GroundedError


@dataclass(frozen=True)
class Writer:
    """A language model, and how it is asked."""

    model: Model
    explores: bool = True
    budget: int = 20
    """Tool calls."""
    max_tokens: int = 4096
    timeout: float = 600

    def __post_init__(self) -> None:
        # A provider's library would ask again unseen, and each candidate gets one chance.
        self.model.client.max_retries = 0  # type: ignore[attr-defined]

    @property
    def settings(self) -> ModelSettings:
        settings: ModelSettings = {"temperature": 0, "max_tokens": self.max_tokens, "timeout": self.timeout}
        if self.model.system == "anthropic":  # Later versions of its API take no temperature.
            settings["extra_headers"] = {"anthropic-version": "2023-06-01"}
        return settings


@dataclass(frozen=True)
class Job:
    draft_project: DraftProject
    task: str
    path: str
    """The model's file, from the project's folder."""
    contract: Contract | None
    runner: Runner | None

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).stem


def blind(job: Job, writer: Writer) -> Attempt:
    attempt = Attempt(grounded=False)
    _converse(job, writer, attempt, prompts.BLIND, None)
    return attempt


def grounded(job: Job, writer: Writer, source: Source, show: Callable[[Call], None]) -> Attempt:
    attempt = Attempt(grounded=True)
    toolbox = Toolbox(source, writer.budget, attempt.calls, show)
    if writer.explores:
        _converse(job, writer, attempt, prompts.explore(job.draft_project.catalog.source), toolbox)
    else:
        tables = gather(toolbox, job.task, job.draft_project.catalog.source)
        _converse(job, writer, attempt, prompts.gathered(tables), None)
    return attempt


def _converse(job: Job, writer: Writer, attempt: Attempt, context: str, toolbox: Toolbox | None) -> None:
    instructions = prompts.INSTRUCTIONS.format(dialect=job.draft_project.verifier.context.dialect)
    conversation = Conversation(writer.model, writer.settings, instructions, toolbox)
    try:
        _add_candidate(job, attempt, conversation.ask(prompts.task_prompt(job.task, job.contract, context)))
        if attempt.grounded and attempt.outcome == "blocked":
            attempt.repairs = 1
            report = prompts.repair_prompt(attempt.candidates[0].failures)
            _add_candidate(job, attempt, conversation.ask(report))
    except NoAnswerError as error:
        attempt.error = f"`{writer.model.model_name}` gave no query: {error}"
    except GroundedError as error:
        attempt.error = f"Its query could not be judged: {error}"
    attempt.messages = conversation.transcript()


def _add_candidate(job: Job, attempt: Attempt, text: str) -> None:
    reply = prompts.read_reply(text)
    draft = job.draft_project.draft(job.path, reply.sql)
    if outage := next((each for each in draft.verdict.findings if each.outage), None):
        raise CatalogError(outage.summary)
    earlier = attempt.candidates[-1].not_recorded if attempt.candidates else ()
    attempt.candidates.append(
        Candidate(
            code=draft.code,
            sources=draft.sources,
            not_recorded=reply.not_recorded or earlier,
            verdict=draft.verdict,
            gates=judge(job.draft_project, draft, job.runner, job.contract),
            provenance=provenance(draft.as_written, attempt.calls),
            calls=len(attempt.calls),
        )
    )
