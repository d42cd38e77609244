"""Calls the provider itself while Tailgate cannot be reached. Needs the openai package and OPENAI_API_KEY."""

import os

import httpx
from openai import APIConnectionError, OpenAI

server = os.environ.get("TAILGATE_SERVER", "http://127.0.0.1:8080")
# With retries on, the SDK itself would send a call again after a broken connection.
provider = OpenAI(max_retries=0)
tailgate = provider.with_options(base_url=f"{server}/x/support-bot", timeout=httpx.Timeout(600, connect=1))


def chat(unit, **request):
    try:
        return tailgate.chat.completions.create(**request, extra_headers={"Tailgate-Unit": unit})
    except APIConnectionError as error:
        # Only a failure to connect shows that nothing was sent. After any other, the provider may be at work.
        if not isinstance(error.__cause__, (httpx.ConnectError, httpx.ConnectTimeout)):
            raise
    return provider.chat.completions.create(**request)


reply = chat("user-42", model="gpt-5-mini", messages=[{"role": "user", "content": "How do I reset my password?"}])
print(reply.choices[0].message.content)
