"""The gate inside dbt. The only importer of dbt's internals.

dbt imports this on every command of every project, so it imports the rest only once that is wanted.
"""

from dbt_grounded.plugin.activation import Grounded

plugins = [Grounded]
