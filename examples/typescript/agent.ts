// A Claude Agent SDK agent under toolgate, with the servers of ./.mcp.json.
//
//   npm install && npx tsc && TOOLGATE_URL=… TOOLGATE_TOKEN=… node agent.js "a prompt"
//
// With an `issuer` token, name users after the prompt, and it runs for each: node agent.js "a prompt" user-1 user-2

import { readFileSync } from "node:fs";
import { type HookCallback, type McpServerConfig, query } from "@anthropic-ai/claude-agent-sdk";
import { Gate, WAIT_SECONDS } from "./gate.js";

async function runAgent(gate: Gate, servers: Record<string, McpServerConfig>, prompt: string): Promise<void> {
  const { admitted, withheld } = await gate.admit(Object.keys(servers));
  for (const { message } of withheld) console.error(`Withheld: ${message}`);

  const decisions = new Map<string, string>();
  const before: HookCallback = async (input) => {
    if (input.hook_event_name !== "PreToolUse") return {};
    const { id, decision, message } = await gate.decide({
      tool: input.tool_name,
      server: input.mcp_server?.name,
      arguments: input.tool_input,
      session_id: input.session_id,
    });
    if (decision !== "allow" || !id) {
      return {
        hookSpecificOutput: {
          hookEventName: "PreToolUse",
          permissionDecision: "deny",
          permissionDecisionReason: message,
        },
      };
    }
    decisions.set(input.tool_use_id, id);
    // No opinion, so that this program's own permission rules still apply.
    return {};
  };
  const after: HookCallback = async (input, toolUseId = "") => {
    const id = decisions.get(toolUseId);
    decisions.delete(toolUseId);
    if (id) await gate.report(id, input.hook_event_name === "PostToolUse");
    return {};
  };

  const matcher = "mcp__.*";
  const messages = query({
    prompt,
    options: {
      mcpServers: Object.fromEntries(admitted.map(({ server }) => [server, servers[server]])),
      // Or else it would load the withheld servers from ./.mcp.json by itself.
      strictMcpConfig: true,
      settingSources: [],
      // This program has no prompts of its own for them.
      allowedTools: admitted.map(({ server }) => `mcp__${server}`),
      hooks: {
        PreToolUse: [{ matcher, hooks: [before], timeout: WAIT_SECONDS + 30, onFailure: "block" }],
        PostToolUse: [{ matcher, hooks: [after] }],
        PostToolUseFailure: [{ matcher, hooks: [after] }],
      },
    },
  });
  for await (const message of messages) {
    if (message.type === "result" && message.subtype === "success") console.log(message.result);
  }
}

const gate = new Gate(process.env.TOOLGATE_URL ?? "http://127.0.0.1:7341", process.env.TOOLGATE_TOKEN ?? "");
// Or else the agent would inherit it, and with an issuer's token could approve its own calls.
delete process.env.TOOLGATE_TOKEN;
const servers = JSON.parse(readFileSync(".mcp.json", "utf8")).mcpServers;
const [prompt, ...users] = process.argv.slice(2);
if (users.length === 0) await runAgent(gate, servers, prompt);
for (const user of users) await runAgent(await gate.forUser(user), servers, prompt);
