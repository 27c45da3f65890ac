"""Escapes untrusted text for files that dbt renders as Jinja."""

import re
import textwrap

_OPENS_JINJA = re.compile(r"\{(?=[{%#]|\Z)")


def literal(text: str) -> str:
    """Jinja that renders as exactly this text, whatever follows it."""
    return _OPENS_JINJA.sub("{{ '{' }}", text)


def prose(text: str) -> str:
    """One line with no braces. dbt renders some YAML twice, so escaping them would not do."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(printable.replace("{", "(").replace("}", ")").split())


def comment(text: str) -> str:
    return "".join(f"-- {line}\n" for line in textwrap.wrap(prose(text), 100, subsequent_indent="  "))
