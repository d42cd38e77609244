// A LangGraph pipeline: a router, and then an agent with a tool. Nothing in the
// requests ties the router to the agent, so the app sends a turn id.
// Needs Node.js 24, the packages @langchain/langgraph, @langchain/openai, @langchain/core and zod, and OPENAI_API_KEY.
import { SystemMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { Annotation, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { ChatOpenAI } from "@langchain/openai";
import { z } from "zod";
import { findOrder } from "./orders.mts";

for (const name of ["LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"]) process.env[name] = "false";

const server = process.env.TAILGATE_SERVER ?? "http://127.0.0.1:8080";
const model = new ChatOpenAI({ model: "gpt-5-mini", configuration: { baseURL: `${server}/x/support-bot` } });
const tools = [tool(findOrder, { name: "find_order", description: "Find an order", schema: z.object({ id: z.string() }) })];
const agent = model.bindTools(tools);

const State = Annotation.Root({ ...MessagesAnnotation.spec, topic: Annotation<string>(), headers: Annotation<Record<string, string>>() });

const graph = new StateGraph(State)
  .addNode("router", async ({ messages, headers }) => {
    const reply = await model.invoke([new SystemMessage("Name the topic in one word."), ...messages], { options: { headers } });
    return { topic: reply.text };
  })
  .addNode("agent", async ({ messages, topic, headers }) => {
    const system = new SystemMessage(`You help our customers. Explain step by step. The topic is ${topic}.`);
    return { messages: [await agent.invoke([system, ...messages], { options: { headers } })] };
  })
  .addNode("tools", new ToolNode(tools))
  .addEdge(START, "router")
  .addEdge("router", "agent")
  .addConditionalEdges("agent", toolsCondition)
  .addEdge("tools", "agent")
  .compile();

export async function answer(user: string, question: string): Promise<string> {
  const headers = { "Tailgate-Unit": user, "Tailgate-Turn": crypto.randomUUID() };
  const { messages } = await graph.invoke({ messages: [{ role: "user", content: question }], headers });
  return messages.at(-1)?.text ?? "";
}

if (import.meta.main) console.log(await answer("user-42", "Where is order 1017?"));
