"""`dbt-grounded serve`: the answer check as an HTTP API, and as a gateway in front of a model provider.

    client <-> proxy <-> provider
                 '-> spool (disk) -> auditor -> checks (a worker process) -> trail -> alerts

The event loop only moves bytes. Anything that can block, fail or use much CPU runs in a thread or a process.
"""
