"""JUnit XML: a test case for each model."""

import re
from collections import Counter
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import click

from dbt_grounded.findings import Report, Verdict
from dbt_grounded.reports.text import describe, plain

_OUTCOMES = {"fail": "failure", "unverified": "error"}
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


def render(report: Report) -> str:
    statuses = Counter(model.status for model in report.models)
    counts = {
        "name": "dbt-grounded",
        "tests": str(len(report.models)),
        "failures": str(statuses["fail"]),
        "errors": str(statuses["unverified"]),
    }
    root = Element("testsuites", counts)
    suite = SubElement(root, "testsuite", counts, skipped="0")
    suite.extend(map(_case, report.models))
    if report.notices:
        SubElement(suite, "system-out").text = "\n".join(map(plain, report.notices))
    ElementTree.indent(root)
    document = _NOT_XML.sub("\ufffd", ElementTree.tostring(root, "unicode"))
    in_ascii = document.encode("ascii", "xmlcharrefreplace").decode()
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{in_ascii}\n'


def _case(model: Verdict) -> Element:
    # GitLab shows only one of the cases that share a class and a name.
    file = plain(model.file)
    case = Element("testcase", classname=file or model.kind, name=plain(model.name), file=file, time="0")
    if model.findings:
        first = model.findings[0]
        outcome = (
            SubElement(case, _OUTCOMES[model.status], message=plain(first.summary), type=first.rule)
            if model.blocked
            else SubElement(case, "system-out")
        )
        outcome.text = click.unstyle("\n\n".join(describe(model, finding) for finding in model.findings))
    return case
