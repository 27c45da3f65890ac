"""How each warehouse resolves names, as data. Importing this does not import sqlglot."""

from dbt_grounded.sql.dialects.dialect import Dialect
from dbt_grounded.sql.dialects.engines import DIALECTS
from dbt_grounded.sql.dialects.keywords import DATE_PARTS, NILADIC, words
from dbt_grounded.sql.dialects.lookup import dialect_named

__all__ = ["DATE_PARTS", "DIALECTS", "NILADIC", "Dialect", "dialect_named", "words"]
