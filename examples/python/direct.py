"""An app that calls the provider itself, and tells Tailgate before and after."""

import json
import os
import time
import urllib.request

import openai

server = os.environ.get("TAILGATE_SERVER", "http://127.0.0.1:8080")


def tailgate(path, body):
    url = f"{server}/api/v1/experiments/support-bot/{path}"
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=5) as response:
        return json.load(response)


def elapsed_ms():
    return (time.monotonic() - began) * 1000


client = openai.OpenAI(timeout=60, max_retries=0)
start = tailgate("starts", {"unit": "user-42"})
instructions = start["vars"].get("instructions", "Explain step by step.")

record = {"id": start["id"], "arm": start["arm"], "ending": "error"}
began = time.monotonic()
try:
    for chunk in client.chat.completions.create(
        model="gpt-5-mini",
        messages=[
            {"role": "system", "content": f"You help our customers. {instructions}"},
            {"role": "user", "content": "How do I reset my password?"},
        ],
        stream=True,
        stream_options={"include_usage": True},
    ):
        if chunk.choices and chunk.choices[0].delta.content:
            record.setdefault("ttft_ms", elapsed_ms())
        if chunk.usage:
            record["output_tokens"] = chunk.usage.completion_tokens
    record["ending"] = "ok"
except Exception as error:
    # In the middle of a stream it is the HTTP library's timeout, not the SDK's.
    if "Timeout" in type(error).__name__:
        record["ending"] = "timeout"
    raise
finally:
    tailgate("calls", record | {"total_ms": elapsed_ms()})
print("arm:", start["arm"])
