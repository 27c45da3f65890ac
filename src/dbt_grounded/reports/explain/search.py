"""Words the result of a catalog search."""

from collections.abc import Iterator
from textwrap import shorten

from dbt_grounded.catalog.search import Match, SearchResult
from dbt_grounded.reports.text import plain
from dbt_grounded.reports.wording import count


def describe_search(text: str, result: SearchResult, limit: int) -> Iterator[str]:
    """The last line says how much was searched, so that an empty result can be trusted."""
    yield from map(_line, result.matches[:limit])
    found = len(result.matches)
    searched = f"`{text}` in {count(result.datasets, 'dataset')} and {count(result.columns, 'column')}"
    if found:
        shown = f" The first {limit} are shown." if found > limit else ""
        yield f"{found:,} {'match' if found == 1 else 'matches'} for {searched}.{shown}"
    else:
        yield f"Nothing matches {searched}."
    if result.closest:
        yield plain(f"Closest names: {', '.join(result.closest)}")
    if result.skipped:
        yield f"Not searched: {count(result.skipped, 'dataset')}, denied or not among the server's best hits."


def _line(match: Match) -> str:
    dataset = match.dataset
    name = ".".join(filter(None, (dataset.platform_instance, str(dataset.relation), match.column)))
    env = "" if dataset.env == "PROD" else f", {dataset.env}"
    description = shorten(match.description, 100, placeholder="...")
    return plain(f"{name}  ({dataset.platform}{env})  {description}".rstrip())
