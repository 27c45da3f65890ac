import pytest
from msgspec.structs import replace

from dbt_grounded.common.names import Relation
from dbt_grounded.findings import ColumnPath, Finding, Paths, Report, Verdict
from tests.manifests import Shop

MARKUP = (
    "\n::error::a\r\n# h </pre></script><img src=x onerror=alert(1)> \"' &amp; ]]> \x00\x1b[31m \ufffe é {0} "
    "[a](https://example.com) www.example.com @octocat #1 **b** _i_ ``` `` ` <!-- ##[error] 100%0A, | "
)


@pytest.fixture
def shop(tmp_path):
    """A leak, a slip and SQL that cannot be read, in a project below the root of its repository."""
    (tmp_path / ".git").mkdir()
    shop = Shop(tmp_path / "my dbt", allow=[{"classification": "pii", "models": ["stg"]}])
    shop.source("customers", "id, email #pii")
    shop.model("stg", "select id, email from {{ source('raw', 'customers') }}")
    shop.model("leak", "-- select a < b\nselect email as contact from {{ ref('stg') }}")
    shop.model("slip", "select\n  id, emial\nfrom {{ ref('stg') }}")
    shop.model("garbled", "select (")
    return shop


@pytest.fixture
def awkward():
    """A report with every kind of markup in every place."""
    column_path = ColumnPath(f"t{MARKUP}.c", "key", (f"m.{MARKUP}",))
    finding = Finding(
        rule="sensitive-output",
        name=MARKUP,
        summary=f"{MARKUP} column `{MARKUP}`",
        fix=MARKUP,
        notes=(MARKUP, "- item", "1. item"),
        classification=MARKUP,
        paths=Paths([column_path]),
        line=1,
        column=2,
        width=30,
        excerpt=MARKUP,
    )
    model = Verdict(
        id=MARKUP,
        name=MARKUP,
        kind="model",
        file=f"models/{MARKUP}.sql",
        relation=Relation("", MARKUP, MARKUP),
        status="fail",
        score=1.0,
        columns=(MARKUP,),
        findings=(finding, replace(finding, name="other")),
        waived=(replace(finding, waiver=MARKUP),),
        scripts=(f"select {MARKUP}",),
    )
    return Report((model,), (MARKUP, "::warning::b"), MARKUP)
