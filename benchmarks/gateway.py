"""What the gateway adds to a reply: the same clients call one local upstream directly and through it.

    python benchmarks/gateway.py [--clients 50] [--rows 20] [--seconds 2] [--rounds 3]

Every reply is checked. The two routes take turns, so that both meet the same machine. A client sends its
next request as soon as it has a reply, so the quicker the upstream, the higher the load.
"""

import argparse
import asyncio
import json
import multiprocessing
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time

import aiohttp
import psutil
from aiohttp import web

from dbt_grounded.answers.server.contract import BASE_PATH

ANSWER = "Store 3 had revenue of 1,021, and Store 5 had 1,035."
# The upstream's mean delay in seconds, and whether it streams.
CASES = [(1.0, False), (1.0, True), (0.1, False), (0.1, True), (0.02, False), (0.0, False)]


def serve_upstream(listener):
    def choice(**fields):
        return json.dumps({"id": "r", "model": "m", "choices": [{"index": 0, **fields}]})

    whole = choice(message={"role": "assistant", "content": ANSWER}, finish_reason="stop")
    events = [choice(delta={"content": word}) for word in re.findall(r"\S+ ?", ANSWER)]
    events = [f"data: {event}\n\n".encode() for event in (*events, choice(finish_reason="stop"), "[DONE]")]

    async def complete(request):
        await request.read()
        started, delay = time.perf_counter(), float(request.headers["Delay"])
        if request.headers["Stream"] == "False":
            await asyncio.sleep(delay)
            return web.Response(text=whole, content_type="application/json")
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for count, event in enumerate(events, 1):
            await asyncio.sleep(started + delay * count / len(events) - time.perf_counter())
            await response.write(event)
        return response

    app = web.Application(client_max_size=0)
    app.router.add_post("/chat/completions", complete)
    web.run_app(app, sock=listener, print=None, access_log=None)


def conversation(rows):
    table = [{"store": f"Store {n}", "revenue": 1000 + 7 * n, "orders": 40 + n % 9} for n in range(rows)]
    messages = [
        {"role": "user", "content": "How did stores 3 and 5 do?"},
        {"role": "tool", "tool_call_id": "c", "content": json.dumps(table)},
    ]
    return json.dumps({"model": "m", "messages": messages}).encode()


async def load(session, url, body, delay, stream, options):
    """Each request's time in ms, less the delay that it asked of the upstream."""
    times, end = [], time.perf_counter() + options.seconds + delay

    async def client(seed):
        chance = random.Random(seed)
        await asyncio.sleep(chance.uniform(0, delay))
        while (started := time.perf_counter()) < end:
            asked = delay * chance.uniform(0.5, 1.5)
            headers = {"Delay": str(asked), "Stream": str(stream)}
            async with session.post(f"{url}/chat/completions", data=body, headers=headers) as response:
                await response.read()
            times.append((time.perf_counter() - started - asked) * 1000)

    await asyncio.gather(*map(client, range(options.clients)))
    return times


async def settled(session, gateway):
    """The gateway's status once no check is pending, so that the direct calls have the machine alone."""
    while True:
        async with session.get(f"{gateway}{BASE_PATH}/status") as response:
            status = await response.json()
        if not status["pending"]:
            return status
        await asyncio.sleep(0.1)


async def measure(upstream, gateway, process, options):
    body, sent = conversation(options.rows), 0
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), raise_for_status=True
    ) as session:
        sent += len(await load(session, f"{gateway}/openai", body, 0.1, False, options))
        print(f"{options.clients} clients, requests of {len(body):,} bytes; times in ms")
        print("upstream      | requests/s | direct | gateway | added | added at p95 | CPU a request")
        for delay, stream in CASES:
            direct, through, cpu = [], [], sum(process.cpu_times()[:2])
            for _ in range(options.rounds):
                await settled(session, gateway)
                direct += await load(session, upstream, body, delay, stream, options)
                through += await load(session, f"{gateway}/openai", body, delay, stream, options)
            status = await settled(session, gateway)
            cpu = (sum(process.cpu_times()[:2]) - cpu) * 1000 / len(through)
            sent += len(through)
            rate = len(through) / options.rounds / (options.seconds + delay)
            base, ours = (statistics.quantiles(times, n=20) for times in (direct, through))
            case = f"{delay * 1000:4.0f} {'streamed' if stream else 'whole':8}"
            print(
                f"{case} | {rate:10.0f} | {base[9]:6.2f} | "
                f"{ours[9]:7.2f} | {ours[9] - base[9]:5.2f} | {ours[18] - base[18]:12.2f} | {cpu:.2f}",
                flush=True,
            )
        print(f"{sent} replies: {status['replies']}")
        print(f"Load average {psutil.getloadavg()[0]:.1f} on {psutil.cpu_count()} cores")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in {"clients": 50, "rows": 20, "seconds": 2.0, "rounds": 3}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    options = parser.parse_args()
    listener = socket.create_server(("127.0.0.1", 0))
    upstream = f"http://127.0.0.1:{listener.getsockname()[1]}"
    multiprocessing.Process(target=serve_upstream, args=(listener,), daemon=True).start()
    with tempfile.TemporaryDirectory() as state:
        command = [
            sys.executable,
            "-c",
            "from dbt_grounded.commands.main import main; main()",
            "serve",
            "--port=0",
        ]
        command += [f"--openai={upstream}", "--check-all", f"--state-dir={state}"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as server:
            try:
                gateway = next(line.split()[-1] for line in server.stderr if "Listening on" in line)
                asyncio.run(measure(upstream, gateway, psutil.Process(server.pid), options))
            finally:
                server.terminate()
                server.communicate()


if __name__ == "__main__":
    main()
