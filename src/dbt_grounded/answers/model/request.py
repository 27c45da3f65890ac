"""One request to a language model, with JSON in and JSON out."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from dbt_grounded.errors import GroundedError

if TYPE_CHECKING:
    from pydantic_ai.models import Model
    from pydantic_ai.settings import ModelSettings

TIMEOUT_SECONDS = 120
_MOST_REPLY_TOKENS = 16_000


class ModelDownError(GroundedError):
    """The language model did not answer."""


def ask(model: "Model", instructions: str, material: Mapping[str, object]) -> dict[str, Any]:
    """The JSON object in the model's reply, or an empty one if the reply holds none."""
    from pydantic_ai import AgentRunError, ModelHTTPError
    from pydantic_ai.direct import model_request_sync
    from pydantic_ai.messages import ModelRequest

    text = json.dumps(material, ensure_ascii=False, separators=(",", ":")).encode(errors="replace").decode()
    settings: ModelSettings = {"timeout": TIMEOUT_SECONDS}
    if model.system == "anthropic":
        # This API needs a limit, and the library's default is too low for a long answer.
        settings["max_tokens"] = _MOST_REPLY_TOKENS
    try:
        response = model_request_sync(
            model,
            [ModelRequest.user_text_prompt(text, instructions=instructions)],
            model_settings=settings,
            instrument=False,
        )
    except AgentRunError as error:
        # The provider's own message may quote a key or a cell.
        cause = f"HTTP {error.status_code}" if isinstance(error, ModelHTTPError) else type(error).__name__
        raise ModelDownError(f"The model `{model.model_name}` did not answer ({cause}).") from error
    reply = (response.text or "").rpartition("</think>")[2]
    try:
        found, _ = json.JSONDecoder(strict=False).raw_decode(reply, reply.index("{"))
    except (ValueError, RecursionError):
        return {}
    return dict(found)
