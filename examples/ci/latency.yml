# Copy this to .github/workflows/, and the files beside it to the top of your
# repository. Keep the replay step that suits your app, or both. Then set:
#   the variable TAILGATE_REPOSITORY  your clone of Tailgate, as owner/name
#   the secret TAILGATE_DEPLOY_KEY    a read-only deploy key of that clone, if it is private
#   the secret OPENAI_API_KEY
name: Latency

# Never pull_request_target: a pull request can change the provider's address, and
# the code that --exec runs, so a fork must not get the key.
on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: latency-${{ github.ref }}
  cancel-in-progress: true

jobs:
  fork:
    if: github.event.pull_request.head.repo.full_name != github.repository
    runs-on: ubuntu-latest
    steps:
      - name: Say that nothing was tested # a job that is only skipped would count as passed
        run: |
          echo "::error::A fork gets no key, so latency was not tested. Review the change, and push it to a branch here."
          exit 1

  replay:
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 60
    defaults:
      run:
        shell: bash # with pipefail, so that tee keeps the exit code
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # the merge commit and its parents, of which the first is the base branch
          persist-credentials: false

      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.TAILGATE_REPOSITORY }}
          ssh-key: ${{ secrets.TAILGATE_DEPLOY_KEY }} # the job's own token opens only this repository
          path: .tailgate-source
          persist-credentials: false

      - uses: actions/setup-go@v5
        with:
          go-version-file: .tailgate-source/go.mod
          cache-dependency-path: .tailgate-source/go.sum

      - name: Install Tailgate, and what the app needs
        run: |
          go install -C .tailgate-source ./cmd/tailgate
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install openai
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"

      # For prompts in the configuration, or in a committed file of request bodies.
      - name: Replay the requests that changed
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          tailgate replay support-bot --prompts questions.txt --baseline HEAD^1 \
            --save calls.jsonl --format markdown | tee -a "$GITHUB_STEP_SUMMARY"

      # For prompts that are built in code, and for agents.
      - name: Run the app, before and after
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          tailgate replay support-bot --prompts questions.txt --baseline HEAD^1 --arm control \
            --exec 'python agent.py' --save calls-app.jsonl --format markdown | tee -a "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: latency-calls
          path: calls*.jsonl
          if-no-files-found: ignore
