"""Times whole commands against their yardsticks, in one run.

    python benchmarks/verify.py PROJECT [--catalog FILE] [--peer "colibri generate ..."]...

PROJECT is any compiled dbt project. It is copied, so its cache and manifest stay as they are.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.manifests import Shop

# Our command tunes the garbage collector, and its yardsticks do not. Here it runs without that.
COMMAND = [sys.executable, "-c", "import sys; from dbt_grounded.commands.main import run; sys.exit(run())"]
INSTALLED = str(Path(sys.executable).with_name("dbt-grounded"))
# Users have compiled bytecode, whatever this shell says.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def run(arguments, folder):
    """Seconds on the clock."""
    start = time.perf_counter()
    done = subprocess.run(arguments, cwd=folder, env=ENVIRONMENT, capture_output=True, encoding="utf-8")
    if done.returncode not in (0, 2):
        raise SystemExit(f"{shlex.join(arguments)} failed:\n{done.stderr}")
    return time.perf_counter() - start


def medians(cases, folder, rounds):
    """The cases take turns, so that a busy moment falls on all alike. The first round only warms up."""
    times = {name: [] for name in cases}
    for _ in range(rounds + 1):
        for name, (prepare, arguments) in cases.items():
            if prepare:
                prepare()
            times[name].append(run(arguments, folder))
    return {name: median(taken[1:]) for name, taken in times.items()}


def compare(folder, catalog, peers, rounds):
    manifest_file = folder / "target" / "manifest.json"
    manifest = json.loads(manifest_file.read_bytes())
    models = [node for node in manifest["nodes"].values() if node["resource_type"] == "model"]
    edited = sorted(models, key=lambda node: len(node["compiled_code"]))[len(models) // 2]

    def forget():
        shutil.rmtree(folder / "target" / "grounded", ignore_errors=True)

    def edit():
        edited["compiled_code"] += "\n-- edited"
        manifest_file.write_text(json.dumps(manifest), encoding="utf-8")

    shop = Shop(folder / "loose")
    shop.source("customers", "id, email #pii")
    shop.model("query", "select id, count(email) as n from shop.raw.customers group by id")
    shop.write()
    verify = [*COMMAND, "verify", "--catalog", str(catalog)]
    loose = [
        *COMMAND,
        "verify",
        "loose/models/query.sql",
        "--dialect",
        "duckdb",
        "--project-dir",
        "loose/models",
    ]
    load = "import json; json.load(open('target/manifest.json', 'rb'))"
    cases = {
        "no cache": (forget, verify),
        "no cache, as installed": (forget, [INSTALLED, *verify[len(COMMAND) :]]),
        "nothing changed": (None, verify),
        "one model changed": (edit, verify),
        "one loose file": (None, [*loose, "--catalog", "loose/catalog.json"]),
        "loading the manifest": (None, [sys.executable, "-c", load]),
        "importing sqlglot": (None, [sys.executable, "-c", "import sqlglot"]),
    }
    seconds = medians(cases | {peer: (None, shlex.split(peer)) for peer in peers}, folder, rounds)
    for name, yardstick in (
        ("nothing changed", "loading the manifest"),
        ("one model changed", "loading the manifest"),
        ("one loose file", "importing sqlglot"),
    ):
        ratio = seconds[name] / seconds[yardstick]
        print(f"{name}: {seconds[name]:.3f} s, {ratio:.1f} times {yardstick} ({seconds[yardstick]:.3f} s)")
    print(f"no cache: {seconds['no cache']:.2f} s for {len(models)} models")
    print(f"  {seconds['no cache, as installed']:.2f} s with the command's own garbage collector settings")
    for peer in peers:
        print(
            f"  {seconds[peer] / seconds['no cache']:.1f} times faster than `{peer}` ({seconds[peer]:.1f} s)"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("project", type=Path)
    parser.add_argument("--catalog", type=Path, help="default: catalog.json in the project")
    parser.add_argument(
        "--peer", action="append", default=[], help="a command to run in the project's folder"
    )
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(options.project, Path(scratch) / "project"))
        compare(folder, (options.catalog or folder / "catalog.json").resolve(), options.peer, options.rounds)


if __name__ == "__main__":
    main()
