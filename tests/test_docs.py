"""What the manual shows must work."""

import json
import re
import shlex
import textwrap
from typing import get_args

import click
import jsonschema
import pytest
import yaml
from msgspec import inspect

from dbt_grounded.commands.main import COMMANDS, cli, run
from dbt_grounded.project.config import parse_settings
from dbt_grounded.project.settings import RuleName, Settings
from tests.manifests import Shop
from tests.shared_data import REPOSITORY

PAGES = {
    page: page.read_text("utf-8") for page in (REPOSITORY / "README.md", *REPOSITORY.glob("docs/**/*.md"))
}
BLOCK = re.compile(r"^ *```(\w+)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def blocks(*languages):
    return [
        pytest.param(textwrap.dedent(text), id=page.name)
        for page, content in sorted(PAGES.items())
        for language, text in BLOCK.findall(content)
        if language in languages
    ]


def commands():
    for block in blocks("sh", "console"):
        for line in block.values[0].replace("\\\n", " ").splitlines():
            if found := re.match(r"(?:\$ )?dbt-grounded ([^>|]*)", line):
                yield shlex.split(found[1], comments=True)


@pytest.mark.parametrize("text", [b for b in blocks("yaml") if re.match("vars:|allow:", b.values[0])])
def test_settings_are_valid_to_us_and_to_an_editor(text, capsys):
    content = yaml.safe_load(text)
    project = content if "vars" in content else {"vars": {"grounded": content}}
    parse_settings(project["vars"]["grounded"])
    run(["schema"])
    schema = json.loads(capsys.readouterr().out)
    jsonschema.validate(json.loads(json.dumps(project, default=str)), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"vars": {"grounded": {"alow": []}}}, schema)


@pytest.mark.parametrize("arguments", list(commands()), ids=" ".join)
def test_commands_take_the_options_that_are_shown(arguments):
    command, context = cli, click.Context(cli)
    while isinstance(command, click.Group):
        name, *arguments = arguments
        command = command.get_command(context, name)
    known = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
    passes_options_to_dbt = command.context_settings.get("ignore_unknown_options")
    shown = {word.partition("=")[0] for word in arguments if word.startswith("--")}
    assert passes_options_to_dbt or shown <= known


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", PAGES[page])):
        target = (page.parent / file).resolve() if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", PAGES[target], re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def keys_of(kind):
    if isinstance(kind, inspect.StructType):
        for field in kind.fields:
            yield field.name
            yield from keys_of(field.type)
    for inner in ("type", "item_type", "value_type"):
        if hasattr(kind, inner):
            yield from keys_of(getattr(kind, inner))
    for member in getattr(kind, "types", ()):
        yield from keys_of(member)


def test_the_reference_has_every_setting_rule_and_command():
    named = set(re.findall(r"[`.]([\w-]+)(?=[`.])", PAGES[REPOSITORY / "docs/reference/settings.md"]))
    assert {*keys_of(inspect.type_info(Settings)), *get_args(RuleName), *COMMANDS} <= named


def test_the_python_example_runs(tmp_path, capsys):
    shop = Shop(tmp_path)
    shop.source("customers", "email #pii")
    shop.model("leak", "select email from {{ source('raw', 'customers') }}", folder="marts")
    [(_, code)] = BLOCK.findall(PAGES[REPOSITORY / "docs/reference/python.md"])
    with pytest.raises(RuntimeError, match="dbt-grounded: fail"):
        exec(code.replace('"path/to/project"', repr(str(shop.write()))))
    assert "models/marts/leak.sql:1:8 sensitive-output" in capsys.readouterr().out
