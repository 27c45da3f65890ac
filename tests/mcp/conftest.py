import os
import time

import pytest

from dbt_grounded.agents.mcp.tools import ProjectTools
from dbt_grounded.loading import ProjectOptions
from tests.manifests import Shop


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path, allow=[{"classification": "pii", "paths": ["models/staging"]}])
    shop.source("customers", "id, email #pii, tier")
    shop.model("stg", "select * from {{ source('raw', 'customers') }}", folder="staging")
    shop.model("mart", "select id, tier from {{ ref('stg') }}")
    shop.macro("loud", "{% macro loud(x) %}upper({{ x }}){% endmacro %}")
    shop.write()
    return shop


@pytest.fixture
def tools(shop):
    return start(shop)


def start(shop):
    tools = ProjectTools(ProjectOptions(project_dir=shop.write()))
    tools.warm_up()
    return tools


def edit(shop, name, text):
    file = shop.directory / name
    file.parent.mkdir(exist_ok=True)
    file.write_text(text)
    os.utime(file, (time.time() + 1,) * 2)
