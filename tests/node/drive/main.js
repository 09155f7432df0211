// Runs one agent runtime headless against a scripted model, and prints what the model saw.
//
// The job on standard input:
//   runtime     claude, codex, gemini, copilot or opencode
//   home, work  scratch folders; whatever is in them already, such as hooks, stays
//   servers     { name: [command, ...arguments] }, added to the runtime's user-level config
//   calls       [{ server, tool, arguments }], made one a turn whether or not the tool was offered
//   arguments   more arguments for the runtime
//   bridges     [{ port, socket }]: a loopback port in here that leads to a Unix socket of the test's

import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { networkInterfaces } from "node:os";
import { json } from "node:stream/consumers";
import { launchers } from "./launchers.js";
import { serveModel } from "./model.js";

const GIVE_UP_MS = 240_000;

if (Object.keys(networkInterfaces()).join() !== "lo") {
  throw new Error("a runtime may run only where loopback is the one interface");
}
const job = { servers: {}, calls: [], arguments: [], ...(await json(process.stdin)) };

for (const { port, socket } of job.bridges) {
  const bridge = createServer((inside) => {
    const outside = connect(socket);
    inside.on("error", () => outside.destroy()).pipe(outside);
    outside.on("error", () => inside.destroy()).pipe(inside);
  });
  await once(bridge.listen(port, "127.0.0.1"), "listening");
}

const model = await serveModel(job);
const { command, env } = launchers[job.runtime](job, model.url);
const runtime = spawn(command[0], [...command.slice(1), ...job.arguments], {
  cwd: job.work,
  env: { PATH: process.env.PATH, HOME: job.home, LANG: "C.UTF-8", NO_COLOR: "1", ...env },
  stdio: ["ignore", "pipe", "pipe"],
  detached: true,
});
let log = "";
for (const stream of [runtime.stdout, runtime.stderr]) {
  stream.on("data", (chunk) => {
    log += chunk;
  });
}

function endProcessGroup() {
  try {
    process.kill(-runtime.pid, "SIGKILL");
  } catch {
    // Nothing of it is left.
  }
}
setTimeout(endProcessGroup, GIVE_UP_MS);
await once(runtime, "exit");
endProcessGroup();
process.stdout.write(JSON.stringify({ ...model.seen, log }), () => process.exit(0));
