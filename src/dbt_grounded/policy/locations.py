"""Finds the line and column of each finding in the file that a person edits."""

import re
from functools import cache
from itertools import chain, islice
from pathlib import Path

from msgspec.structs import replace

from dbt_grounded.findings import Finding
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.project.files.embedded import Embedded, line_at
from dbt_grounded.project.model import Node

_PROSE = re.compile(r"\s*(#|(- )?(description|label):)")
_FIX = "Write it out, with bind parameters for values, or accept it in `allow` with `rule: unverifiable`."


def located(findings: list[Finding], trace: Trace, directory: Path) -> list[Finding]:
    """Each finding with its place in the file that a person edits."""
    if isinstance(trace.node, Embedded):
        return [_in_embedded(trace.node, finding) for finding in findings]
    if trace.node.is_semantic and findings:
        text = source_text(trace.node, directory)
        lines = [] if text == trace.node.code else text.splitlines()  # Its code is ours, and not in its file.
        return [_in_yaml(trace.node, lines, finding) for finding in findings]
    # A run hook's file is dbt_project.yml, where a search for the name would find some other hook.
    if trace.node.kind == "operation" or not any(finding.spot for finding in findings):
        return findings
    from dbt_grounded.project.positions import SourceMap

    source = source_text(trace.node, directory)
    maps = cache(lambda index: SourceMap(source, trace.scripts[index].sql[trace.scripts[index].body or 0 :]))

    def locate(finding: Finding) -> Finding:
        if not (spot := finding.spot):
            return finding
        body, source_map = trace.scripts[spot.script].body, maps(spot.script)
        if body is None or spot.offset < body:
            place = source_map.find(finding.name)
            finding = replace(finding, notes=("It is in a hook.", *finding.notes))
        else:
            place = source_map.locate(spot.offset - body, spot.end - body, finding.name)
        if not place:
            return finding
        line, column, width = place
        return replace(finding, line=line, column=column, width=width, excerpt=source_map.line(line))

    return list(map(locate, findings))


def source_text(node: Node, directory: Path) -> str:
    """dbt strips a model's code, and keeps only a snapshot's block, so lines are counted in the file."""
    if node.kind != "file" and not node.file.endswith(".csv"):
        try:
            return (directory / node.file).read_text("utf-8-sig")
        except (OSError, UnicodeDecodeError):
            pass
    return node.code


def _in_yaml(node: Node, lines: list[str], finding: Finding) -> Finding:
    """The first mention of the finding's name from the definition's own `name` on, or else that `name`."""
    own = re.compile(rf"""\bname:\s*["']?({re.escape(node.name.partition(":")[2])})(?!\w)""")
    section = {"semantic_model": "semantic_models:", "metric": "metrics:", "saved_query": "saved_queries:"}
    top = next((row for row, line in enumerate(lines) if line.startswith(section[node.kind])), 0)
    named = [(row, found) for row, line in enumerate(lines) if (found := own.search(line))]
    start = [each for each in named if each[0] >= top][:1] or named[:1]
    word = re.compile(rf"(?<![^\W_])({re.escape(finding.name)})(?!\w)", re.IGNORECASE)
    below = islice(enumerate(lines), start[0][0] if start else 0, None)
    mentions = (
        (row, found) for row, line in below if not _PROSE.match(line) and (found := word.search(line))
    )
    for row, found in chain(mentions if finding.spot else (), start):
        return replace(
            finding, line=row + 1, column=found.start(1) + 1, width=len(found[1]), excerpt=lines[row]
        )
    return finding


def _in_embedded(node: Embedded, finding: Finding) -> Finding:
    for alias, written in node.aliases.items():
        finding = replace(finding, summary=finding.summary.replace(f"`{alias}`", f"`{written}`"))
    spot, offsets = finding.spot, node.sql.offsets
    if finding.summary in node.unread:
        start, width = node.unread[finding.summary], 1
        finding = replace(finding, fix=_FIX)
    elif spot and offsets:
        start = offsets[min(spot.offset, len(offsets) - 1)]
        if spot.end > spot.offset:
            width = offsets[min(spot.end, len(offsets)) - 1] + 1 - start
        else:
            named = node.code[start : start + len(finding.name)].lower() == finding.name.lower()
            width = len(finding.name) * named
    else:
        return finding
    first = node.code.rfind("\n", 0, start) + 1
    last = node.code.find("\n", start)
    line = node.code[first : last if last >= 0 else None]
    return replace(
        finding,
        line=line_at(node.code, start),
        column=start - first + 1,
        width=max(1, min(width, first + len(line) - start)),
        excerpt=line,
    )
