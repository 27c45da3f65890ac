"""SARIF, JUnit, Markdown and workflow commands, each read back by a parser of its own."""

import json
import os
import re
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from dbt_grounded.commands.main import run as command
from dbt_grounded.findings import Finding, Report
from dbt_grounded.reports import FORMATS, render


def output(shop, capsys, format_):
    assert shop.command("verify", "--format", format_) == 2
    return capsys.readouterr().out


@pytest.mark.parametrize("format_", FORMATS)
def test_a_file_gets_what_standard_output_would(shop, capsys, tmp_path, format_):
    assert shop.command("verify", "--format", format_, "--output", str(tmp_path / "out" / "report")) == 2
    assert not capsys.readouterr().out
    assert (tmp_path / "out" / "report").read_text("utf-8") == output(shop, capsys, format_)


def test_json_keeps_all_that_version_1_had(shop, capsys, monkeypatch):
    def holds(now, then):
        if isinstance(then, dict):
            return all(key in now and holds(now[key], value) for key, value in then.items())
        if isinstance(then, list):
            return len(now) == len(then) and all(map(holds, now, then))
        return now == then

    stored = json.loads(Path(__file__).with_name("report_v1.json").read_bytes())
    monkeypatch.chdir(shop.write())
    assert command(["verify", "--format", "json"]) == 2
    now = json.loads(capsys.readouterr().out)
    for report in (stored, now):  # Wording may change.
        for finding in (finding for model in report["models"] for finding in model["findings"]):
            finding["message"] = type(finding["message"])
    assert holds(now, stored)


def test_sarif_points_into_the_repository(shop, capsys):
    (run,) = json.loads(output(shop, capsys, "sarif"))["runs"]
    results = {result["ruleId"]: result for result in run["results"]}
    assert {"sensitive-output", "unknown-column", "unverifiable"} == set(results)
    assert set(results) < {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    assert results["unknown-column"]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20dbt/models/slip.sql"},
        "region": {"startLine": 2, "startColumn": 7, "endColumn": 12},
    }
    assert "{{classification: pii" in results["sensitive-output"]["message"]["text"]


def test_sarif_keeps_a_findings_identity_when_it_moves(shop, capsys):
    def fingerprints():
        return [
            each["partialFingerprints"]["primaryLocationLineHash"]
            for each in json.loads(output(shop, capsys, "sarif"))["runs"][0]["results"]
        ]

    before = fingerprints()
    shop.model("slip", "\n\nselect emial from {{ ref('stg') }}")
    assert fingerprints() == before
    assert len(set(before)) == len(before)


def test_sarif_is_valid(shop, awkward):
    """OASIS publishes the schema as sarif-schema-2.1.0.json."""
    if not os.environ.get("SARIF_SCHEMA"):
        pytest.skip("SARIF_SCHEMA does not name the schema's file")
    schema = json.loads(Path(os.environ["SARIF_SCHEMA"]).read_text("utf-8"))
    for report in (shop.verify(), shop.verify("stg"), awkward):
        jsonschema.validate(
            json.loads(render(report, "sarif")), schema, format_checker=jsonschema.FormatChecker()
        )


def test_junit_has_a_case_for_each_model(shop, capsys):
    suite = ElementTree.fromstring(output(shop, capsys, "junit").encode())[0]
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["4", "2", "1"]
    assert {case.get("name"): [(each.tag, each.get("type")) for each in case] for case in suite} == {
        "stg": [],
        "leak": [("failure", "sensitive-output")],
        "slip": [("failure", "unknown-column")],
        "garbled": [("error", "unverifiable")],
    }
    assert "my dbt/models/slip.sql:2:7" in suite.find("*[@name='slip']/failure").text


def test_markup_stays_text_in_junit(awkward):
    root = ElementTree.fromstring(render(awkward, "junit").encode())
    assert [each.tag for each in root.iter()] == [
        "testsuites",
        "testsuite",
        "testcase",
        "failure",
        "system-out",
    ]
    assert "<img src=x onerror=alert(1)> \"' &amp; ]]>" in root[0][0].get("name")


def test_markup_stays_text_in_markdown(awkward):
    tokens = MarkdownIt("gfm-like", {"linkify": False}).parse(render(awkward, "markdown"))
    blocks = [token.type.removesuffix("_open") for token in tokens if token.level == 0 and token.nesting >= 0]
    assert blocks == ["heading", "paragraph", "bullet_list", *["paragraph", "fence", "blockquote"] * 2]
    inline = [child for token in tokens for child in token.children or ()]
    assert {each.type for each in inline} <= {
        "text",
        "code_inline",
        "hardbreak",
        "strong_open",
        "strong_close",
    }
    assert sum(each.type == "strong_open" for each in inline) == 2
    words = "".join(each.content for each in inline if each.type == "text")
    assert "<img src=x onerror=alert(1)> \"' &amp; ]]>" in words
    assert not re.search(r"@octocat|#1", words)


def test_markdown_fits_a_comment_and_keeps_the_errors(awkward):
    (model,) = awkward.models
    warning = replace(model.findings[0], severity="warn", rule="deprecated-input", summary="é" * 99_999)
    models = [replace(model, id=str(number), findings=(warning,)) for number in range(2_000)]
    text = render(replace(awkward, models=(*models, model), notices=("é" * 99_999,) * 500), "markdown")
    assert 50_000 < len(text.encode()) < 65_536
    assert text.count("**sensitive-output**") == 2
    assert f"{2_000 - text.count('**deprecated-input**'):,} more findings" in text


def test_an_outage_is_said_once(awkward):
    outage = Finding(rule="unverifiable", name="catalog", summary="DataHub is down", outage=True)
    models = tuple(replace(awkward.models[0], id=id_, findings=(outage,)) for id_ in "abc")
    for format_ in ("text", "markdown", "annotations"):
        assert render(Report(models), format_).count("DataHub is down") == 1
    assert not json.loads(render(Report(models), "sarif"))["runs"][0]["invocations"][0]["executionSuccessful"]


def test_annotations_stop_at_ten_of_each_level_and_count_the_rest(awkward):
    findings = tuple(
        Finding(
            rule="unknown-column", name=f"c{n}", summary="Missing", severity="error" if n < 60 else "warn"
        )
        for n in range(71)
    )
    lines = render(Report((replace(awkward.models[0], findings=findings),)), "annotations").splitlines()
    assert [line.split()[0] for line in lines] == ["::error"] * 10 + ["::warning"] * 10 + ["::notice"]
    assert "50 more errors and 1 more warning." in lines[-1]


def test_text_cannot_become_a_workflow_command(awkward):
    assert not re.search(r"(?m)^\s*::|##\[", render(awkward, "text"))
    first, _ = re.split(r"[\r\n]", render(awkward, "annotations").strip())
    properties = dict(each.split("=", 1) for each in first.split("::")[1].removeprefix("error ").split(","))
    assert list(properties) == ["title", "file", "line", "col", "endColumn"]
    assert unquote(properties["file"]) == awkward.models[0].file
