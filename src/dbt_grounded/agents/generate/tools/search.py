"""The same search and table descriptions that the MCP server gives."""

from dbt_grounded.agents.generate.tools.tool import MethodTools, ToolError
from dbt_grounded.agents.tables.directory import TableDirectory
from dbt_grounded.agents.tables.search import TableSearch

_MOST_RESULTS = 50


class SearchTools(MethodTools):
    def __init__(self, directory: TableDirectory) -> None:
        super().__init__(self.search, self.describe_table)
        self._directory = directory
        self.index = TableSearch(directory)

    def search(self, query: str = "*", num_results: int = 10, offset: int = 0) -> str:
        """Find the project's models and the warehouse's tables by words in names, descriptions and labels."""
        results = self.index.search(query, min(num_results, _MOST_RESULTS), offset, readable_only=True)
        if not results.hits:
            raise ToolError(results.describe())
        return results.describe(urns=True)

    def describe_table(self, table: str) -> str:
        """List a model's or a table's columns, with their types, descriptions, labels and keys."""
        return self._directory.describe(table).describe()
