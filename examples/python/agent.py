"""A plain agent loop under toolgate, with the servers of ./.mcp.json and any OpenAI-compatible model.

TOOLGATE_URL=… TOOLGATE_TOKEN=… OPENAI_BASE_URL=… OPENAI_API_KEY=… OPENAI_MODEL=… python3 agent.py "a prompt"

With an `issuer` token, name users after the prompt, and it runs for each: python3 agent.py "a prompt" user-1 user-2
"""

import json
import os
import sys
from pathlib import Path
from subprocess import PIPE, Popen
from uuid import uuid4

from gate import Gate, Json, post


class Server:
    """Just enough of an MCP client, over standard input and output."""

    def __init__(self, config: Json) -> None:
        self.process = Popen([config["command"], *config.get("args", [])], stdin=PIPE, stdout=PIPE, text=True)
        client = {"name": "example", "version": "1"}
        self.request("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client})
        self.send({"method": "notifications/initialized"})

    def send(self, message: Json) -> None:
        print(json.dumps({"jsonrpc": "2.0"} | message), file=self.process.stdin, flush=True)

    def request(self, method: str, params: Json) -> Json:
        request_id = str(uuid4())
        self.send({"id": request_id, "method": method, "params": params})
        reply = next(reply for reply in map(json.loads, self.process.stdout or []) if reply.get("id") == request_id)
        return dict(reply.get("result") or {"isError": True, "content": reply.get("error")})


def ask_model(messages: list[Json], tools: list[Json]) -> Json:
    body = {"model": os.environ["OPENAI_MODEL"], "messages": messages, "tools": tools}
    reply = post(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", os.environ["OPENAI_API_KEY"], body, 600)
    return dict(reply["choices"][0]["message"])


def run_agent(gate: Gate, configs: Json, prompt: str) -> str:
    admission = gate.admit(list(configs))
    for withheld in admission["withheld"]:
        print(f"Withheld: {withheld['message']}", file=sys.stderr)
    servers = {admitted["server"]: Server(configs[admitted["server"]]) for admitted in admission["admitted"]}

    # The model's name for a tool is looked up, never split, so the gate judges the very call that is made.
    routes, offered, session_id = {}, [], str(uuid4())
    for admitted in admission["admitted"]:
        for tool in servers[admitted["server"]].request("tools/list", {})["tools"]:
            name = f"{admitted['server']}__{tool['name']}"
            routes[name] = admitted["server"], tool["name"]
            if tool["name"] not in admitted["blocked"]:
                function = {"name": name, "description": tool.get("description"), "parameters": tool["inputSchema"]}
                offered.append({"type": "function", "function": function})

    def dispatch(name: str, arguments: Json) -> str:
        if name not in routes:
            return f"There is no tool {name}."
        server, tool = routes[name]
        decision = gate.decide(server, tool, arguments, session_id)
        if decision["decision"] != "allow":
            return str(decision["message"])
        result = servers[server].request("tools/call", {"name": tool, "arguments": arguments})
        gate.report(decision["id"], not result.get("isError"))
        return json.dumps(result["content"])

    messages: list[Json] = [{"role": "user", "content": prompt}]
    while (said := ask_model(messages, offered)).get("tool_calls"):
        messages.append(said)
        for call in said["tool_calls"]:
            content = dispatch(call["function"]["name"], json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})
    return str(said["content"])


if __name__ == "__main__":
    # Popped, so that no server inherits it.
    toolgate = Gate(os.environ.get("TOOLGATE_URL", "http://127.0.0.1:7341"), os.environ.pop("TOOLGATE_TOKEN"))
    task, *users = sys.argv[1:]
    for caller in map(toolgate.for_user, users) if users else [toolgate]:
        print(run_agent(caller, json.loads(Path(".mcp.json").read_text())["mcpServers"], task))
