// What every browser script shares. `tests/it/support/browser.rs` runs them.

import { json } from "node:stream/consumers";
import { chromium } from "playwright-core";

// Gives `work` a new page and the job from standard input, and prints what it returns.
// `options` are those of a Playwright context, such as `viewport` and `colorScheme`.
export async function inChromium(work, options = {}) {
  const job = await json(process.stdin);
  const browser = await chromium.launch({
    executablePath: process.env.TOOLGATE_TEST_CHROMIUM,
    // No name but loopback's resolves, so that nothing leaves the machine.
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    ],
  });
  try {
    const context = await browser.newContext(options);
    context.setDefaultTimeout(90_000);
    console.log(JSON.stringify((await work(await context.newPage(), job)) ?? null));
  } finally {
    await browser.close();
  }
}
