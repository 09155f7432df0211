"""Ten times the policy, and ten million records, each beside a daemon that has neither."""

import statistics
import time

from gate import ADMIN, Gate, psql, token
from harness import Bench, in_turns, raw_request, wrk

RECORDS = 10_000_000
EDITS = 300
OUTCOMES = 300_000


def add_records(gate: Gate, records: int = RECORDS) -> None:
    """Copies of one real record, ten a second up to an hour ago."""
    columns = "revision, issuer, subject, session_id, handler, called, server, tool, decision, reason"
    columns += ", arguments_digest, arguments"
    psql(
        gate.database,
        f"""INSERT INTO decisions (id, at, {columns})
        SELECT (lpad(to_hex(ms), 12, '0') || '70008000' || lpad(to_hex(n), 12, '0'))::uuid, to_timestamp(ms / 1e3), {columns}
        FROM (SELECT * FROM decisions LIMIT 1) AS one, generate_series(1, {records}) AS n,
            LATERAL (SELECT {int(time.time() - 3600) * 1000} - ({records} - n) * 100::bigint) AS time(ms)""",
    )
    # As a database that grew over weeks would have had.
    started = time.perf_counter()
    gate.wait_for_summaries()
    print(f"summaries were made for {records / (time.perf_counter() - started):.0f} records a second")
    psql(gate.database, "VACUUM ANALYZE decisions")
    psql(gate.database, "CHECKPOINT")


def edit_milliseconds(gate: Gate, number: int) -> float:
    path = f"/v1/servers/server{number % 100}/permissions/tool_0"
    started = time.perf_counter()
    gate.daemon.call("PUT", path, {"permission": ["ask", "deny"][number // 100 % 2]}, ADMIN)
    return (time.perf_counter() - started) * 1e3


def outcomes_a_second(bench: Bench, gate: Gate) -> float:
    """Each reports on another call, as its own caller."""
    query = f"SELECT id, subject FROM decisions WHERE decision = 'allow' AND subject <> 'admin' LIMIT {OUTCOMES}"
    calls = [row.split("|") for row in psql(gate.database, query).split()]
    tokens = {subject: token("runtime", subject) for subject in {subject for _, subject in calls}}
    requests = (raw_request(f"/v1/decisions/{call}/outcome", {"success": True}, tokens[who]) for call, who in calls)
    figures = wrk(bench.work(gate.daemon, requests), 64)
    stored = int(psql(gate.database, "SELECT count(success) FROM decisions"))
    if stored < figures.requests:
        raise RuntimeError(f"{figures.requests} outcomes were answered and {stored} stored")
    return figures.rate


def run(bench: Bench) -> None:
    base, larger, older = "100 servers", "1,000 servers", "ten million records"
    gates = {base: Gate.start(bench, 100), larger: Gate.start(bench, 1000), older: Gate.start(bench, 100)}
    add_records(gates[older])
    figures = in_turns({name: gate.work(bench) for name, gate in gates.items()}, 64)
    times = [{name: edit_milliseconds(gate, number) for name, gate in gates.items()} for number in range(EDITS)]
    edit = {name: statistics.median(one[name] for one in times) for name in gates}
    print("\none edit:", ", ".join(f"{milliseconds:.2f} ms with {name}" for name, milliseconds in edit.items()))
    size = psql(gates[older].database, "SELECT pg_total_relation_size('decisions') / count(*) FROM decisions")
    print(f"one record, with its index: {int(size)} bytes")
    print(f"outcomes a second, with {base}: {outcomes_a_second(bench, gates[base]):.0f}")
    for name, gate in gates.items():
        gate.check_recorded(figures[name].requests)
    for name in (larger, older):
        bench.target(f"rate with {name}", figures[name].rate / figures[base].rate, at_least=0.8)
        bench.target(f"time of an edit with {name}", edit[name] / edit[base], at_most=1.2)
