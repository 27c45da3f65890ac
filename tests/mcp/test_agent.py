"""A scripted agent works on the example over stdio, with nothing but the tools and file edits."""

import asyncio
import os
import re
import shutil
import subprocess
import sys

from mcp import ClientSession, StdioServerParameters, stdio_client

from tests.dbt_project import DbtProject
from tests.shared_data import REPOSITORY

MODEL = "select country, sum(lifetime_value) as spent, count(*) as people\nfrom {call}\ngroup by country\n"
YAML = """models:
  - name: country_value
    description: Lifetime value by country.
    columns:
      - {name: country, data_tests: [unique, not_null]}
"""


class Example(DbtProject):
    def __init__(self, directory):
        built = shutil.ignore_patterns("target", "logs", "*.duckdb")
        self.directory = shutil.copytree(REPOSITORY / "examples" / "shop", directory, ignore=built)
        self.database = directory / "shop.duckdb"


async def work(client, shop):
    called = set()

    async def call(tool, **arguments):
        called.add(tool)
        result = await client.call_tool(tool, arguments)
        assert not result.isError, result.content
        return result.content[0].text

    found = await call("search_catalog", query="customer lifetime value")
    table, ref = re.match(r"Table (\S+) \(model\): (\{\{.*?\}\})", found).groups()
    assert ref == "{{ ref('customers') }}"
    assert "\n  lifetime_value" in await call("describe_table", table=table)
    assert "may not hold pii" in await call("policy_for", path="models/marts/country_value.sql")
    draft = await call("verify_sql", sql=MODEL.format(call=ref), path="models/marts/country_value.sql")
    assert draft == "country_value: pass"

    (shop / "models/marts/country_value.sql").write_text(MODEL.format(call=ref))
    (shop / "models/marts/country_value.yml").write_text(YAML)
    assert await call("verify_model", model="country_value") == "country_value: pass"
    assert "stg_orders.total" in await call("explain_column", column="country_value.spent")

    assert "revenue_by_country" in await call("impact", target="stg_orders.total")
    staging = shop / "models/staging/stg_orders.sql"
    staging.write_text(staging.read_text().replace("as total", "as amount"))
    reply = await call("verify_model", model="stg_orders")
    assert reply.startswith("stg_orders: fail. The edit breaks 2 readers: customers, revenue_by_country.")
    assert (await call("impact")).startswith("BLOCK_AUTO_MERGE")

    diff = re.search(r"```diff\n(.*)```", reply, re.DOTALL)[1]
    subprocess.run(["git", "apply"], input=diff.encode(), cwd=shop, check=True)
    assert await call("verify_model", model="stg_orders") == "stg_orders: pass"
    assert await call("verify_project", select="stg_orders+") == "5 models: pass (5 passed)"

    answer = await call("verify_data_grounding", answer="Churn was 23%.", data=[{"churn": 0.181}])
    assert "contradicted" in answer
    assert called == {tool.name for tool in (await client.list_tools()).tools}
    wrong = await client.call_tool("verify_model", {"model": "custmers"})
    assert wrong.isError and "Did you mean `customers`?" in wrong.content[0].text


def test_it_finds_data_adds_a_model_fixes_a_rename_and_builds(tmp_path, monkeypatch):
    project = Example(tmp_path / "shop")
    monkeypatch.chdir(project.directory)

    async def converse():
        arguments = ["-c", "from dbt_grounded.commands.main import main; main()", "mcp"]
        server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        async with stdio_client(server) as streams, ClientSession(*streams) as client:
            await client.initialize()
            await work(client, project.directory)

    assert project.dbt("compile").success
    asyncio.run(converse())
    built = project.dbt("build")
    assert built.success and built.statuses["grounded_country_value"] == "pass", built.output
    expected = project.query("select sum(total_cents), 20 from raw.orders where status != 'returned'")
    assert project.query("select round(100 * sum(spent)), sum(people) from country_value") == expected
