"""`dbt-grounded explain`."""

from typing import Any

import click

from dbt_grounded.cli.options import emit, project_options


@click.command()
@click.argument("name")
@project_options
@click.option("--downstream", is_flag=True, help="Show all that it reaches, not where it comes from.")
def command(name: str, downstream: bool, **where: Any) -> None:
    """Explain NAME, which is one of:

    \b
      model.column   its path back to its origins, and where each label is set
      model          its references, and the URN that each resolved to
      a rule         what it flags, such as `sensitive-output`

    A source is `source_name.table`, and any other table `database.schema.table`.
    """
    from dbt_grounded.explain.explain import explain, explain_rule
    from dbt_grounded.rules import RULES
    from dbt_grounded.session import Where, open_project

    text = (
        explain_rule(name)
        if name in RULES
        else explain(*open_project(Where(**where)), name, onward=downstream)
    )
    emit(text, None)
