// A model that makes the job's calls, one a turn, and then says "done". It speaks each runtime's own API.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const named = (events) => events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
const unnamed = (events) => events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");

const messagesApi = {
  offered: (request) => (request.tools ?? []).map((tool) => tool.name),
  results: (request) =>
    request.messages
      .flatMap((message) => message.content)
      .filter((block) => block.type === "tool_result")
      .map((block) => block.content),
  stream(call, id) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const [content_block, delta, stop_reason] = call
      ? [
          { type: "tool_use", id, name: `mcp__${call.server}__${call.tool}`, input: {} },
          { type: "input_json_delta", partial_json: JSON.stringify(call.arguments) },
          "tool_use",
        ]
      : [{ type: "text", text: "" }, { type: "text_delta", text: "done" }, "end_turn"];
    const message = { id: `msg_${id}`, type: "message", role: "assistant", model: "scripted", content: [], usage };
    return named([
      { type: "message_start", message },
      { type: "content_block_start", index: 0, content_block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason }, usage },
      { type: "message_stop" },
    ]);
  },
};

const responsesApi = {
  offered: (request) =>
    (request.tools ?? []).flatMap(
      (tool) => tool.tools?.map((inner) => `${tool.name}__${inner.name}`) ?? tool.name ?? tool.type,
    ),
  results: (request) => request.input.filter((item) => item.type?.endsWith("_output")).map((item) => item.output),
  stream(call, id) {
    const item = call
      ? {
          type: "function_call",
          call_id: id,
          namespace: `mcp__${call.server}`,
          name: call.tool,
          arguments: JSON.stringify(call.arguments),
        }
      : { type: "message", role: "assistant", content: [{ type: "output_text", text: "done" }] };
    return named([
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id, usage: { input_tokens: 1, output_tokens: 1, total_tokens: 2 } } },
    ]);
  },
};

const chatApi = (separator) => ({
  offered: (request) => (request.tools ?? []).flatMap((tool) => tool.function?.name ?? []),
  results: (request) => request.messages.filter(({ role }) => role === "tool").map(({ content }) => content),
  stream(call, id) {
    const chunk = (choice) => ({
      id,
      object: "chat.completion.chunk",
      created: 0,
      model: "scripted",
      choices: [choice],
    });
    const target = call && { name: call.server + separator + call.tool, arguments: JSON.stringify(call.arguments) };
    const said = call ? { tool_calls: [{ index: 0, id, type: "function", function: target }] } : { content: "done" };
    const usage = { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 };
    return `${unnamed([
      chunk({ index: 0, delta: { role: "assistant", ...said }, finish_reason: null }),
      { ...chunk({ index: 0, delta: {}, finish_reason: call ? "tool_calls" : "stop" }), usage },
    ])}data: [DONE]\n\n`;
  },
});

const geminiApi = {
  offered: (request) =>
    (request.tools ?? []).flatMap((tool) => tool.functionDeclarations ?? []).map(({ name }) => name),
  results: (request) => request.contents.flatMap(({ parts }) => parts).flatMap((part) => part.functionResponse ?? []),
  whole(call) {
    const part = call
      ? { functionCall: { name: `mcp_${call.server}_${call.tool}`, args: call.arguments } }
      : { text: "done" };
    return {
      candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }],
      usageMetadata: { promptTokenCount: 1, candidatesTokenCount: 1, totalTokenCount: 2 },
    };
  },
  stream: (call) => unnamed([geminiApi.whole(call)]),
};

const apis = {
  claude: messagesApi,
  codex: responsesApi,
  gemini: geminiApi,
  copilot: chatApi("-"),
  opencode: chatApi("_"),
};

export async function serveModel(job) {
  const api = apis[job.runtime];
  const seen = { offered: [], results: [] };
  const server = createServer(async (request, response) => {
    const send = (type, body) => response.writeHead(200, { "content-type": type }).end(body);
    if (request.method !== "POST") return response.writeHead(404).end();
    const body = await json(request);
    if (/count_?tokens/i.test(request.url)) return send("application/json", '{"input_tokens":1,"totalTokens":1}');

    const [offered, results] = [api.offered(body), api.results(body)];
    // A request with no tools is on the side, such as for a title.
    const isMain = offered.length > 0;
    if (isMain) Object.assign(seen, { offered, results });
    const call = isMain ? job.calls[results.length] : undefined;
    if (request.url.endsWith(":generateContent")) return send("application/json", JSON.stringify(api.whole(call)));
    return send("text/event-stream", api.stream(call, `call_${results.length}`));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, seen };
}
