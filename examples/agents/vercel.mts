// A Vercel AI SDK agent. Tailgate finds its turns from the base URL and the unit alone.
// Needs Node.js 24, the packages ai, @ai-sdk/openai and zod, and OPENAI_API_KEY.
import { createOpenAI } from "@ai-sdk/openai";
import { isStepCount, streamText, tool } from "ai";
import { z } from "zod";
import { findOrder } from "./orders.mts";

const server = process.env.TAILGATE_SERVER ?? "http://127.0.0.1:8080";
const openai = createOpenAI({ baseURL: `${server}/x/support-bot` });

const tools = {
  find_order: tool({ description: "Find an order", inputSchema: z.object({ id: z.string() }), execute: findOrder }),
};

export async function answer(user: string, question: string): Promise<string> {
  return await streamText({
    model: openai("gpt-5-mini"),
    instructions: "You help our customers. Explain step by step.",
    prompt: question,
    tools,
    stopWhen: isStepCount(8),
    headers: { "Tailgate-Unit": user },
    telemetry: { isEnabled: false },
  }).text;
}

if (import.meta.main) console.log(await answer("user-42", "Where is order 1017?"));
