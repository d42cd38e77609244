package view

// providerAPI is a first call in one provider's words. The words in capitals
// stand for literals.
type providerAPI struct {
	model, path, key, body string
	headers                []header
	python, script         string
}

var openAI = providerAPI{
	model: "gpt-5-mini", path: "/chat/completions", key: "Authorization: Bearer $OPENAI_API_KEY",
	body: `{"model": MODEL, "stream": true, "messages": [{"role": "system", "content": SYSTEM}, {"role": "user", "content": "Hello"}]}`,
	python: `from openai import OpenAI

client = OpenAI(base_url=BASE_URL, UNUSED_KEY)
for chunk in client.chat.completions.create(
    model=MODEL, stream=True,
    messages=[{"role": "system", "content": SYSTEM}, {"role": "user", "content": "Hello"}],
    extra_headers=HEADERS,
):
    print(chunk)`,
	script: `import OpenAI from "openai";

const client = new OpenAI({ baseURL: BASE_URL, UNUSED_KEY });
const stream = await client.chat.completions.create(
  {
    model: MODEL, stream: true,
    messages: [{ role: "system", content: SYSTEM }, { role: "user", content: "Hello" }],
  },
  { headers: HEADERS },
);
for await (const chunk of stream) console.log(chunk);`,
}

var anthropic = providerAPI{
	model: "claude-haiku-4-5", path: "/v1/messages", key: "X-Api-Key: $ANTHROPIC_API_KEY",
	headers: []header{{"Anthropic-Version", "2023-06-01"}},
	body:    `{"model": MODEL, "max_tokens": 256, "stream": true, "system": SYSTEM, "messages": [{"role": "user", "content": "Hello"}]}`,
	python: `from anthropic import Anthropic

client = Anthropic(base_url=BASE_URL, UNUSED_KEY)
for event in client.messages.create(
    model=MODEL, max_tokens=256, stream=True,
    system=SYSTEM, messages=[{"role": "user", "content": "Hello"}],
    extra_headers=HEADERS,
):
    print(event)`,
	script: `import Anthropic from "@anthropic-ai/sdk";

const client = new Anthropic({ baseURL: BASE_URL, UNUSED_KEY });
const stream = await client.messages.create(
  {
    model: MODEL, max_tokens: 256, stream: true,
    system: SYSTEM, messages: [{ role: "user", content: "Hello" }],
  },
  { headers: HEADERS },
);
for await (const event of stream) console.log(event);`,
}

var gemini = providerAPI{
	model: "gemini-2.5-flash", path: "/v1beta/models/MODEL:streamGenerateContent?alt=sse", key: "X-Goog-Api-Key: $GEMINI_API_KEY",
	body: `{"systemInstruction": {"parts": [{"text": SYSTEM}]}, "contents": [{"role": "user", "parts": [{"text": "Hello"}]}]}`,
	python: `from google import genai

client = genai.Client(http_options={"base_url": BASE_URL}, UNUSED_KEY)
for chunk in client.models.generate_content_stream(
    model=MODEL, contents="Hello",
    config={"system_instruction": SYSTEM, "http_options": {"headers": HEADERS}},
):
    print(chunk.text)`,
	script: `import { GoogleGenAI } from "@google/genai";

const client = new GoogleGenAI({ httpOptions: { baseUrl: BASE_URL }, UNUSED_KEY });
const stream = await client.models.generateContentStream({
  model: MODEL, contents: "Hello",
  config: { systemInstruction: SYSTEM, httpOptions: { headers: HEADERS } },
});
for await (const chunk of stream) console.log(chunk.text);`,
}
