// Signs in to the console at the identity provider, lets another page try the cookie, and signs out.
//
// The job: { url, account }.

import { once } from "node:events";
import { createServer } from "node:http";
import { inChromium } from "./chromium.js";

const call = (page, path, options = {}) =>
  page.evaluate(
    async ([path, options]) => {
      const response = await fetch(path, options);
      return { status: response.status, body: await response.json().catch(() => null) };
    },
    [path, options],
  );
const addServer = (name) => ({ method: "POST", body: JSON.stringify({ name }) });

await inChromium(async (page, { url, account }) => {
  await page.goto(`${url}/console/sso?next=/healthz`);
  await page.getByLabel("Account").fill(account);
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.waitForURL(`${url}/healthz`);
  const seen = {
    whoami: await call(page, "/v1/whoami"),
    added: await call(page, "/v1/servers", addServer("from-the-console")),
    scriptCookies: await page.evaluate(() => document.cookie),
  };

  // Another port of the same host is the same site, so the browser does send the cookie.
  const neighbour = createServer((_, response) => response.end("hello")).listen(0, "127.0.0.1");
  await once(neighbour, "listening");
  await page.goto(`http://127.0.0.1:${neighbour.address().port}`);
  await call(page, `${url}/v1/servers`, { ...addServer("from-next-door"), mode: "no-cors", credentials: "include" });
  neighbour.close();

  await page.goto(`${url}/healthz`);
  await call(page, "/console/session", { method: "DELETE" });
  return { ...seen, afterSignOut: await call(page, "/v1/whoami") };
});
