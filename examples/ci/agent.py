"""Answers the question on standard input, with a tool if the model asks for it.

It stands for your own app, and knows nothing of Tailgate: `replay --exec` sets
OPENAI_BASE_URL, which the SDK reads. Needs the openai package.
"""

import sys

from openai import OpenAI

TOOLS = [{"type": "function", "function": {"name": "order_status", "description": "Looks up the customer's latest order."}}]

client = OpenAI()
messages = [{"role": "user", "content": sys.stdin.read()}]
while True:
    answer = client.chat.completions.create(model="gpt-5-mini", messages=messages, tools=TOOLS).choices[0].message
    if not answer.tool_calls:
        break
    messages.append(answer)
    messages += [{"role": "tool", "tool_call_id": call.id, "content": "Shipped on Monday."} for call in answer.tool_calls]
print(answer.content)
