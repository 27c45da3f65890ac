"""Asks for a candidate, runs the gates, and allows one repair."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import PurePosixPath

from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from dbt_grounded.agents.generate import prompts
from dbt_grounded.agents.generate.contract import Contract
from dbt_grounded.agents.generate.conversation import ModelConversation, NoAnswerError
from dbt_grounded.agents.generate.draft_project import DraftProject
from dbt_grounded.agents.generate.editing import draft_edit
from dbt_grounded.agents.generate.gates import judge
from dbt_grounded.agents.generate.provenance import provenance
from dbt_grounded.agents.generate.results import Attempt, Call, Candidate
from dbt_grounded.agents.generate.runtime import Runner
from dbt_grounded.agents.generate.tools.datahub import open_datahub_tools
from dbt_grounded.agents.generate.tools.gather import gather
from dbt_grounded.agents.generate.tools.search import SearchTools
from dbt_grounded.agents.generate.tools.tool import ToolSource
from dbt_grounded.agents.generate.tools.toolbox import Toolbox
from dbt_grounded.errors import CatalogError, GroundedError
from dbt_grounded.fixes.source_file import SourceFile


@dataclass(frozen=True)
class Writer:
    """A language model, and the limits that it works within."""

    model: Model
    explores: bool = True
    budget: int = 20
    """Tool calls."""
    max_tokens: int = 4096
    timeout: float = 600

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
    original: SourceFile | None = None
    """The model's present file, for `--edit`."""

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).stem


def blind(job: Job, writer: Writer) -> Attempt:
    attempt = Attempt(grounded=False)
    _converse(job, writer, attempt, prompts.BLIND, None)
    return attempt


def open_tools(job: Job, writer: Writer) -> AbstractContextManager[ToolSource | None]:
    """DataHub's own tools, if the language model will call any."""
    return open_datahub_tools(job.draft_project.catalog) if writer.explores else nullcontext()


def grounded(job: Job, writer: Writer, datahub: ToolSource | None, show: Callable[[Call], None]) -> Attempt:
    attempt = Attempt(grounded=True)
    ours = SearchTools(job.draft_project.tables)
    toolbox = Toolbox([ours, datahub] if datahub else [ours], writer.budget, attempt.calls, show)
    if writer.explores:
        _converse(job, writer, attempt, prompts.explore(job.draft_project.catalog.source), toolbox)
    else:
        topic = " ".join([job.name, job.task]) if job.original else job.task
        _converse(job, writer, attempt, prompts.gathered(gather(ours.index, toolbox, topic)), None)
    return attempt


def _converse(job: Job, writer: Writer, attempt: Attempt, context: str, toolbox: Toolbox | None) -> None:
    template = prompts.EDIT_INSTRUCTIONS if job.original else prompts.INSTRUCTIONS
    instructions = template.format(dialect=job.draft_project.verifier.graph.context.dialect)
    conversation = ModelConversation(writer.model, writer.settings, instructions, toolbox)
    prompt = prompts.task_prompt(job.task, job.contract, context, job.original.text if job.original else None)
    try:
        _add_candidate(job, attempt, conversation.ask(prompt))
        repairable = [gate for gate in attempt.candidates[0].failures if gate.violations]
        if attempt.grounded and repairable:
            attempt.repairs = 1
            _add_candidate(job, attempt, conversation.ask(prompts.repair_prompt(repairable)))
    except NoAnswerError as error:
        attempt.error = f"`{writer.model.model_name}` gave no query: {error}"
    except GroundedError as error:
        attempt.error = f"Its query could not be checked: {error}"
    attempt.messages = conversation.transcript()


def _add_candidate(job: Job, attempt: Attempt, text: str) -> None:
    reply = prompts.read_reply(text)
    if job.original:
        draft = draft_edit(job.draft_project, job.original, reply.sql)
    else:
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
            provenance=provenance(draft.as_written, attempt.calls, _shown_in_prompts(job, attempt)),
            calls=len(attempt.calls),
        )
    )


def _shown_in_prompts(job: Job, attempt: Attempt) -> Iterator[str]:
    """The real names in a repair report, and the tables that the model to edit already reads."""
    for gate in (gate for candidate in attempt.candidates for gate in candidate.gates):
        yield from (name for violation in gate.violations for name in violation.nearest)
    if job.original:
        draft_project = job.draft_project
        _, trace = draft_project.verifier.try_out(*draft_project.render(job.path, job.original.text))
        yield from (f"{table.relation} {job.original.text}" for table in trace.inputs)
