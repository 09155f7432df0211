// A person at the provider's pages, for tests that need no real browser.

import { createHash, randomBytes } from "node:crypto";

// Some other application of the provider's, such as an MCP client. Its redirect is never followed.
export const CLIENT = {
  client_id: "another-client",
  token_endpoint_auth_method: "none",
  redirect_uris: ["http://127.0.0.1/callback"],
};

// Submits each form, and stops at a page with none or at a redirect that leaves the provider.
export async function walk({ url: start, account }) {
  const cookies = new Map();
  let [url, body] = [new URL(start), undefined];
  while (url.origin === new URL(start).origin) {
    const headers = { cookie: [...cookies.values()].join("; "), accept: "text/html" };
    const response = await fetch(url, { method: body ? "POST" : "GET", body, headers, redirect: "manual" });
    for (const [pair] of response.headers.getSetCookie().map((line) => line.split(";"))) {
      cookies.set(pair.split("=")[0], pair);
    }
    const html = await response.text();
    if (response.headers.has("location")) {
      [url, body] = [new URL(response.headers.get("location"), url), undefined];
    } else if (html.includes("<form")) {
      const fields = [...html.matchAll(/name="(\w+)" value="([^"]*)"/g)].map((match) => match.slice(1));
      url = new URL(html.match(/action="([^"]+)"/)?.[1] ?? "", url);
      body = new URLSearchParams([...fields, ["account", account]]);
    } else {
      return { html };
    }
  }
  return { url: url.href };
}

export async function signInForAccessToken(issuer, { account, resource }) {
  const verifier = randomBytes(32).toString("base64url");
  const client = { client_id: CLIENT.client_id, redirect_uri: CLIENT.redirect_uris[0], resource };
  const query = new URLSearchParams({
    ...client,
    response_type: "code",
    scope: "openid use",
    code_challenge: createHash("sha256").update(verifier).digest("base64url"),
    code_challenge_method: "S256",
  });
  const code = new URL((await walk({ url: `${issuer}/auth?${query}`, account })).url).searchParams.get("code");
  const body = new URLSearchParams({ ...client, grant_type: "authorization_code", code, code_verifier: verifier });
  return (await (await fetch(`${issuer}/token`, { method: "POST", body })).json()).access_token;
}
