package view

// providerAPI is a first call in one provider's words. The code takes the base
// URL, the model and the headers.
type providerAPI struct {
	model, path, key, body string
	headers                []header
	python, script         string
}

var openAI = providerAPI{
	model: "gpt-5-mini", path: "/chat/completions", key: "Authorization: Bearer $OPENAI_API_KEY",
	body: `{"model": MODEL, "stream": true, "messages": [{"role": "user", "content": "Hello"}]}`,
	python: `from openai import OpenAI

client = OpenAI(base_url=%s)
for chunk in client.chat.completions.create(
    model=%s, stream=True, messages=[{"role": "user", "content": "Hello"}],
    extra_headers=%s,
):
    print(chunk)`,
	script: `import OpenAI from "openai";

const client = new OpenAI({ baseURL: %s });
const stream = await client.chat.completions.create(
  { model: %s, stream: true, messages: [{ role: "user", content: "Hello" }] },
  { headers: %s },
);
for await (const chunk of stream) console.log(chunk);`,
}

var anthropic = providerAPI{
	model: "claude-haiku-4-5", path: "/v1/messages", key: "X-Api-Key: $ANTHROPIC_API_KEY",
	headers: []header{{"Anthropic-Version", "2023-06-01"}},
	body:    `{"model": MODEL, "max_tokens": 256, "stream": true, "messages": [{"role": "user", "content": "Hello"}]}`,
	python: `from anthropic import Anthropic

client = Anthropic(base_url=%s)
for event in client.messages.create(
    model=%s, max_tokens=256, stream=True, messages=[{"role": "user", "content": "Hello"}],
    extra_headers=%s,
):
    print(event)`,
	script: `import Anthropic from "@anthropic-ai/sdk";

const client = new Anthropic({ baseURL: %s });
const stream = await client.messages.create(
  { model: %s, max_tokens: 256, stream: true, messages: [{ role: "user", content: "Hello" }] },
  { headers: %s },
);
for await (const event of stream) console.log(event);`,
}

var gemini = providerAPI{
	model: "gemini-2.5-flash", path: "/v1beta/models/MODEL:streamGenerateContent?alt=sse", key: "X-Goog-Api-Key: $GEMINI_API_KEY",
	body: `{"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]}`,
	python: `from google import genai

client = genai.Client(http_options={"base_url": %s})
for chunk in client.models.generate_content_stream(
    model=%s, contents="Hello",
    config={"http_options": {"headers": %s}},
):
    print(chunk.text)`,
	script: `import { GoogleGenAI } from "@google/genai";

const client = new GoogleGenAI({ httpOptions: { baseUrl: %s } });
const stream = await client.models.generateContentStream({
  model: %s, contents: "Hello",
  config: { httpOptions: { headers: %s } },
});
for await (const chunk of stream) console.log(chunk.text);`,
}
