"""10,000 held calls: their memory, their cost to other decisions, and how fast an answer releases one."""

import http.client
import json
import socket
import statistics
import time

from gate import ADMIN, Gate, psql, request, serve, token
from harness import Bench, in_turns, raw_request

CALLERS, EACH = 100, 100
ANSWERS = 1000


def run(bench: Bench) -> None:
    quiet, busy = Gate.start(bench, 100), Gate.start(bench, 100)
    other_replica = serve(bench, busy.database)
    before = busy.daemon.megabytes("VmRSS")
    waiting = {}
    for caller in range(CALLERS):
        own = token("runtime", f"waiting{caller}")
        for number in range(EACH):
            session = f"{caller}.{number}"
            call = {**request("server0", "tool_8"), "session_id": session, "on_ask": "hold", "wait_seconds": 600}
            waiting[session] = bench.stack.enter_context(socket.create_connection(("127.0.0.1", busy.daemon.port)))
            waiting[session].sendall(raw_request("/v1/decisions", call, own).encode())
    deadline = time.monotonic() + 300
    while f"held_calls {len(waiting)}\n" not in busy.daemon.call("GET", "/metrics"):
        if time.monotonic() > deadline:
            raise RuntimeError("not every call was held")
        time.sleep(0.5)
    added = busy.daemon.megabytes() - before

    figures = in_turns({"none held": quiet.work(bench), "10,000 held": busy.work(bench)}, 64)
    busy.check_recorded(figures["10,000 held"].requests)

    delays = []
    for row in psql(busy.database, f"SELECT id, session_id FROM approvals LIMIT {ANSWERS}").split():
        approval, session = row.split("|")
        started = time.perf_counter()
        other_replica.call("POST", f"/v1/approvals/{approval}", {"answer": "approve"}, ADMIN)
        response = http.client.HTTPResponse(waiting[session])
        response.begin()
        if json.load(response)["decision"] != "allow":
            raise RuntimeError("an approved call was not released")
        delays.append((time.perf_counter() - started) * 1e3)
    print(f"\nfrom sending an answer to the release: {statistics.median(delays):.1f} ms at the median")
    bench.target("MB that the held calls add", added, at_most=300)
    bench.target("rate of other decisions", figures["10,000 held"].rate / figures["none held"].rate, at_least=0.8)
    bench.target("ms to the release, at p99", statistics.quantiles(delays, n=100)[98], at_most=50)
