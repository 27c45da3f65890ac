"""`dbt-grounded explain`."""

from typing import Any

import click

from dbt_grounded.commands.options import emit, project_options


@click.command()
@click.argument("name")
@project_options
@click.option(
    "--downstream", is_flag=True, help="Show every copy of it, who can read each, and who approved it."
)
def command(name: str, downstream: bool, **options: Any) -> None:
    """Explain NAME, which is one of:

    \b
      model.column   its path back to its origins, and where each label is set
      model          its references, and the URN that each resolved to
      a rule         what it flags, such as `sensitive-output`

    A source is `source_name.table`, and any other table `database.schema.table`.
    """
    from dbt_grounded.loading import ProjectOptions, open_project
    from dbt_grounded.reports.explain.explain import explain, explain_rule
    from dbt_grounded.rules import RULES

    text = (
        explain_rule(name)
        if name in RULES
        else explain(*open_project(ProjectOptions(**options)), name, onward=downstream)
    )
    emit(text, None)
