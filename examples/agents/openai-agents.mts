// An OpenAI Agents SDK agent. Tailgate finds its turns from the base URL and the unit alone.
// Needs Node.js 24, the packages @openai/agents, openai and zod, and OPENAI_API_KEY.
import { Agent, OpenAIProvider, Runner, setTracingDisabled, tool } from "@openai/agents";
import OpenAI from "openai";
import { z } from "zod";
import { findOrder } from "./orders.mts";

setTracingDisabled(true);

const server = process.env.TAILGATE_SERVER ?? "http://127.0.0.1:8080";
const client = new OpenAI({ baseURL: `${server}/x/support-bot` });

const agent = new Agent({
  name: "Support",
  model: "gpt-5-mini",
  instructions: "You help our customers. Explain step by step.",
  tools: [tool({ name: "find_order", description: "Find an order", parameters: z.object({ id: z.string() }), execute: findOrder })],
});

export async function answer(user: string, question: string): Promise<string> {
  const openAIClient = client.withOptions({ defaultHeaders: { "Tailgate-Unit": user } });
  const runner = new Runner({ modelProvider: new OpenAIProvider({ openAIClient }), tracingDisabled: true });
  const result = await runner.run(agent, question);
  return result.finalOutput ?? "";
}

if (import.meta.main) console.log(await answer("user-42", "Where is order 1017?"));
