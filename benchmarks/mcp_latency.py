"""Measures the CPU time of each MCP tool on a compiled project, once the server is warm.

    python benchmarks/mcp_latency.py PROJECT [--catalog FILE]

The tools are called in this process, so the time excludes the transport. Between calls the server warms up
again, as it does while an agent thinks, and that time is reported apart. Edits are made in a copy.
"""

import argparse
import gc
import json
import random
import re
import shutil
import tempfile
import time
from collections import Counter, defaultdict
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median

import yaml

from dbt_grounded.agents.mcp.tools import ProjectTools
from dbt_grounded.loading import ProjectOptions, open_project
from dbt_grounded.pipeline import Verifier

SAMPLE = 20
ALIAS = re.compile(r"\bas (\w+_\w+)(?= *$)", re.MULTILINE)


def copy_project(source, folder):
    """Copies the project. If most of its models are in a package, that package becomes the root project.

    The server does not watch installed packages, and Tuva is compiled as one.
    """
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("logs", "compiled", "run", "grounded"))
    manifest = json.loads((folder / "target/manifest.json").read_bytes())
    config = yaml.safe_load((folder / "dbt_project.yml").read_bytes())
    models = (node for node in manifest["nodes"].values() if node["resource_type"] == "model")
    ((largest, _),) = Counter(node["package_name"] for node in models).most_common(1)
    if largest != config["name"]:
        package, root = folder / "dbt_packages" / largest, folder / "dbt_packages" / config["name"]
        for name in ("models", "seeds", "macros"):
            root.mkdir(exist_ok=True)
            (folder / name).rename(root / name)
            (package / name).rename(folder / name)
        variables = yaml.safe_load((package / "dbt_project.yml").read_bytes()).get("vars", {})
        config |= {"name": largest, "vars": variables | config.get("vars", {})}
        manifest["metadata"]["project_name"] = largest
    config.setdefault("vars", {}).setdefault("grounded", {"allow": [{"classification": "pii"}]})
    (folder / "dbt_project.yml").write_text(yaml.safe_dump(config), "utf-8")
    (folder / "target/manifest.json").write_text(json.dumps(manifest), "utf-8")


class Session:
    def __init__(self, options):
        self.tools, self.folder = ProjectTools(options), options.project_dir
        self.times, self.statuses = defaultdict(list), defaultdict(Counter)
        self.timed("first warm-up", self.tools.warm_up)

    def timed(self, label, tool, *arguments):
        start = time.process_time()
        reply = tool(*arguments)
        self.times[label].append((time.process_time() - start) * 1000)
        if status := re.match(r"[^\n]*?: (pass|warn|fail|unverified)", reply or ""):
            self.statuses[label][status[1]] += 1

    def call(self, label, tool, *arguments):
        self.timed(label, tool, *arguments)
        self.timed("warm-up between calls", self.tools.warm_up)

    def edit(self, label, model, change):
        file = self.folder / model.file
        before = file.read_bytes()
        file.write_text(change(before.decode()), "utf-8")
        self.call(f"verify_model, {label}", self.tools.verify_model, model.id)
        self.call(f"impact, {label}", self.tools.impact)
        file.write_bytes(before)
        self.tools.verify_model(model.id)
        self.tools.warm_up()


def commented(code):
    return ALIAS.sub(r"\g<0> /* A comment. */", code, count=1)


def renamed(code, name):
    return re.sub(rf"\bas {name}\b", f"as {name}_renamed", code)


def column_that_readers_use(verifier, model, children):
    """An aliased output column that one of the model's children names, if there is one."""
    scripts = (script for id_ in children.get(model.id, ()) for script in verifier.trace(id_).scripts)
    used = {
        reference.name
        for script in scripts
        for reference in script.analysis.references
        if reference.table >= 0 and script.inputs[reference.table].node == model
    }
    return next((name for name in ALIAS.findall(model.code) if name in used), None)


def measure(options):
    project, catalog, settings = open_project(options)
    models = [node for node in project.nodes.values() if node.kind == "model" and not node.package]
    sample = random.Random(0).sample(models, min(SAMPLE, len(models)))
    session = Session(options)
    tools = session.tools
    for model in sample:
        session.call("search_catalog", tools.search_catalog, model.name.replace("_", " "))
        session.call("describe_table", tools.describe_table, model.id)
        session.call("policy_for", tools.policy_for, model.file)
        session.call("verify_sql", tools.verify_sql, model.code, model.file)
        session.call("verify_model", tools.verify_model, model.id)
        session.call("verify_project, model+", tools.verify_project, f"{model.id}+")
        session.call("impact, of a model", tools.impact, model.id)
    session.call("verify_project, all", tools.verify_project)

    verifier, children = Verifier(project, catalog, settings), project.children()
    reach = {model.id: len(project.descendants([model.id], children)) - 1 for model in models}
    by_reach = sorted(models, key=lambda model: -reach[model.id])

    def can_break_readers(model):
        """A rename that fails in the model itself is answered early, which would flatter the times."""
        name = column_that_readers_use(verifier, model, children)
        return name and re.match(r"\w+: (pass|warn)", tools.verify_sql(renamed(model.code, name), model.file))

    groups = {"any model": random.Random(1).sample(models, len(models)), "most descendants": by_reach}
    for group, candidates in groups.items():
        chosen = list(islice(filter(can_break_readers, candidates), SAMPLE // 2))
        tools.warm_up()
        print(f"{group}: {', '.join(str(reach[each.id]) for each in chosen)} descendants")
        for model in chosen:
            name = column_that_readers_use(verifier, model, children)
            session.edit(f"comment, {group}", model, commented)
            session.edit(f"breaking rename, {group}", model, partial(renamed, name=name))

    for number, model in enumerate(sample[: SAMPLE // 2]):
        file = session.folder / Path(model.file).with_name(f"new_{number}.sql")
        file.write_text(f"select count(*) as n from {{{{ ref('{model.name}') }}}}")
        file.with_suffix(".yml").write_text(f"models: [{{name: {file.stem}, columns: [{{name: n}}]}}]")
        session.call("verify_model, new model with YAML", tools.verify_model, file.stem)

    print(f"{len(models)} models. CPU time in ms:\n{'':50}{'median':>8}{'slowest':>9}  under 50")
    for label, times in sorted(session.times.items()):
        under = f"{sum(each < 50 for each in times)} of {len(times)}"
        statuses = dict(session.statuses[label]) or ""
        print(f"{label:50}{median(times):8.0f}{max(times):9.0f}  {under:12}{statuses}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--catalog", type=Path, help="default: catalog.json in the project")
    arguments = parser.parse_args()
    gc.set_threshold(2_000, 1_000)  # As the `dbt-grounded` command does.
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / "project"
        copy_project(arguments.project, copy)
        measure(ProjectOptions(project_dir=copy, catalog=arguments.catalog or copy / "catalog.json"))
