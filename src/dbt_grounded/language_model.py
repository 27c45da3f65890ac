"""Turn a user's `--model` into a pydantic-ai model. Keys come from the providers' usual variables."""

import os
from typing import TYPE_CHECKING

from dbt_grounded.errors import MissingExtraError, SettingsError

if TYPE_CHECKING:
    from pydantic_ai.models import Model


def language_model(name: str, base_url: str | None = None) -> "Model":
    """`anthropic:NAME`, `openai:NAME`, or any name with the `base_url` of an OpenAI-compatible endpoint.

    A bare name never sends `OPENAI_API_KEY` to that endpoint: its key is `DBT_GROUNDED_MODEL_KEY`.
    """
    try:
        import pydantic_ai
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.anthropic import AnthropicProvider
        from pydantic_ai.providers.openai import OpenAIProvider
    except ImportError as error:
        raise MissingExtraError("llm") from error

    pydantic_ai.BANNER_ENABLED = False
    provider, _, model = name.partition(":")
    try:
        if provider == "anthropic" and model:
            return AnthropicModel(model, provider=AnthropicProvider(base_url=base_url))
        if provider == "openai" and model:
            return OpenAIChatModel(model, provider=OpenAIProvider(base_url=base_url))
    except pydantic_ai.UserError as error:
        raise SettingsError(f"The model `{name}` needs {provider.upper()}_API_KEY to be set.") from error
    if not base_url:
        raise SettingsError(
            f"The model `{name}` has no provider. Write `anthropic:NAME` or `openai:NAME`, "
            "or give the base URL of an OpenAI-compatible endpoint."
        )
    key = os.environ.get("DBT_GROUNDED_MODEL_KEY") or "none"
    return OpenAIChatModel(name, provider=OpenAIProvider(base_url=base_url, api_key=key))
