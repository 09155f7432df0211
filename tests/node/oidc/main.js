// The `oidc-provider` package on a free loopback port. It prints its address.
//
// A test steers it by posting JSON to /test/NAME, for each NAME in `controls`.

import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { signInForAccessToken, walk } from "./person.js";
import { createProvider } from "./provider.js";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

// Changes to these hold at once.
const live = { accounts: {}, tokenSeconds: 3600, isDown: false };
const requests = {};
const keys = new Map();
let handle;

// A key whose name starts with "ec" is ES256, and any other RS256.
function key(kid) {
  if (!keys.has(kid)) {
    const pair = kid.startsWith("ec")
      ? generateKeyPairSync("ec", { namedCurve: "P-256" })
      : generateKeyPairSync("rsa", { modulusLength: 2048 });
    keys.set(kid, pair.privateKey);
  }
  return keys.get(kid);
}

const controls = {
  start({ keys = ["first"], ...clients }) {
    const jwks = { keys: keys.map((kid) => ({ ...key(kid).export({ format: "jwk" }), kid })) };
    handle = createProvider(issuer, jwks, clients, live);
  },
  set: (changes) => Object.assign(live, changes),
  requests: () => requests,
  "access-token": (job) => signInForAccessToken(issuer, job),
  walk,
  // For tokens that the provider would never make.
  sign({ key: name, header, claims }) {
    const parts = [{ alg: name.startsWith("ec") ? "ES256" : "RS256", kid: name, ...header }, claims];
    const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
    const signature = sign("sha256", Buffer.from(signed), { key: key(name), dsaEncoding: "ieee-p1363" });
    return `${signed}.${signature.toString("base64url")}`;
  },
};

server.on("request", async (request, response) => {
  const { pathname } = new URL(request.url, issuer);
  try {
    if (pathname.startsWith("/test/")) {
      const answer = await controls[pathname.slice("/test/".length)](await json(request));
      return response.end(JSON.stringify(answer ?? null));
    }
    requests[pathname] = (requests[pathname] ?? 0) + 1;
    return live.isDown ? request.socket.destroy() : await handle(request, response);
  } catch (error) {
    response.writeHead(500).end(error.stack);
  }
});
console.log(issuer);
