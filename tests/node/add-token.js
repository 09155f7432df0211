// Relays HTTP to one address and adds a bearer token, for a client that cannot send one.
//
// Usage: add-token.js URL [TOKEN]. Prints its own address.

import { once } from "node:events";
import { createServer, request } from "node:http";

const [url, token] = process.argv.slice(2);
const server = createServer((incoming, outgoing) => {
  const headers = [...incoming.rawHeaders, ...(token ? ["authorization", `Bearer ${token}`] : [])];
  const relayed = request(url, { method: incoming.method, headers, agent: false }, (response) => {
    outgoing.writeHead(response.statusCode, response.rawHeaders).flushHeaders();
    response.on("error", () => outgoing.destroy()).pipe(outgoing);
  });
  outgoing.on("close", () => relayed.destroy());
  incoming.pipe(relayed.on("error", () => outgoing.destroy()));
});
await once(server.listen(0, "127.0.0.1"), "listening");
console.log(`http://127.0.0.1:${server.address().port}/mcp`);
