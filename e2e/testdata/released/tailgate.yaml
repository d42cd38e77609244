providers:
  local:
    url: http://provider.invalid/v1
    auth: none
    stream_usage: false
experiments:
  - name: support-bot
    description: A shorter answer
    provider: local
    match: {model: large}
    timeout: 4s
    first_token_timeout: 3s
    idle_timeout: 2s
    guardrails: [unfinished <= +50pp, total.p95 <= +900%]
    arms:
      - name: control
        weight: 50
        price: {input: 2, output: 8, cached: 0.5}
      - name: concise
        weight: 50
        system_replace: {find: Explain step by step., with: Answer in two sentences.}
        model: small
        params: {max_completion_tokens: 200, temperature: null}
        price: {input: 0.5, output: 2}
  - name: search
    interface: blocking
    primary: total.p50
    margin: 5%
    seed: second deal
    timeout: 4s
    arms:
      - {name: control, vars: {passages: 5}}
      - {name: wide, vars: {passages: 20}, system_append: Cite each passage.}
      - {name: plain, system: Answer the question.}
  - name: shipped
    assignment: external
    observational: true
    arms: [{name: old}, {name: new}]
retention: 36500d # so long that today's date plays no part
