"""Times whole commands against their yardsticks, in one run.

    python benchmarks/verify.py PROJECT [--catalog FILE] [--peer "colibri generate ..."]...
    python benchmarks/verify.py --scaling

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

COMMAND = str(Path(sys.executable).with_name("dbt-grounded"))
# Users have compiled bytecode, whatever this shell says.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def run(arguments, folder):
    """Wall seconds and peak MiB."""
    start = time.perf_counter()
    process = subprocess.Popen(arguments, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 2):
        raise SystemExit(f"{shlex.join(arguments)} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def medians(cases, folder, rounds):
    """The cases take turns, so that a busy moment falls on all alike. The first round only warms up."""
    times = {name: [] for name in cases}
    for _ in range(rounds + 1):
        for name, (prepare, arguments) in cases.items():
            if prepare:
                prepare()
            times[name].append(run(arguments, folder)[0])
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
    verify = [COMMAND, "verify", "--catalog", str(catalog)]
    loose = [
        COMMAND,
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
    for peer in peers:
        print(
            f"  {seconds[peer] / seconds['no cache']:.1f} times faster than `{peer}` ({seconds[peer]:.1f} s)"
        )


def scaling(folder):
    """Layers of models with 30 columns, each joining two of the layer above; a tenth is personal."""
    columns = [f"c{number}" for number in range(30)]
    items = ", ".join(f"coalesce(a.{name}, b.{name}) as {name}" for name in columns)
    for size in (1_000, 10_000):
        shop = Shop(folder / str(size), allow=[{"classification": "pii", "paths": ["models"]}])
        width = size // 10
        for number in range(width):
            shop.source(f"s{number}", [name + " #pii" * name.endswith("9") for name in columns])
        for number in range(size):
            layer, place = divmod(number, width)
            a, b = (
                f"ref('m{(layer - 1) * width + near}')" if layer else f"source('raw', 's{near}')"
                for near in (place, (place + 1) % width)
            )
            shop.model(
                f"m{number}", f"select {items} from {{{{ {a} }}}} a join {{{{ {b} }}}} b on a.c0 = b.c0"
            )
        directory = shop.write()
        for state in ("no cache", "cached"):
            seconds, peak = run([COMMAND, "verify"], directory)
            print(f"{size:,} models, {state}: {seconds:.1f} s, {peak:.0f} MiB")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("project", type=Path, nargs="?")
    parser.add_argument("--catalog", type=Path, help="default: catalog.json in the project")
    parser.add_argument(
        "--peer", action="append", default=[], help="a command to run in the project's folder"
    )
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--scaling", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.scaling:
            scaling(Path(scratch))
        else:
            folder = Path(shutil.copytree(options.project, Path(scratch) / "project"))
            catalog = (options.catalog or folder / "catalog.json").resolve()
            compare(folder, catalog, options.peer, options.rounds)


if __name__ == "__main__":
    main()
