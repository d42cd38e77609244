# Copy this to .github/workflows/, and the files beside it to the top of your
# repository. Then set the secret OPENAI_API_KEY and the variable TAILGATE_REPOSITORY.
name: Latency

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: latency-${{ github.ref }}
  cancel-in-progress: true

jobs:
  replay:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # the merge commit and its parents, of which the first is the base branch

      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.TAILGATE_REPOSITORY }} # your clone of Tailgate, as owner/name
          path: .tailgate-source

      - uses: actions/setup-go@v5
        with:
          go-version-file: .tailgate-source/go.mod
          cache-dependency-path: .tailgate-source/go.sum

      - name: Install Tailgate
        run: go install -C .tailgate-source ./cmd/tailgate

      - name: Replay the arms that changed
        shell: bash # with pipefail, so that tee keeps the exit code
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          tailgate replay support-bot --prompts questions.txt --baseline HEAD^1 \
            --save calls.jsonl --format markdown | tee -a "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: latency-calls
          path: calls.jsonl
          if-no-files-found: ignore
