// Calls the provider itself while Tailgate cannot be reached. Needs the openai package and OPENAI_API_KEY.
import OpenAI from "openai";

const tailgate = `${process.env.TAILGATE_SERVER ?? "http://127.0.0.1:8080"}/x/support-bot`;
const provider = process.env.OPENAI_BASE_URL ?? "https://api.openai.com/v1";

// Only a failure to connect shows that nothing was sent. After any other, the provider may be at work.
function neverConnected(error: unknown): boolean {
  const { code, syscall } = ((error as Error).cause ?? {}) as NodeJS.ErrnoException;
  return syscall === "connect" || syscall === "getaddrinfo" || code === "ECONNREFUSED" || code === "UND_ERR_CONNECT_TIMEOUT";
}

async function fetchWithFallback(url: string | URL | Request, init?: RequestInit): Promise<Response> {
  try {
    return await fetch(url, init);
  } catch (error) {
    if (!neverConnected(error)) throw error;
    const headers = [...new Headers(init?.headers)].filter(([name]) => !name.startsWith("tailgate-"));
    return fetch(String(url).replace(tailgate, provider), { ...init, headers });
  }
}

// With retries on, the SDK itself would send a call again after a broken connection.
const client = new OpenAI({ baseURL: tailgate, fetch: fetchWithFallback, maxRetries: 0 });

const reply = await client.chat.completions.create(
  { model: "gpt-5-mini", messages: [{ role: "user", content: "How do I reset my password?" }] },
  { headers: { "Tailgate-Unit": "user-42" } },
);
console.log(reply.choices[0].message.content);
