// The official TypeScript clients, for Streamable HTTP.
//
// The job on standard input: { era: "initialize" | "stateless", url, token, calls: [{ name, arguments }] }.
// Prints the protocol version, the tools and each call's result.

import { json } from "node:stream/consumers";
import * as stateless from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const job = await json(process.stdin);
const identity = { name: "toolgate-tests", version: "0" };
const [client, Transport] =
  job.era === "stateless"
    ? [
        new stateless.Client(identity, { versionNegotiation: { mode: { pin: "2026-07-28" } } }),
        stateless.StreamableHTTPClientTransport,
      ]
    : [new Client(identity), StreamableHTTPClientTransport];
const transport = new Transport(new URL(job.url), {
  requestInit: { headers: { authorization: `Bearer ${job.token}` } },
});

await client.connect(transport);
const { tools } = await client.listTools();
const results = [];
for (const call of job.calls) {
  results.push(await client.callTool(call));
}
console.log(JSON.stringify({ version: transport.protocolVersion, server: client.getServerVersion(), tools, results }));
await client.close();
