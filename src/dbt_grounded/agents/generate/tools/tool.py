"""What every source of tools has in common."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from dbt_grounded.errors import GroundedError


class Tool(NamedTuple):
    name: str
    description: str
    parameters: dict[str, Any]


class ToolError(Exception):
    """A call failed. The language model reads the message and may try something else."""


class ToolSource(Protocol):
    tools: list[Tool]

    def call(self, name: str, arguments: dict[str, Any]) -> str:
        """The reply. Raises `ToolError`."""


class MethodTools:
    """Offers methods as tools. A method's docstring is the description that the language model reads."""

    def __init__(self, *methods: Callable[..., object]) -> None:
        from pydantic import TypeAdapter

        callables: tuple[Any, ...] = methods  # pydantic validates calls too, though its hints say only types.
        self._methods = {each.__name__: TypeAdapter[object](each) for each in callables}
        self.tools = [
            Tool(each.__name__, each.__doc__ or "", self._methods[each.__name__].json_schema())
            for each in methods
        ]

    def call(self, name: str, arguments: dict[str, Any]) -> str:
        from pydantic import ValidationError
        from pydantic_core import to_json

        try:
            reply = self._methods[name].validate_python(arguments)
        except (ValidationError, GroundedError) as error:
            raise ToolError(str(error)) from None
        return reply if isinstance(reply, str) else to_json(reply).decode()
