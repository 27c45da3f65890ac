"""SQL with its references underlined."""

import re
from html import escape

from markupsafe import Markup

from dbt_grounded.findings import Verdict

_LEXEMES = re.compile(
    r"""(?P<i>--[^\n]*|/\*.*?(?:\*/|\Z))
    | (?P<q>'[^']*')
    | (?<![\w&.])(?P<b>select|from|where|with|as|on|using|(?:left\s+|right\s+|inner\s+|full\s+|cross\s+)?join
      |(?:group|order|partition)\s+by|having|qualify|limit|union(?:\s+all)?|distinct|over|case|when|then|else
      |end|and|or|not|create|insert|update|delete|merge|into)\b""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_BLANK_LINES = re.compile(r"\n(?:[ \t\r]*\n){2,}")
_NAME = re.compile(r'"[^"\n]+"|`[^`\n]+`|[\w$.]+|.', re.DOTALL)


def underlined(verdict: Verdict, script: int = 0) -> Markup:
    """One of a verdict's scripts, for a `<pre class="sql">`. A `<u>`'s class is a bucket or a severity."""
    sql = verdict.scripts[script]
    marks: dict[int, tuple[int, str]] = {
        reference.offset: (reference.end, f'class="{reference.bucket}"')
        for reference in (verdict.mentions[script] if verdict.mentions else ())
        if reference.bucket != "local"
    }
    for finding in (*verdict.waived, *reversed(verdict.findings)):
        if (spot := finding.spot) and spot.script == script and (name := _NAME.match(sql, spot.offset)):
            kind = "waived" if finding.waiver else finding.severity
            end = spot.end if spot.end > spot.offset else name.end()
            start = next((s for s, (e, _) in marks.items() if s <= spot.offset < e), spot.offset)
            end = max(end, marks[start][0]) if start in marks else end
            marks[start] = end, f'class="{kind}" title="{escape(finding.summary)}"'
    parts: list[str] = []
    done = len(sql[: len(sql) - len(sql.lstrip())].rpartition("\n")[0])
    for start, (end, attributes) in sorted(marks.items()):
        if done <= start < end:
            parts += _lexed(sql[done:start]), f"<u {attributes}>{escape(sql[start:end], False)}</u>"
            done = end
    return Markup("".join([*parts, _lexed(sql[done:].rstrip())]).lstrip("\n"))


def _lexed(sql: str) -> str:
    """Comments, strings and keywords, between references. Jinja leaves runs of blank lines."""
    text = escape(_BLANK_LINES.sub("\n\n", sql), quote=False)
    return _LEXEMES.sub(lambda found: f"<{found.lastgroup}>{found[0]}</{found.lastgroup}>", text)
