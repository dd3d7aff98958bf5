// What the AI SDK writes: messages, UI messages, a UI stream and spans. Arguments: the model's address, and a file.
import { writeFileSync } from "node:fs";
import { createOpenAI } from "@ai-sdk/openai";
import { trace } from "@opentelemetry/api";
import { JsonTraceSerializer } from "@opentelemetry/otlp-transformer";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const [baseURL, file] = process.argv.slice(2);
const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();

const openai = createOpenAI({ baseURL, apiKey: "none" });
const ask = { role: "user", content: "Refund order 7." };
const written = {};

const options = (model, execute = () => "done") => ({
  model,
  messages: [ask],
  tools: { refund: tool({ inputSchema: z.object({ order: z.string() }), execute }) },
  stopWhen: stepCountIs(3),
  experimental_telemetry: { isEnabled: true },
});

async function traced(name, work) {
  exporter.reset();
  await trace.getTracer("app").startActiveSpan("request", { attributes: { "steelyard.case_id": "a" } }, async (span) => {
    await work();
    span.end();
  });
  const batch = JSON.parse(new TextDecoder().decode(JsonTraceSerializer.serializeRequest(exporter.getFinishedSpans())));
  for (const spans of batch.resourceSpans) delete spans.resource;
  written[name] = { trace: batch };
}

async function whole(name, given) {
  written[name] = { messages: [ask, ...(await generateText(given)).response.messages] };
}

async function streamed(name, given) {
  const onFinish = ({ messages }) => void (written[name] = { messages: [ask, ...messages] });
  return streamText(given).toUIMessageStreamResponse({ onFinish }).text();
}

const chat = openai.chat("gpt-4o-mini");
await traced("ai-sdk-spans", () => whole("ai-sdk-messages", options(openai.responses("gpt-4o-mini"))));
await traced("ai-sdk-streamed-spans", async () => {
  written["ai-sdk-stream"] = { stream: await streamed("ai-sdk-ui-messages", options(chat)), output: "$.delta" };
});

const failing = options(chat, () => Promise.reject(Object.assign(new Error("declined"), { stack: "" })));
await traced("failed-ai-sdk-spans", () => whole("failed-ai-sdk-messages", failing));
await streamed("failed-ai-sdk-ui-messages", failing);
writeFileSync(file, JSON.stringify(written));
