"""SQL and its inputs' columns in; references, output columns and what each is made of out.

Start at `analyse`, which takes and gives `facts`. It walks each tree once and changes no name in it.

    text to trees   parse, with blocks, batches, pipes, rewrites, repairs and tokens
    what is held    script (one analysis), scope (one query), values (one expression)
    statements      statements, changes, definitions, writing, harmless
    queries         queries, ctes, set_operations, items, clauses
    FROM            sources, tables, using, table_functions, unnesting, pivots
    expressions     expressions, nodes, functions, calls, structs, documents, lambdas
    names           columns, stars, patterns, naming, renaming
    engines' rules  dialects
"""
