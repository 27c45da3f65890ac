import pytest

from dbt_grounded.errors import GroundedError
from dbt_grounded.loading import ProjectOptions, open_project
from dbt_grounded.project.selection import select
from tests.manifests import Shop


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shop"))
    shop.source("orders", "id")
    shop.model("stg", "select id from {{ source('raw', 'orders') }}", folder="staging", tags=["daily"])
    shop.model("other", "select 1 as id", folder="odd, +folder")
    shop.model("mid", "select id from {{ ref('stg') }}", folder="marts", tags=["daily"])
    shop.model("top", "select id from {{ ref('mid') }} join {{ ref('other') }} using (id)", folder="marts")
    return open_project(ProjectOptions(project_dir=shop.write()))[0]


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("mid", "mid"),
        ("stg+", "mid stg top"),
        ("stg+1", "mid stg"),
        ("+top", "mid other stg top"),
        ("1+top", "mid other top"),
        ("+mid+", "mid stg top"),
        ("@stg", "mid other stg top"),
        ("tag:daily", "mid stg"),
        ("tag:d*+", "mid stg top"),
        ("tag:daily,marts", "mid"),
        ("stg top", "stg top"),
        ("source:raw.orders+1", "stg"),
        ("path:models/marts", "mid top"),
        ("./models/marts/", "mid top"),
        ("models\\marts\\top.sql", "top"),
        ("shop.marts.*", "mid top"),
        ("top.sql", "top"),
        ("package:shop", "mid other stg top"),
        ("models/odd, +folder/other.sql", "other"),
    ],
)
def test_dbts_selectors(project, selector, expected):
    assert sorted(project.nodes[id_].name for id_ in select(project, [selector])) == expected.split()


@pytest.mark.parametrize(
    ("selector", "error"),
    [
        ("tag:dayly", "Did you mean `daily`"),
        ("mid nothing", "No model matches `nothing`"),
        ("stg,top", "No model matches"),
        ("source:raw", "No model matches"),
        ("", "No model matches"),
        ("state:modified+", "`state:` is not supported"),
    ],
)
def test_a_selector_that_selects_nothing_is_an_error(project, selector, error):
    with pytest.raises(GroundedError, match=error):
        select(project, [selector])
