"""The work that every contestant gets, and a toolgate daemon that is set up for it."""

import base64
import hmac
import itertools
import json
import os
import random
import subprocess
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import cases
from harness import Bench, Process, Work, free_port, raw_request

TOOLS = 50
CALLERS = 100
ARGUMENTS = {"path": "/home/dev/project/src/main.rs"}
HOME = "/home/developer"
# As a hook sends them.
LANDMARKS = {
    "home": HOME,
    "project": f"{HOME}/{cases.PROJECT}",
    "gate_data": [f"{HOME}/.local/share/toolgate"],
    "gate_program": [f"{HOME}/.local/bin/toolgate"],
    "daemon_port": 7341,
}
SECRET = uuid.uuid4().hex


def permissions(servers: int) -> dict[str, dict[str, str]]:
    """Of ten tools, eight are allowed, one asks and one is denied."""
    kinds = ["allow"] * 8 + ["ask", "deny"]
    return {f"server{s}": {f"tool_{t}": kinds[(s + t) % 10] for t in range(TOOLS)} for s in range(servers)}


def calls(servers: int) -> list[tuple[str, str, str]]:
    """Each server and tool once, with its verdict, in a fixed random order."""
    every = [(server, *entry) for server, entries in permissions(servers).items() for entry in entries.items()]
    random.Random(7341).shuffle(every)
    return every


def token(role: str, subject: str) -> str:
    def part(data: bytes) -> str:
        return base64.urlsafe_b64encode(data).decode().rstrip("=")

    now = int(time.time())
    claims = {"iss": "toolgate", "aud": "toolgate", "sub": subject, "role": role, "iat": now, "exp": now + 86400}
    both = ({"typ": "JWT", "alg": "HS256"}, {**claims, "jti": str(uuid.uuid4())})
    signed = ".".join(part(json.dumps(one, separators=(",", ":")).encode()) for one in both)
    return f"{signed}.{part(hmac.digest(SECRET.encode(), signed.encode(), 'sha256'))}"


def request(server: str, tool: str) -> dict[str, object]:
    name = f"mcp__{server}__{tool}"
    return {"handler": "claude", "tool": name, "arguments": ARGUMENTS, "session_id": "bench", "on_ask": "prompt"}


def shell_requests(daemon: Process) -> list[dict[str, object]]:
    """Everyday commands, each with its actions."""

    def with_actions(command: str) -> dict[str, object]:
        asked = {"run": command, "folder": LANDMARKS["project"], "landmarks": LANDMARKS}
        call = {"handler": "claude", "tool": "Bash", "built_in": True, "arguments": {"command": command}}
        read = daemon.call("POST", "/v1/actions", asked, ADMIN)
        return {**call, **read, "session_id": str(uuid.UUID(int=1)), "on_ask": "prompt"}

    return [with_actions(command.replace("@HOME@", HOME)) for command in cases.everyday()]


def psql(url: str, statement: str) -> str:
    program = f"{os.environ['TOOLGATE_TEST_POSTGRES_BIN']}/psql"
    return subprocess.check_output([program, "-qAtX", "-v", "ON_ERROR_STOP=1", url, "-c", statement], text=True)


def new_database(bench: Bench) -> str:
    cluster, name = os.environ["CLUSTER_URL"], f"bench_{uuid.uuid4().hex}"
    psql(cluster, f"CREATE DATABASE {name}")
    bench.stack.callback(psql, cluster, f"DROP DATABASE {name} WITH (FORCE)")
    return cluster.replace("/postgres?", f"/{name}?")


ADMIN = token("admin", "admin")
TOKENS = [token("runtime", f"dev{number}") for number in range(CALLERS)]


@dataclass
class Gate:
    daemon: Process
    database: str
    servers: int

    @staticmethod
    def start(bench: Bench, servers: int, settings: Mapping[str, str] | None = None) -> "Gate":
        """Every server has its tools reported and pinned, so each decision also checks a pin."""
        database = new_database(bench)
        daemon = serve(bench, database, settings)
        for server, entries in permissions(servers).items():
            daemon.call("POST", "/v1/servers", {"name": server, "tool_permissions": entries}, ADMIN)
            tools = [{"name": tool, "inputSchema": {"type": "object"}} for tool in entries]
            daemon.call("PUT", f"/v1/servers/{server}/tools", {"tools": tools}, ADMIN)
        for server, tool, verdict in calls(servers)[:200]:
            if daemon.call("POST", "/v1/decisions", request(server, tool), ADMIN)["decision"] != verdict:
                raise RuntimeError(f"toolgate is wrong about {tool} on {server}")
        return Gate(daemon, database, servers)

    def restarted(self, bench: Bench) -> "Gate":
        self.daemon.child.terminate()
        return replace(self, daemon=serve(bench, self.database))

    def mcp_requests(self, *verdicts: str) -> list[dict[str, object]]:
        """Of every tool, or of those with these verdicts."""
        return [request(server, tool) for server, tool, gets in calls(self.servers) if gets in (verdicts or [gets])]

    def work(self, bench: Bench, path: str = "/v1/decisions", bodies: Sequence[object] = ()) -> Work:
        every = zip(bodies or self.mcp_requests(), itertools.cycle(TOKENS))
        requests = (raw_request(path, body, caller) for body, caller in every)
        return replace(bench.work(self.daemon, requests), catch_up=self.wait_for_summaries)

    def pairs(self, bench: Bench, bodies: Sequence[object]) -> Work:
        """Each decision is followed by its outcome. The reply repeats the request's id, which tells whose it is."""
        requests = []
        for number, (body, caller) in enumerate(zip(bodies, itertools.cycle(TOKENS))):
            decision = raw_request("/v1/decisions", body, caller, {"X-Request-Id": str(number)})
            requests += [decision, raw_request(f"/v1/decisions/{uuid.UUID(int=0)}/outcome", {"success": True}, caller)]
        return replace(bench.work(self.daemon, requests), catch_up=self.wait_for_summaries, script="pairs.lua")

    def wait_for_summaries(self) -> None:
        """The daemon makes one for each 4,096 records, once they are five seconds old."""
        last = "SELECT end_id FROM record_slices ORDER BY first_id DESC LIMIT 1"
        behind = f"SELECT 1 FROM decisions WHERE id >= coalesce(({last}), '{uuid.UUID(int=0)}') ORDER BY id OFFSET 4096"
        while psql(self.database, f"{behind} LIMIT 1"):
            time.sleep(1)

    def check_recorded(self, answered: int, since: float = 0) -> None:
        """A denial for want of the store is a 200 too, and would flatter the rate."""
        recorded = int(psql(self.database, f"SELECT count(*) FROM decisions WHERE at >= to_timestamp({since})"))
        if recorded < answered or "store_unavailable" in self.daemon.call("GET", "/metrics"):
            raise RuntimeError(f"{answered} decisions were answered and {recorded} recorded")


def binary() -> str:
    return os.path.abspath(os.environ["TOOLGATE_BIN"])


def serve(bench: Bench, database: str, settings: Mapping[str, str] | None = None) -> Process:
    port = free_port()
    command = [binary(), "serve", "--listen", f"127.0.0.1:{port}", "--data-dir", str(bench.folder / str(port))]
    own = {"TOOLGATE_DATABASE_URL": database, "TOOLGATE_JWT_SECRET": SECRET}
    return bench.start(command, port, {**own, **(settings or {})})
