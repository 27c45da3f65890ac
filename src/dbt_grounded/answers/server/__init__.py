"""`dbt-grounded serve`: the answer check as an HTTP API, and as a gateway in front of a model provider.

    client <-> proxy <-> provider
                 '-> spool (disk) -> auditor -> checks (a worker process) -> trail -> alerts

The event loop only moves bytes. Whatever can wait, fail or burn CPU has a thread or process of its own.
"""
