"""Turn a user's `--model` into a pydantic-ai model. Keys come from the providers' usual variables."""

import os
from typing import TYPE_CHECKING

from dbt_grounded.errors import MissingExtraError, SettingsError

if TYPE_CHECKING:
    from pydantic_ai.models import Model


def language_model(name: str, base_url: str | None = None) -> "Model":
    """`anthropic:NAME`, `openai:NAME`, or any name with the `base_url` of an OpenAI-compatible endpoint.

    A bare name never sends `OPENAI_API_KEY` to that endpoint: its key is `DBT_GROUNDED_MODEL_KEY`.
    The provider's library retries a 429, a 5xx or a timeout twice, and honours `Retry-After`.
    """
    provider, _, model = name.partition(":")
    is_hosted = provider in ("anthropic", "openai") and bool(model)
    if not is_hosted and not base_url:
        raise SettingsError(
            f"The model `{name}` has no provider. Write `anthropic:NAME` or `openai:NAME`, "
            "or give the base URL of an OpenAI-compatible endpoint."
        )
    try:
        import pydantic_ai

        pydantic_ai.BANNER_ENABLED = False
        if not is_hosted:
            return _compatible(name, base_url, os.environ.get("DBT_GROUNDED_MODEL_KEY") or "no-key")
        return _anthropic(model, base_url) if provider == "anthropic" else _openai(model, base_url)
    except ImportError as error:
        raise MissingExtraError("llm") from error
    except pydantic_ai.UserError as error:
        raise SettingsError(f"The model `{name}` needs {provider.upper()}_API_KEY to be set.") from error


# Each provider's library takes a second or so to import.
def _anthropic(name: str, base_url: str | None) -> "Model":
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    return AnthropicModel(name, provider=AnthropicProvider(base_url=base_url))


def _openai(name: str, base_url: str | None) -> "Model":
    """OpenAI's reasoning models accept tools only on the Responses API, which local servers often lack."""
    from pydantic_ai.models.openai import OpenAIResponsesModel, OpenAIResponsesModelSettings
    from pydantic_ai.providers.openai import OpenAIProvider

    # Unlike Chat Completions, this API stores every conversation unless it is told not to.
    settings = OpenAIResponsesModelSettings(openai_store=False)
    model = OpenAIResponsesModel(name, provider=OpenAIProvider(base_url=base_url), settings=settings)
    if base_url and not model.profile.get("openai_supports_reasoning"):
        return _compatible(name, base_url)
    return model


def _compatible(name: str, base_url: str | None, key: str | None = None) -> "Model":
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    return OpenAIChatModel(name, provider=OpenAIProvider(base_url=base_url, api_key=key))
