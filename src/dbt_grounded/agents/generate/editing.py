"""`--edit`: the language model rewrites an existing model's file, and may keep its Jinja but add none."""

import re
from collections.abc import Iterator

from jinja2 import TemplateSyntaxError

from dbt_grounded.agents.generate.dbt_text import literal
from dbt_grounded.agents.generate.draft_project import Draft, DraftProject, table_mentions
from dbt_grounded.agents.tables.directory import jinja_call
from dbt_grounded.errors import GroundedError
from dbt_grounded.fixes.source_file import SourceFile
from dbt_grounded.fixes.template import Template, source_offset
from dbt_grounded.project.selection import select

_PLAIN_CALL = re.compile(r"\{\{(ref|source)\('[\w.-]+'(,'[\w.-]+')?(,v='?\w+'?)?\)\}\}")


def file_to_edit(draft_project: DraftProject, name: str) -> SourceFile:
    """Checked first, so that no tokens are spent on a model that cannot be edited."""
    project = draft_project.project
    nodes = [project.nodes[id_] for id_ in select(project, [name])]
    if len(nodes) > 1:
        raise GroundedError(f"`{name}` matches {len(nodes)} models. Name one.")
    if nodes[0].kind != "model" or nodes[0].python or nodes[0].package:
        raise GroundedError(f"`{name}` is not a SQL model of this project, so it cannot be edited.")
    file = SourceFile(project.directory, nodes[0].file)
    file.require_writable()
    if cause := draft_project.render(file.name, file.text)[1].missing:
        raise GroundedError(f"An edit could not be checked: {cause}.")
    return file


def draft_edit(draft_project: DraftProject, original: SourceFile, code: str) -> Draft:
    verifier, path = draft_project.verifier, original.name
    problems = tuple(_jinja_problems(original.text, code))
    if not problems and (cause := draft_project.render(path, code)[1].missing):
        problems = (cause,)
    if problems:
        code = literal(code)
    _, as_written = verifier.try_out(*draft_project.render(path, code))
    # A hard-coded name would tie the model to one schema, and hide the dependency from dbt.
    calls: dict[int, tuple[str, str]] = {}
    for script in () if problems else as_written.scripts:
        placements = Template(code).placements(script.sql)
        for offset, written, table in table_mentions(script):
            start = source_offset(placements, offset, offset + len(written))
            node = draft_project.node_of(table)
            if node and node.file != path and start is not None:
                calls[start] = written, jinja_call(node)
    for start, (written, call) in sorted(calls.items(), reverse=True):
        code = code[:start] + call + code[start + len(written) :]
    if code.strip() == original.text.strip():
        problems += ("the model is unchanged",)
    return Draft(code, {}, *verifier.try_out(*draft_project.render(path, code)), as_written, problems)


def _jinja_problems(original: str, code: str) -> Iterator[str]:
    """dbt runs Jinja with the warehouse's credentials, so only the user's own is accepted."""
    before = {_normalized(tag): tag for tag in Template(original).tags}
    try:
        after = Template(code).tags
    except TemplateSyntaxError as error:
        yield f"its Jinja is not valid: {error.message}"
        return
    kept = set(map(_normalized, after))
    for tag in after:
        if _normalized(tag) not in before and not _PLAIN_CALL.fullmatch(
            "".join(tag.replace('"', "'").split())
        ):
            yield f"it adds the Jinja {tag}, and only ref() and source() may be added"
    for key, tag in before.items():
        if re.match(r"\{\{\W*config\b", tag) and key not in kept:
            yield f"it leaves out {tag}, which must stay as it is"


def _normalized(tag: str) -> str:
    return " ".join(tag.split())
