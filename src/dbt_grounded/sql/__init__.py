"""Analyses SQL: which names it refers to, which columns it returns, and where their values come from.

Call `analyse.analyse`. It takes and returns the plain data in `facts`. Each folder below imports only
the ones after it.

    statements/    INSERT, CREATE, GRANT, procedures and the rest
    queries/       SELECT, WITH, FROM and set operations
    expressions/   functions, structs, JSON and stars
    names/         resolving tables and columns
    state/         the script, the scope and the values that the folders above share
    parsing/       text to trees
    dialects/      each engine's rules
"""
