experiments:
  - name: support-bot
    description: Does a shorter answer get to the user sooner?
    provider: openai # built in; the app's own key is passed on
    timeout: 60s
    guardrails: [unfinished <= +2pp]
    arms:
      - {name: control, weight: 50}
      - name: concise
        weight: 50
        system_replace:
          find: Explain step by step.
          with: {file: prompts/concise.txt}
        vars: {instructions: Answer in two sentences.} # for apps that build their own prompt
