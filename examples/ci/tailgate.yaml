providers:
  main:
    url: https://api.openai.com/v1
    api_key_env: OPENAI_API_KEY

experiments:
  - name: support-bot
    provider: main
    match: {model: gpt-5-mini} # also the model that plain-text prompts ask for
    timeout: 60s
    margin: 10%
    arms:
      - name: control
        system: {file: prompts/control.md}
      - name: concise
        system: {file: prompts/concise.md}
