"""Renders a template into a page that loads nothing and runs only our script."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from dbt_grounded.reports.html.custody import model_rows
from dbt_grounded.reports.html.sql import underlined
from dbt_grounded.reports.wording import MOST_SHOWN_PATHS, QUOTED_NAME, STATUS_WORDS, count, tally


def render_page(template: str, **values: object) -> str:
    """`template` is Jinja source. Values are escaped, and the result is ASCII, which any console passes."""
    return _jinja().from_string(template).render(values).encode("ascii", "xmlcharrefreplace").decode()


@cache
def _jinja() -> Environment:
    jinja = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style, script = (
        (files(__package__) / "templates" / name).read_text("ascii") for name in ("style.css", "search.js")
    )
    jinja.filters.update(prose=_prose, anchor=_anchor, breakable=_breakable)
    jinja.globals.update(
        style=Markup(style),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        underlined=underlined,
        model_rows=model_rows,
        count=count,
        tally=tally,
        status_words=STATUS_WORDS,
        most_paths=MOST_SHOWN_PATHS,
    )
    return jinja


def _prose(message: str) -> Markup:
    return Markup(QUOTED_NAME.sub(r"<code>\1</code>", str(escape(message))))


def _breakable(name: str) -> Markup:
    return escape(name).replace("_", Markup("_<wbr>"))


def _anchor(id_: str) -> str:
    return "model:" + quote(id_, errors="replace")
