"""A call through the proxy. Needs the openai package and OPENAI_API_KEY."""

import os

from openai import OpenAI

server = os.environ.get("TAILGATE_SERVER", "http://127.0.0.1:8080")
client = OpenAI(base_url=f"{server}/x/support-bot")

stream = client.chat.completions.create(
    model="gpt-5-mini",
    messages=[
        {"role": "system", "content": "You help our customers. Explain step by step."},
        {"role": "user", "content": "How do I reset my password?"},
    ],
    stream=True,
    extra_headers={"Tailgate-Unit": "user-42", "Tailgate-Tags": "region=eu"},
)
for chunk in stream:
    print(chunk.choices[0].delta.content or "", end="")
print("\narm:", stream.response.headers["Tailgate-Arm"])
