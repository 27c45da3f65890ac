"""The test `grounded_<model>`, as dbt's graph and manifest have it.

The tests are added after parsing and removed as the task ends, so neither partial parsing nor a manifest that
the caller supplied ever holds them.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from dbt.artifacts.resources.base import FileHash
from dbt.artifacts.resources.types import NodeType
from dbt.artifacts.resources.v1.components import DependsOn
from dbt.artifacts.resources.v1.config import TestConfig
from dbt.contracts.graph.nodes import SingularTestNode

from dbt_grounded.plugin.internals import wrap
from dbt_grounded.project.model import PLUGIN_TEST_CODE


class GateTest(SingularTestNode):
    should_store_failures = False
    """Even under `--store-failures`: it has no rows."""


def is_ours(node: Any) -> bool:
    return isinstance(node, GateTest)


def offer_tests(task: Any) -> None:
    """Let the task select our tests.

    They join the graph once dbt has linked it. Linking would make each model wait for every test upstream,
    which is quadratic and needless: a model is judged before it runs.
    """
    undo = ExitStack()

    def link(compile_manifest: Callable[[], None]) -> None:
        compile_manifest()
        tests = undo.enter_context(tests_added(task.manifest))
        task.graph.graph.add_edges_from((test.depends_on.nodes[0], id_) for id_, test in tests.items())
        if task.previous_state and (previous := task.previous_state.manifest):
            # A test is as old as its model, whether or not the gate was there when the state was saved.
            known = {*previous.nodes, *_semantic_layer(previous)}
            previous.nodes.update(
                (id_, test) for id_, test in tests.items() if test.depends_on.nodes[0] in known
            )

    def run(original: Callable[[], Any]) -> Any:
        with undo:
            return original()

    wrap(task, "compile_manifest", link)
    wrap(task, "run", run)


def hide_from_jinja(manifest: Any) -> None:
    """Macros that count a project's tests, or look each selected id up in `graph`, must see no change."""
    from dbt import selected_resources

    ours = {id_ for id_, node in manifest.nodes.items() if is_ours(node)}
    selected_resources.SELECTED_RESOURCES = [
        id_ for id_ in selected_resources.SELECTED_RESOURCES if id_ not in ours
    ]
    shown = manifest.flat_graph.get("nodes", {})
    entries = getattr(shown, "inner_dict", shown)  # Since dbt 1.12 it is a view of the manifest's nodes.
    if not ours.isdisjoint(entries):
        manifest.flat_graph["nodes"] = type(shown)({id_: entries[id_] for id_ in entries if id_ not in ours})


@contextmanager
def tests_added(manifest: Any) -> Iterator[dict[str, GateTest]]:
    tests: dict[str, GateTest] = {}
    if not any(map(is_ours, manifest.nodes.values())):
        tests = {test.unique_id: test for test in _tests(manifest)}
    manifest.nodes.update(tests)
    try:
        yield tests
    finally:
        for id_ in tests:
            del manifest.nodes[id_]
        manifest.build_parent_and_child_maps()


def _semantic_layer(manifest: Any) -> dict[str, Any]:
    return {**manifest.semantic_models, **manifest.metrics, **manifest.saved_queries}


def _tested(manifest: Any) -> Iterator[tuple[str, Any]]:
    """Each node that gets a test, with the test's name."""
    for node in manifest.nodes.values():
        if node.resource_type in (NodeType.Model, NodeType.Snapshot) and node.raw_code.strip():
            version = getattr(node, "version", None)
            yield f"grounded_{node.name}" + ("" if version is None else f"_v{version}"), node
    for node in _semantic_layer(manifest).values():
        yield f"grounded_{node.resource_type.value}_{node.name}", node


def _tests(manifest: Any) -> Iterator[GateTest]:
    config, checksum = TestConfig(tags=["grounded"], store_failures=False), FileHash("none", "")
    taken = set(manifest.nodes)
    for name, model in _tested(manifest):
        id_ = f"test.{model.package_name}.{name}"
        while id_ in taken:
            id_ += "_"
        taken.add(id_)
        yield GateTest(
            unique_id=id_,
            name=name,
            alias=name,
            fqn=[model.package_name, name],
            resource_type=NodeType.Test,
            package_name=model.package_name,
            path=model.path,
            original_file_path=model.original_file_path,
            database=getattr(model, "database", None),
            schema=getattr(model, "schema", ""),
            raw_code=PLUGIN_TEST_CODE,
            checksum=checksum,
            config=config,
            tags=["grounded"],
            depends_on=DependsOn(nodes=[model.unique_id]),
        )
