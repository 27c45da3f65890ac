"""`dbt-grounded verify-data`"""

from typing import TYPE_CHECKING, Any, BinaryIO

import click

from dbt_grounded.errors import GroundedError

if TYPE_CHECKING:
    from pydantic_ai.models import Model

    from dbt_grounded.answers import Verification

_FILE = click.File("rb")


@click.command()
@click.option(
    "--data", type=_FILE, multiple=True, help="Rows as JSON, CSV or a drawn table. May be repeated."
)
@click.option("--answer", help="The answer to check. With --messages, the last reply is the default.")
@click.option("--question", help="What was asked.")
@click.option("--messages", type=_FILE, help="A conversation in OpenAI's or Anthropic's format.")
@click.option(
    "--batch", type=_FILE, help="JSON lines, each with id, columns, rows, answer and perhaps checks."
)
@click.option("--format", "style", type=click.Choice(["text", "json"]), default="text", show_default=True)
@click.option(
    "--model", "model_name", help="Translates the claims into queries: anthropic:NAME or openai:NAME."
)
@click.option("--base-url", help="An OpenAI-compatible endpoint that serves --model.")
def command(
    data: tuple[BinaryIO, ...],
    answer: str | None,
    question: str | None,
    messages: BinaryIO | None,
    batch: BinaryIO | None,
    style: str,
    model_name: str | None,
    base_url: str | None,
) -> int:
    """Check an answer in plain language against its rows. `-` as a file is standard input.

    Exit status: 2 on a contradiction, 1 when the input could not be read, else 0.
    """
    import msgspec

    from dbt_grounded.answers import verify_data_grounding
    from dbt_grounded.language_model import language_model

    if bool(batch) == bool(messages or (data and answer is not None)) or (batch and (data or answer)):
        raise click.UsageError("Give --data with --answer, or --messages, or --batch.")
    if base_url and not model_name:
        raise click.UsageError("--base-url needs --model.")
    model = language_model(model_name, base_url) if model_name else None
    if batch:
        return _run_batch(batch, style, model)

    result = verify_data_grounding(
        _as_typed(answer),
        [{"type": "text", "text": _read(file)} for file in data] or None,
        messages=_conversation(messages) if messages else None,
        question=_as_typed(question),
        model=model,
    )
    if not result.tables and result.verdict != "contradicted":
        raise GroundedError("The conversation holds no query result to check against.")
    if not result.answer.strip():
        raise GroundedError("There is no answer to check: give --answer, or end with the assistant's reply.")
    click.echo(msgspec.json.encode(result) if style == "json" else _describe(result))
    return 2 if result.verdict == "contradicted" else 0


def _run_batch(file: BinaryIO, style: str, model: "Model | None") -> int:
    import msgspec

    from dbt_grounded.answers.batch import verify_batch

    verdicts = set()
    for outcome in verify_batch(_read(file, limit=-1).split("\n"), model):
        result = outcome.result
        fields: dict[str, object]
        if isinstance(result, str):
            text = f"error on line {outcome.line}: {result}"
            fields = {"verdict": "unverifiable", "score": 0.0, "claims": [], "error": text}
        else:
            text = _describe(result)
            fields = {"verdict": result.verdict, "score": result.score, "claims": result.claims}
        verdicts.add("error" if isinstance(result, str) else result.verdict)
        click.echo(
            msgspec.json.encode({"id": outcome.id, **fields}) if style == "json" else f"{outcome.id}: {text}"
        )
    if not verdicts:
        raise GroundedError(f"{file.name} holds no rows.")
    return 2 if "contradicted" in verdicts else int("error" in verdicts)


def _as_typed(argument: str | None) -> str | None:
    """Under an ASCII locale, Python leaves an argument's other bytes undecoded."""
    return argument and argument.encode(errors="surrogateescape").decode(errors="replace")


def _read(file: BinaryIO, limit: int | None = None) -> str:
    from dbt_grounded.answers.limits import DATA_CHARACTERS
    from dbt_grounded.common.files import as_text

    content = file.read(limit or DATA_CHARACTERS + 1)
    if not limit and len(content) > DATA_CHARACTERS:
        raise GroundedError(f"{file.name} is larger than the limit of {DATA_CHARACTERS:,} bytes.")
    return as_text(content, file.name)


def _conversation(file: BinaryIO) -> Any:
    """A list of messages, or a whole request that holds one."""
    import msgspec

    try:
        saved = msgspec.json.decode(_read(file))
    except (msgspec.DecodeError, RecursionError) as error:
        raise GroundedError(f"{file.name} cannot be read: {error}") from error
    if isinstance(saved, dict) and isinstance(saved.get("messages"), list):
        return [{"role": "system", "content": saved.get("system")}, *saved["messages"]]
    return saved


def _describe(result: "Verification") -> str:
    lines = [f"{result.verdict} (score {result.score:.2f})"]
    for claim in result.claims:
        error = f"{claim.error}: " if claim.error else ""
        value = f" gives {claim.expected}" if claim.expected and claim.calculation == claim.sql else ""
        lines += [f"  {claim.verdict:12}  {claim.text}", f"  {'':12}  {error}{claim.calculation}{value}"]
    return "\n".join(lines)
