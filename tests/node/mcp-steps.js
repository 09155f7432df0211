// The official TypeScript client, driven one step at a time.
//
// Each line on standard input is { id, method, params }, and gets a line { id, result } or { id, error }.
// The first is `connect`, with { url, token } or { command, env }, and `era: "stateless"` for 2026-07-28.
// Then come `tools/list` and `tools/call`. The client answers sampling and elicitation.

import { createInterface } from "node:readline";
import * as stateless from "@modelcontextprotocol/client";
import * as statelessStdio from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CreateMessageRequestSchema, ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const identity = { name: "toolgate-tests", version: "0" };
let client;

async function connect({ era, url, token, command, env }) {
  let [Http, Stdio] = [StreamableHTTPClientTransport, StdioClientTransport];
  if (era === "stateless") {
    [Http, Stdio] = [stateless.StreamableHTTPClientTransport, statelessStdio.StdioClientTransport];
    client = new stateless.Client(identity, { versionNegotiation: { mode: { pin: "2026-07-28" } } });
  } else {
    client = new Client(identity, { capabilities: { sampling: {}, elicitation: {} } });
    const sample = { model: "scripted", role: "assistant", content: { type: "text", text: "a sampled answer" } };
    client.setRequestHandler(CreateMessageRequestSchema, () => sample);
    client.setRequestHandler(ElicitRequestSchema, () => ({ action: "decline" }));
  }
  await client.connect(
    url
      ? new Http(new URL(url), { requestInit: { headers: { authorization: `Bearer ${token}` } } })
      : new Stdio({ command: command[0], args: command.slice(1), env, stderr: "ignore" }),
  );
  return client.getServerVersion() ?? {};
}

const steps = {
  connect,
  "tools/list": (params) => client.listTools(params),
  "tools/call": (params) => client.callTool(params),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  steps[method](params).then(
    (result) => console.log(JSON.stringify({ id, result })),
    (error) => console.log(JSON.stringify({ id, error: String(error) })),
  );
}
await client?.close();
