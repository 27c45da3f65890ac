"""Times the MCP server's answer for one model, beside a ping on the same connection.

python benchmarks/mcp_latency.py PROJECT [--catalog FILE]
"""

import argparse
import asyncio
import json
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from mcp import ClientSession, StdioServerParameters, stdio_client


async def timed(call):
    start = time.perf_counter()
    await call
    return (time.perf_counter() - start) * 1000


async def measure(folder, catalog):
    nodes = json.loads((folder / "target" / "manifest.json").read_bytes())["nodes"].values()
    models = [node for node in nodes if node["resource_type"] == "model"]
    models = random.Random(0).sample(models, min(50, len(models)))
    command = str(Path(sys.executable).with_name("dbt-grounded"))
    server = StdioServerParameters(command=command, args=["mcp", "--catalog", str(catalog)], cwd=folder)
    async with stdio_client(server) as streams, ClientSession(*streams) as client:
        await client.initialize()
        await asyncio.sleep(10)  # It warms up while an agent thinks.
        calls = {
            "ping": lambda model: client.send_ping(),
            "verify_model": lambda model: client.call_tool("verify_model", {"model": model["unique_id"]}),
            "verify_sql": lambda model: client.call_tool("verify_sql", {"sql": model["compiled_code"]}),
        }
        for name, call in calls.items():
            times = [await timed(call(model)) for model in models]
            print(f"{name}: median {median(times):.1f} ms, slowest {max(times):.1f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--catalog", type=Path, help="default: catalog.json in the project")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(options.project, Path(scratch) / "project"))
        asyncio.run(measure(copy, (options.catalog or copy / "catalog.json").resolve()))
