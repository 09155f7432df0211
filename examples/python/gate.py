"""The requests that an embedder makes of toolgate."""

import json
import sys
from dataclasses import dataclass
from http.client import HTTPException
from typing import Any
from urllib.request import Request, urlopen

Json = dict[str, Any]

WAIT_SECONDS = 45
FAILURES = (OSError, ValueError, HTTPException)


def post(url: str, token: str, body: Json, timeout: float) -> Json:
    request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    request.add_unredirected_header("Authorization", f"Bearer {token}")
    with urlopen(request, timeout=timeout) as reply:
        return dict(json.loads(reply.read() or "{}"))


@dataclass
class Gate:
    """The token says whose calls these are. Its role is `runtime`, or `issuer` for a program with users of its own."""

    url: str
    token: str

    def for_user(self, subject: str) -> "Gate":
        """Each user is a caller of their own, and shares no grant or pin. The token has to outlast their run."""
        return Gate(self.url, self._post("tokens", {"role": "runtime", "subject": subject, "ttl": "1h"})["token"])

    def admit(self, servers: list[str]) -> Json:
        """Which servers the agent may be given, since the loop will check each call."""
        return self._post("admission", {"handler": "exact", "enforcement": "hook", "servers": servers})

    def decide(self, server: str, tool: str, arguments: Json, session_id: str) -> Json:
        """Waits a while if a person has to approve. What cannot be checked is denied."""
        call = {"handler": "exact", "server": server, "tool": tool, "arguments": arguments, "session_id": session_id}
        try:
            return self._post("decisions", call | {"on_ask": "hold", "wait_seconds": WAIT_SECONDS})
        except FAILURES as error:
            return {"decision": "deny", "message": f"toolgate could not check this call: {error}"}

    def report(self, decision_id: str, success: bool) -> None:
        """A new tool is pinned only once its approved call has succeeded."""
        try:
            self._post(f"decisions/{decision_id}/outcome", {"success": success})
        except FAILURES as error:
            print(f"The outcome was not recorded: {error}", file=sys.stderr)

    def _post(self, path: str, body: Json) -> Json:
        return post(f"{self.url}/v1/{path}", self.token, body, WAIT_SECONDS + 10)
