"""Past a number of paths, reports and baselines keep the graph once. Here that number is made small."""

import json

import pytest

from dbt_grounded.commands.main import run
from tests.manifests import findings, verdict

LEAK = "sensitive-output"


def merge(shop, name, *inputs):
    tables = [
        f"{{{{ source('raw', '{each}') }}}}" if len(each) == 1 else f"{{{{ ref('{each}') }}}}"
        for each in inputs
    ]
    shop.model(name, " union all ".join(f"select email from {table}" for table in tables))


@pytest.fixture
def shop(shop, monkeypatch):
    monkeypatch.setattr("dbt_grounded.findings.MOST_PATHS", 3)
    for name in "abcd":
        shop.source(name, "email #pii")
    merge(shop, "left", "a", "b")
    merge(shop, "right", "b", "c")
    merge(shop, "top", "left", "right")
    return shop


def test_the_json_report_has_one_path_and_the_graph(shop, capsys):
    assert shop.command("verify", "--format", "json") == 2
    report = json.loads(capsys.readouterr().out)
    [finding] = next(model for model in report["models"] if model["name"] == "top")["findings"]
    assert (report["version"], finding["paths"]) == (2, [["shop.raw.a.email", "left.email", "top.email"]])
    assert "and 2 more" in finding["message"]
    assert report["lineage"]["pii"]["top.email"] == ["left.email", "right.email"]
    assert report["lineage"]["pii"]["right.email"] == ["shop.raw.b.email", "shop.raw.c.email"]


def test_its_evidence_replays(shop, tmp_path):
    assert shop.command("baseline") == 0
    merge(shop, "new", "top")
    assert shop.command("verify", "--evidence", str(tmp_path / "sealed")) == 2
    assert run(["evidence", "replay", str(tmp_path / "sealed")]) == 0


class TestBaseline:
    @pytest.fixture
    def shop(self, shop):
        assert shop.command("baseline") == 0
        assert '"through": "top.email"' in (shop.directory / "grounded_baseline.jsonl").read_text()
        return shop

    def test_it_holds_the_same_origins_by_another_way(self, shop):
        assert shop.verify().status == "pass"
        merge(shop, "top", "a", "right")
        assert shop.verify().status == "pass"

    def test_a_new_origin_fails_everywhere_below(self, shop):
        merge(shop, "left", "a", "d")
        report = shop.verify()
        assert findings(report) == {("left", LEAK, "email"), ("top", LEAK, "email")}
        assert verdict(report, "top").findings[0].origins == ["shop.raw.d.email"]

    def test_an_origin_that_only_a_sibling_had_is_new(self, shop):
        merge(shop, "left", "a", "c")
        assert findings(shop.verify()) == {("left", LEAK, "email")}

    def test_pruning_accepts_nothing_new_and_forgets_what_is_fixed(self, shop):
        merge(shop, "left", "b", "d")
        assert shop.command("baseline", "--prune") == 0
        merge(shop, "left", "a", "b", "d")
        assert verdict(shop.verify(), "top").findings[0].origins == ["shop.raw.a.email", "shop.raw.d.email"]


def test_a_column_with_hundreds_of_origins_lists_them_all(shop, monkeypatch):
    monkeypatch.undo()
    names = [f"c{number}" for number in range(150)]
    shop.source("wide", [f"{name} #pii" for name in names])
    shop.model("all", f"select concat({', '.join(names)}) as everything from raw.wide")
    [finding] = shop.verify("all").models[0].findings
    assert len(finding.origins) == len(list(finding.paths)) == 150
    assert finding.details(3)[3] == "Path: and over 97 more"
