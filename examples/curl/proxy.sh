#!/bin/sh
# A call through the proxy, then a score for it. Needs curl 7.84 and OPENAI_API_KEY.
set -eu
server=${TAILGATE_SERVER:-http://127.0.0.1:8080}

served=$(curl -sS --fail-with-body "$server/x/support-bot/chat/completions" \
  -H "Authorization: Bearer $OPENAI_API_KEY" -H 'Content-Type: application/json' \
  -H 'Tailgate-Unit: user-42' \
  -d '{"model": "gpt-5-mini", "stream": true, "messages": [
        {"role": "system", "content": "You help our customers. Explain step by step."},
        {"role": "user", "content": "How do I reset my password?"}]}' \
  -o /dev/null -w '%header{tailgate-call} %header{tailgate-arm}')

curl -sS --fail-with-body "$server/api/v1/experiments/support-bot/outcomes" \
  -d "{\"id\": \"${served%% *}\", \"score\": 0.9, \"stages\": {\"retrieval\": 120}}"
echo "arm: ${served#* }"
