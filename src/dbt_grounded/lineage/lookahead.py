"""Uses spare cores to analyse a large project that has no cache yet.

A model's analysis needs its parents' columns, so models cannot simply be shared out. Instead, other processes
start from the end of the project and guess each input's columns from the catalog. What they send back is only
a cache entry, which is ignored unless the guess was right.
"""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import msgpack

from dbt_grounded.common.names import Relation
from dbt_grounded.lineage.cache import AnalysisCache, CachedAnalysis
from dbt_grounded.lineage.graph import Graph
from dbt_grounded.lineage.table import Table
from dbt_grounded.project.model import Node
from dbt_grounded.project.project import Project
from dbt_grounded.sql.facts import Column, Shape

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_FEWEST_MODELS = 100
_MOST_WORKERS = 3


@contextmanager
def looking_ahead(project: Project, graph: Graph, nodes: Sequence[Node]) -> Iterator[None]:
    """`nodes` are about to be traced, in this order. This forks, so only our own command may use it."""
    # Only on Linux is it safe to fork a process that has used the network.
    workers = min(len(os.sched_getaffinity(0)) - 1, _MOST_WORKERS) if sys.platform == "linux" else 0
    models = [node for node in nodes if node.kind == "model" and not node.has_hooks]
    if not workers or len(models) < _FEWEST_MODELS or Path(project.cache_file or "").is_file():
        yield
        return
    catalogued = {node.relation.folded(): graph.catalogued(node) for node in nodes}
    import_module("dbt_grounded.sql.analyse")
    from multiprocessing import get_context

    context = get_context("fork")
    pipes, processes = [], []
    try:
        with suppress(OSError):
            for number in range(workers):
                receiving, sending = context.Pipe(duplex=False)
                share = models[::-1][number::workers]
                process = context.Process(
                    target=_work, args=(project, graph, share, catalogued, sending), daemon=True
                )
                process.start()
                sending.close()
                processes.append(process)
                pipes.append(receiving)
        graph.analyses.incoming = lambda: _received(pipes)
        yield
    finally:
        graph.analyses.incoming = tuple
        for process in processes:
            process.kill()
            process.join()


def _guess(catalogued: Mapping[Relation, Table], reader: Node, name: Relation) -> Table:
    """A `ref()` gives the columns of a model's SQL. A source or a hard-coded name gives the catalog's."""
    table = catalogued[name.folded()]
    is_ref = table.node and table.node.kind != "source" and table.node.id in reader.parents
    if not is_ref or not table.shape:
        return table
    return Table(table.relation, Shape(tuple(map(_untyped, table.shape.columns))))


def _untyped(column: Column) -> Column:
    """The columns of a model, which come from its SQL, have no types."""
    return Column(column.name, tuple(map(_untyped, column.fields)))


def _work(
    project: Project,
    graph: Graph,
    models: Sequence[Node],
    catalogued: Mapping[Relation, Table],
    pipe: "Connection",
) -> None:
    cache = AnalysisCache(None)
    # Whatever fails here fails again in the main process, which reports it.
    with suppress(KeyboardInterrupt):
        for node in models:
            with suppress(Exception):
                for index, sql in enumerate(project.compile(node).queries):
                    place = (node.id, node.name, index, 0)
                    cache.analyse(place, sql, graph.context, partial(_guess, catalogued, node))
                for item in cache.take():
                    pipe.send_bytes(msgpack.encode(item))


def _received(pipes: Sequence["Connection"]) -> Iterator[tuple[str, CachedAnalysis]]:
    for pipe in pipes:
        with suppress(EOFError, OSError):
            while pipe.poll():
                yield msgpack.decode(pipe.recv_bytes(), type=tuple[str, CachedAnalysis])
