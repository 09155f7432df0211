// The official MCP client, given nothing but a server's address, finds the provider and signs in.
//
// The job on standard input: { url, account }. Prints the token that it got and the server's tools.

import { json } from "node:stream/consumers";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CLIENT, walk } from "./person.js";

const { url, account } = await json(process.stdin);
const kept = {};
const authProvider = {
  redirectUrl: CLIENT.redirect_uris[0],
  clientMetadata: { ...CLIENT, scope: "use" },
  clientInformation: () => CLIENT,
  tokens: () => kept.tokens,
  saveTokens: (tokens) => Object.assign(kept, { tokens }),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => Object.assign(kept, { verifier }),
  async redirectToAuthorization(page) {
    kept.code = new URL((await walk({ url: page.href, account })).url).searchParams.get("code");
  },
};
const transport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const client = () => new Client({ name: "toolgate-tests", version: "0" });

const refused = transport();
await client()
  .connect(refused)
  .catch((error) => (kept.code ? refused.finishAuth(kept.code) : Promise.reject(error)));
const signedIn = client();
await signedIn.connect(transport());
console.log(JSON.stringify({ token: kept.tokens.access_token, tools: (await signedIn.listTools()).tools }));
await signedIn.close();
