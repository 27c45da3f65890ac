"""`verify` renders hooks without dbt. What it makes of each template must be what dbt makes of it."""

import pytest

from dbt_grounded.project.artifact import read_manifest
from dbt_grounded.project.config import read_project_file
from dbt_grounded.project.manifest.jinja import ManifestJinja
from dbt_grounded.project.rendering.engine import RenderError
from tests.adapters.harness import Shop

EXPRESSIONS = """
dbt.type_string() ~ dbt.type_int() ~ dbt.type_float() ~ dbt.type_timestamp() ~ dbt.type_numeric()
dbt.type_bigint() ~ dbt.type_boolean() ~ api.Column.string_type(8) ~ api.Column.numeric_type('numeric', 9, 2)
dbt.hash(dbt.concat(['a', dbt.string_literal('b')])) ~ dbt.safe_cast('a', dbt.type_string())
dbt.date_trunc('month', dbt.current_timestamp()) ~ dbt.right('a', 1) ~ dbt.listagg('a')
api.Relation.create(database=this.database, schema='audit', identifier='log') ~ adapter.quote('a')
this.incorporate(path={'identifier': this.name ~ '_old'}) ~ this.include(database=false, schema=false)
this.without_identifier() ~ this.quote(identifier=true) ~ this.is_cte ~ (this is mapping)
source('raw', 'customers').identifier ~ source('raw', 'customers')
builtins.source('raw', 'customers').schema
config.get('materialized') ~ config.get('absent', 'x') ~ config.require('tags') ~ config.persist_column_docs()
model.name ~ model.config.materialized ~ model.fqn ~ model.config.absent ~ model.resource_type
graph.sources.values() | map(attribute='name') | list
tojson(fromyaml('a: [1, 2]')) ~ toyaml(fromjson('{"a": 1}')) ~ fromjson('{', 'bad') ~ local_md5('a')
zip([1], [2]) | list ~ set([1, 1]) ~ set(1, 'bad') ~ set_strict([2]) ~ zip_strict([1], [2]) | list
modules.re.sub('a+', 'b', 'caat') ~ modules.datetime.date(2024, 1, 31)
modules.itertools.product([1], [2]) | list
project_name ~ dbt_version ~ target.type ~ adapter.type() ~ flags.FULL_REFRESH ~ should_full_refresh()
var('table') ~ var.has_var('absent') ~ render('{{ 1 + 1 }}') ~ dbt.is_incremental()
tools.greet() ~ tools.greet('Bo')
""".strip().splitlines()
PACKAGE = {
    "dbt_project.yml": {"name": "tools", "vars": {"tools": {"own": 1, "shared": 2}}},
    "macros/greet.sql": """
        {% macro greet(name) %}{{ adapter.dispatch('greet', 'tools')(name) }}{% endmacro %}
        {% macro default__greet(name) %}hello {{ name if name else 'nobody' }}{% endmacro %}
    """,
    "models/packaged.sql": "{{ var('own') }} {{ var('shared') }}",
}


def test_templates_render_as_in_dbt(worker, tmp_path):
    variables = {"table": "{{ source('raw', 'customers') }}", "shared": 3}
    dispatch = [{"macro_namespace": "tools", "search_order": ["tools", "shop"]}]
    shop = Shop(worker, tmp_path, "jinja", {"customers": "id"}, variables=variables, dispatch=dispatch)
    shop.write({f"dbt_packages/tools/{path}": content for path, content in PACKAGE.items()})
    shop.write(
        {
            "macros/greet.sql": "{% macro default__greet(name) %}not searched first{% endmacro %}",
            "models/everything.sql": "\n".join(f"{{{{ {expression} }}}}" for expression in EXPRESSIONS),
        }
    )
    compiled = shop.dbt("compile")
    assert compiled["success"], compiled["output"]

    manifest = read_manifest(tmp_path / "target/manifest.json")
    jinja = ManifestJinja(manifest, read_project_file(tmp_path), tmp_path, "shop", "jinja")
    for id_ in ("model.shop.everything", "model.tools.packaged"):
        node = manifest.nodes[id_]
        assert jinja.render(node.raw_code, node).text.splitlines() == node.compiled_code.splitlines()

    for unknown in (
        "run_query('select 1')",
        "adapter.get_relation",
        "target.user",
        "this.information_schema",
        "typo",
    ):
        with pytest.raises(RenderError):
            jinja.render(f"{{{{ {unknown} }}}}", node)
    hook = (
        "{{ 'a' if should_full_refresh() else 'b' }}{{ 'c' if flags.WHICH == 'run' and target.name == 'ci' }}"
    )
    assert sorted(jinja.render_for_any_target(hook, node, False)) == ["a", "ac", "b", "bc"]
