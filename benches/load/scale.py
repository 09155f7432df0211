"""Ten times the policy, and ten times the record, each beside a daemon that has neither."""

import itertools
import random
import statistics
import time
import uuid
from collections.abc import Mapping

from gate import ADMIN, Gate, psql, serve, shell_requests
from harness import Bench, Work, in_turns, turn_of

VOLUME_SLICES = 64
# A search reads what is past the last volume slice by slice. At this size and at a tenth of it, that is as much.
RECORDS = 4_096 * VOLUME_SLICES * 100 // 9
EDITS = 300
DAY = 86_400
KEEP_ALL = {"TOOLGATE_RETENTION": "forever", "TOOLGATE_BUILT_IN_RETENTION": "forever"}
# Twice the time would still be a fifth of the growth.
FLAT = 2


def add_records(gate: Gate, records: int, days: int, now: float) -> None:
    """Copies of the real records in turn, evenly over these days, by 1,000 people with a session an hour each."""
    columns = "revision, issuer, handler, called, server, tool, decision, reason, arguments_digest, arguments, detail"
    psql(gate.database, "CREATE TABLE samples AS SELECT row_number() OVER () - 1 AS number, * FROM decisions")
    count = int(psql(gate.database, "SELECT count(*) FROM samples"))
    psql(
        gate.database,
        f"""CREATE INDEX ON samples (number);
        INSERT INTO decisions (id, at, subject, session_id, success, {columns})
        SELECT (lpad(to_hex(ms), 12, '0') || '70008000' || lpad(to_hex(n), 12, '0'))::uuid, to_timestamp(ms / 1e3),
            'dev' || n % 1000, md5(n % 1000 || ' ' || ms / 3600000), nullif(decision = 'allow', FALSE), {columns}
        FROM generate_series({records}, 1, -1) AS n,
            LATERAL (SELECT {int(now - 7_200) * 1000} - n * {days * DAY * 1000}::bigint / {records}) AS time(ms),
            LATERAL (SELECT * FROM samples WHERE number = n % {count} LIMIT 1) AS one;
        DROP TABLE samples""",
    )
    started = time.perf_counter()
    gate.wait_for_summaries()
    print(f"summaries were made for {records / (time.perf_counter() - started):.0f} records a second")
    # As a database that grew over weeks would have had.
    slices = f"SELECT count(*) / {VOLUME_SLICES} FROM record_slices WHERE check_at IS NULL"
    while psql(gate.database, f"SELECT count(*) < ({slices}) FROM record_volumes").strip() == "t":
        time.sleep(1)
    psql(gate.database, "VACUUM ANALYZE")
    psql(gate.database, "CHECKPOINT")


def with_a_mixed_record(bench: Bench, records: int, days: int, now: float) -> Gate:
    """Nineteen in twenty are shell commands."""
    gate = Gate.start(bench, 100, KEEP_ALL)
    shell = shell_requests(gate.daemon)
    for number in range(19 * 200):
        gate.daemon.call("POST", "/v1/decisions", shell[number % len(shell)], ADMIN)
    add_records(gate, records, days, now)
    return gate


def mixed_requests(gate: Gate) -> list[dict[str, object]]:
    """In the same shares as that record."""
    shell, mcp = itertools.cycle(shell_requests(gate.daemon)), itertools.cycle(gate.mcp_requests())
    numbers = random.Random(7341).sample(range(4_000), 4_000)
    return [next(shell if number >= 200 else mcp) for number in numbers]


def milliseconds(gate: Gate, method: str, path: str, body: object = None) -> float:
    started = time.perf_counter()
    gate.daemon.call(method, path, body, ADMIN)
    return (time.perf_counter() - started) * 1e3


def compare_reading(bench: Bench, gates: tuple[Gate, Gate], now: float) -> None:
    def ago(days: int) -> str:
        return time.strftime("%FT%TZ", time.gmtime(now - days * DAY))

    for name, path in {
        "the overview of a day": f"/v1/activity?since={ago(1)}",
        "the overview of a week": f"/v1/activity?since={ago(7)}",
        "one person's latest calls": "/v1/calls?limit=50&subject=dev7",
        "the calls from a week ago on": f"/v1/calls?limit=50&order=oldest&since={ago(7)}",
        "a search that finds nothing": "/v1/calls?limit=50&subject=nobody",
        "a session that has no calls, in order": "/v1/calls?limit=50&order=oldest&session_id=none",
    }.items():
        turns = [[milliseconds(gate, "GET", path) for gate in gates] for _ in range(21)]
        short, long = map(statistics.median, zip(*turns))
        bench.target(f"{name} ({short:.1f} ms, and {long:.1f} with ten times the rows)", long / short, at_most=FLAT)


def seconds_to_delete(bench: Bench, gate: Gate, settings: Mapping[str, str], condition: str) -> float:
    """From the start of a replica with these settings, until no record meets the condition."""
    started, replica = time.perf_counter(), serve(bench, gate.database, {**KEEP_ALL, **settings})
    while psql(gate.database, f"SELECT 1 FROM decisions WHERE {condition} ORDER BY id DESC LIMIT 1"):
        time.sleep(0.05)
    replica.child.terminate()
    return time.perf_counter() - started


def compare_deleting(bench: Bench, gates: Mapping[int, Gate], now: float) -> None:
    """One day's records of each kind. The gates go by their days."""

    def first_id(days: int) -> uuid.UUID:
        return uuid.UUID(int=int(now - days * DAY) * 1000 << 80)

    oldest, built_in = [], []
    for days, gate in gates.items():
        old = f"id < '{first_id(days - 1)}'"
        oldest.append(seconds_to_delete(bench, gate, {"TOOLGATE_RETENTION": f"{days - 1}d"}, old))
        # As if it had been doing so all along.
        psql(gate.database, f"INSERT INTO record_thinning VALUES (TRUE, '{first_id(6)}')")
        allowed = f"id BETWEEN '{first_id(6)}' AND '{first_id(5)}' AND reason = 'not_mcp'"
        built_in.append(seconds_to_delete(bench, gate, {"TOOLGATE_BUILT_IN_RETENTION": "5d"}, allowed))
    for name, (short, long) in {"the oldest day": oldest, "a day's allowed built-in calls": built_in}.items():
        bench.target(f"deleting {name} ({short:.1f} s, and {long:.1f})", long / short, at_most=FLAT)


def print_sizes(bench: Bench) -> None:
    """Of calls that came through the API with their outcomes, with indexes, events and summaries."""
    for name in ("an MCP call", "a shell command"):
        gate = Gate.start(bench, 100)
        bodies = gate.mcp_requests("allow") if "MCP" in name else shell_requests(gate.daemon)
        empty = int(psql(gate.database, "SELECT pg_database_size(current_database())"))
        turn_of(gate.pairs(bench, bodies), 64)
        each = f"SELECT (pg_database_size(current_database()) - {empty}) / count(*) FROM decisions"
        grown = int(psql(gate.database, each))
        psql(gate.database, "VACUUM FULL")
        print(f"{name} takes {grown} bytes before any vacuum, and {int(psql(gate.database, each))} with no free space")
        gate.daemon.child.terminate()


def compare_deciding(bench: Bench, gates: Mapping[str, Gate], works: Mapping[str, Work]) -> None:
    """The second of two gates, against the first."""
    base, grown = gates
    started = time.time()
    figures = in_turns(works, 64)

    def edit(gate: Gate, number: int) -> float:
        path = f"/v1/servers/server{number % 100}/permissions/tool_0"
        return milliseconds(gate, "PUT", path, {"permission": ["ask", "deny"][number // 100 % 2]})

    times = [{name: edit(gate, number) for name, gate in gates.items()} for number in range(EDITS)]
    edits = {name: statistics.median(one[name] for one in times) for name in gates}
    print("\none edit:", ", ".join(f"{median:.2f} ms with {name}" for name, median in edits.items()))
    for name, gate in gates.items():
        gate.check_recorded(figures[name].requests, started)
    bench.target(f"rate with {grown}", figures[grown].rate / figures[base].rate, at_least=0.8)
    bench.target(f"time of an edit with {grown}", edits[grown] / edits[base], at_most=1.2)


def compare_bursts(bench: Bench, gates: tuple[Gate, Gate]) -> None:
    """Postgres first puts small records into gaps in old pages. Short turns end before the long record has none."""
    works, started = [gate.work(bench) for gate in gates], time.time()
    turns = [[turn_of(work, 64, 1) for work in works] for _ in range(5)]
    for gate, own in zip(gates, zip(*turns)):
        gate.check_recorded(sum(turn.requests for turn in own), started)
    short, long = (statistics.median(turn.rate for turn in own) for own in zip(*turns))
    bench.target(f"rate of a burst of MCP calls alone ({short:.0f}, and {long:.0f})", long / short, at_least=0.8)


def run(bench: Bench) -> None:
    print_sizes(bench)
    for grown, is_restarted in {"1,000 servers": False, "1,000 servers, restarted": True}.items():
        gates = {"100 servers": Gate.start(bench, 100), grown: Gate.start(bench, 1000)}
        if is_restarted:
            gates = {name: gate.restarted(bench) for name, gate in gates.items()}
        compare_deciding(bench, gates, {name: gate.work(bench) for name, gate in gates.items()})

    now = time.time()
    short, long = with_a_mixed_record(bench, RECORDS // 10, 9, now), with_a_mixed_record(bench, RECORDS, 90, now)
    compare_reading(bench, (short, long), now)
    compare_deleting(bench, {9: short, 90: long}, now)
    gates = {"a short record": short, "ten times the rows": long}
    works = {name: gate.work(bench, bodies=mixed_requests(gate)) for name, gate in gates.items()}
    compare_deciding(bench, gates, works)
    compare_bursts(bench, (short, long))
