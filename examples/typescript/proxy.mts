// A call through the proxy. Needs the openai package and OPENAI_API_KEY.
import OpenAI from "openai";

const server: string = process.env.TAILGATE_SERVER ?? "http://127.0.0.1:8080";
const client = new OpenAI({ baseURL: `${server}/x/support-bot` });

const { data: stream, response } = await client.chat.completions
  .create(
    {
      model: "gpt-5-mini",
      messages: [
        { role: "system", content: "You help our customers. Explain step by step." },
        { role: "user", content: "How do I reset my password?" },
      ],
      stream: true,
    },
    { headers: { "Tailgate-Unit": "user-42", "Tailgate-Tags": "region=eu" } },
  )
  .withResponse();

for await (const chunk of stream) process.stdout.write(chunk.choices[0].delta.content ?? "");
console.log("\narm:", response.headers.get("Tailgate-Arm"));
