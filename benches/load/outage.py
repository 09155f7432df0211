"""Postgres hangs under load: how long a denial takes, and whether memory stays flat."""

import os
import signal
from pathlib import Path

from gate import Gate, psql
from harness import SECONDS, Bench, wrk

CONNECTIONS = 1000


def run(bench: Bench) -> None:
    gate = Gate.start(bench, 100)
    work = gate.work(bench)
    wrk(work, CONNECTIONS)
    healthy = gate.daemon.megabytes()
    data = Path(psql(gate.database, "SHOW data_directory").strip())
    server = int((data / "postmaster.pid").read_text().split()[0])
    own = "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()"
    frozen = [server, *map(int, psql(gate.database, own).split())]
    try:
        for process in frozen:
            os.kill(process, signal.SIGSTOP)
        wrk(work, CONNECTIONS, SECONDS * 2, expect_errors=True)
        early = gate.daemon.megabytes()
        hung = wrk(work, CONNECTIONS, SECONDS * 6, expect_errors=True)
        late = gate.daemon.megabytes()
    finally:
        for process in frozen:
            os.kill(process, signal.SIGCONT)
    print(
        f"peak memory: {healthy:.0f} MB healthy, {early:.0f} MB after {SECONDS * 2} s, {late:.0f} MB after {SECONDS * 8} s"
    )
    bench.target("seconds to a denial, at p99", hung.p99_ms / 1e3, at_most=3.5)
    bench.target("memory late in the outage, of early", late / early, at_most=1.1)
