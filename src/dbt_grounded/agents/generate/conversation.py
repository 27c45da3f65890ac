"""Talks to the language model, and makes the tool calls that it asks for."""

import textwrap
from typing import Any

from pydantic_ai.direct import model_request_sync
from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from dbt_grounded.agents.generate.prompts import ends_its_query
from dbt_grounded.agents.generate.tools.toolbox import Toolbox

_LONGEST_REPLY = 40_000
"""Characters of a tool's reply."""
_REMINDERS = 2
_CUT_OFF = {"length": "at --max-tokens", "content_filter": "by the provider's filter"}


class NoAnswerError(Exception):
    """The provider failed, or the language model would not stop calling tools."""


class ModelConversation:
    def __init__(self, model: Model, settings: ModelSettings, instructions: str, toolbox: Toolbox | None):
        self._model, self._settings, self._toolbox = model, settings, toolbox
        self._messages: list[ModelMessage] = [ModelRequest([SystemPromptPart(instructions)])]
        self._tools = [
            ToolDefinition(name=name, description=description, parameters_json_schema=schema, strict=False)
            for name, description, schema in (toolbox.tools if toolbox else ())
        ]

    def ask(self, prompt: str) -> str:
        self._messages.append(ModelRequest([UserPromptPart(prompt)]))
        toolbox = self._toolbox
        for _ in range((toolbox.calls_left if toolbox else 0) + _REMINDERS):
            response = self._request()
            if not toolbox or not response.tool_calls:
                return response.text or ""
            self._messages.append(ModelRequest([_answer(toolbox, call) for call in response.tool_calls]))
        raise NoAnswerError("it went on calling tools after its budget was spent")

    def transcript(self) -> list[Any]:
        return list(ModelMessagesTypeAdapter.dump_python(self._messages, mode="json"))

    def _request(self) -> ModelResponse:
        try:
            response = model_request_sync(
                self._model,
                self._messages,
                model_settings=self._settings,
                model_request_parameters=ModelRequestParameters(function_tools=self._tools),
                instrument=False,
            )
            (response.text or "").encode()  # JSON allows a lone surrogate, which cannot be saved.
        except Exception as error:  # An endpoint's odd reply can raise anything in a provider's library.
            raise NoAnswerError(self._error_text(error)) from error
        self._messages.append(response)
        if (cause := _CUT_OFF.get(response.finish_reason or "")) and not ends_its_query(response.text or ""):
            raise NoAnswerError(f"its reply was cut off {cause}")
        return response

    def _error_text(self, error: Exception) -> str:
        """Redacted and shortened, because an endpoint may echo the key and a proxy may send a whole page."""
        key = self._model.client.api_key  # type: ignore[attr-defined]
        text = str(error) or type(error).__name__
        return textwrap.shorten(text.replace(key, "[key]") if key else text, 500)


def _answer(toolbox: Toolbox, call: ToolCallPart) -> ToolReturnPart:
    reply = toolbox.call(call.tool_name, call.args_as_dict()).reply
    if len(reply) > _LONGEST_REPLY:
        reply = reply[:_LONGEST_REPLY] + " [cut short: ask for less]"
    return ToolReturnPart(call.tool_name, reply, call.tool_call_id)
