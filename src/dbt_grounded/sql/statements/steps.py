"""Analyses the steps of a script or of a routine's body, in order."""

from sqlglot import exp

from dbt_grounded.sql.errors import UnreadableError
from dbt_grounded.sql.facts import Gap
from dbt_grounded.sql.parsing.parse import parse, release
from dbt_grounded.sql.parsing.steps import QUERY_WORDS, Routine, Step, Steps
from dbt_grounded.sql.parsing.tokens import Tokens, word, words_at
from dbt_grounded.sql.queries.ctes import with_ctes
from dbt_grounded.sql.state.scope import Scope
from dbt_grounded.sql.state.script import ScriptState
from dbt_grounded.sql.state.values import NamedValue, Rows
from dbt_grounded.sql.statements.grants import grant, is_grant, is_new_owner, is_share, new_owner, share
from dbt_grounded.sql.statements.maintenance import is_statement, moves_no_data
from dbt_grounded.sql.statements.routines import call_procedure, define_routine
from dbt_grounded.sql.statements.run import run
from dbt_grounded.sql.statements.semantic_views import is_semantic_view, semantic_view
from dbt_grounded.sql.statements.streams import is_stream, stream
from dbt_grounded.sql.statements.variables import run_step
from dbt_grounded.sql.statements.views import note_view


def run_steps(steps: Steps, outer: Scope) -> None:
    script, scope = outer.script, outer
    for step in steps:
        script.names_read.clear()
        if isinstance(step, Routine):
            define_routine(step, scope, run_steps)
            continue
        script.offset = step.tokens[0].start
        if step.role == "ctes":
            ctes = _parse_or_fail(step, script)
            scope = with_ctes(ctes, scope, all_are_read=True)
            release(ctes)
            continue
        if step.role == "loop":
            script.has_loop = True
        elif step.role == "statement":
            _statement(step, scope, alone=len(steps) == 1 and script.returned is None)
        elif isinstance(tree := None if step.cursor else parse(step.tokens, script.scanner), Gap):
            script.gaps[tree] = None
        else:
            run_step(step, tree, scope)
        scope = outer


def _parse_or_fail(step: Step, script: ScriptState) -> exp.Expr:
    tree = parse(step.tokens, script.scanner)
    if isinstance(tree, Gap):
        raise UnreadableError(tree.reason, tree.offset)
    del step.tokens[1:]  # Tokens take much memory, and a query's are not needed again.
    return tree


def _statement(step: Step, scope: Scope, alone: bool) -> None:
    tokens, script, first = step.tokens, scope.script, word(step.tokens[0])
    if first in QUERY_WORDS and script.returned is None:
        tree: exp.Expr | Gap = _parse_or_fail(step, script)
    elif is_grant(tokens):
        return grant(tokens, script)
    elif is_share(tokens):
        return share(tokens, script)
    elif is_new_owner(tokens):
        return new_owner(tokens, script)
    elif is_semantic_view(tokens):
        return semantic_view(tokens, scope)
    elif is_stream(tokens):
        return stream(tokens, scope)
    else:
        tree = parse(tokens, script.scanner)
    if not isinstance(tree, Gap) and run(tree, scope):
        note_view(tree, tokens, script)
        return release(tree)
    if moves_no_data(tokens) or call_procedure(tokens, script):
        return _note_variables(tokens, script)
    if alone and not is_statement(first):
        unknown = Gap(f"`{tokens[0].text[:40]}` does not start a statement that we know", script.offset)
        error = tree if isinstance(tree, Gap) else unknown
        raise UnreadableError(error.reason, error.offset)
    script.gap(f"This `{tokens[0].text[:40].upper()}` statement may move data, and cannot be read")
    return None


def _note_variables(tokens: Tokens, script: ScriptState) -> None:
    """A statement that we do not follow, such as PRINT or RAISE, reveals the variables that it names."""
    for at, token in enumerate(tokens) if script.variables else ():
        value = script.variables.get(word(token)) if word(tokens[at - 1]) != "." else None
        if value and words_at(tokens, at + 1, 1) == ["."]:
            value = value.member(words_at(tokens, at + 2, 1)[0])
        if value and value.mixed():
            script.result(Rows([NamedValue(token.text, value)]), f"the variable {token.text}")
