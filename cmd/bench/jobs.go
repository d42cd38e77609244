package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
)

// after returns the job, or one that fails as its preparation did.
func after(preparation error, job func() error) func() error {
	if preparation != nil {
		return func() error { return preparation }
	}
	return job
}

// appJobs make calls through apps that have several experiments, or a shadow.
func (b *bench) appJobs(ctx context.Context, s *server) []job {
	put := func(e arms.Experiment) error {
		e.Provider, e.Arms = "scripted", []arms.Arm{{Name: "control"}, {Name: "brief", SystemAppend: "Be brief."}}
		_, err := s.Put(ctx, &e, false)
		return err
	}
	load := func(calls int) workload {
		return workload{dialect: blockingChat, answer: answer{tokens: 20}, promptBytes: 1024, connections: 1, callsEach: calls}
	}
	return []job{
		{"200 calls that match all of an app's experiments", 2, "experiments", func(n int) func() error {
			var err error
			for i := range n {
				err = errors.Join(err, put(arms.Experiment{Name: fmt.Sprint("several-", i), App: "several"}))
			}
			return after(err, s.calls(ctx, "several", load(200)))
		}},
		{"Calls in a row with a shadow", 200, "calls", func(n int) func() error {
			return after(put(arms.Experiment{Name: "shadow", Shadow: true}), s.calls(ctx, "shadow", load(n)))
		}},
	}
}

const replayConfig = `providers: {scripted: {url: %q, auth: none}}
experiments:
  - {name: app, provider: scripted, arms: [{name: control}, {name: brief, system_append: Be brief.}]}
`

// fileJobs are commands that read a file.
func (b *bench) fileJobs(s *server, turns *history) []job {
	path, questions, config := filepath.Join(s.dir, "calls.csv"), filepath.Join(s.dir, "questions.txt"), filepath.Join(s.dir, "replay.yaml")
	return []job{
		{"import in turns", 10_000, "calls", func(n int) func() error { return after(turns.save(path, n), s.judge("import", agent, path)) }},
		{"Report on those, by turn", 10_000, "more calls a round", func(int) func() error { return s.judge("report", agent) }},
		{"compare in turns", 50_000, "calls", func(n int) func() error { return after(newHistory(n, inTurns).save(path, n), s.judge("compare", path)) }},
		{"plan, from that file", 50_000, "calls", func(int) func() error { return s.judge("plan", path) }},
		{"replay --exec, two calls a run", 10, "prompts, twice through each arm", func(n int) func() error {
			var prompts strings.Builder
			for i := range max(n, 5) {
				fmt.Fprintln(&prompts, "Question", i)
			}
			err := errors.Join(os.WriteFile(questions, []byte(prompts.String()), 0o600), os.WriteFile(config, fmt.Appendf(nil, replayConfig, b.provider.URL), 0o600))
			return after(err, s.judge("replay", "app", "--config", config, "--prompts", questions, "--budget", fmt.Sprint(2*max(n, 5)),
				"--exec", fmt.Sprintf("%q %s", b.self, appCommand)))
		}},
	}
}

// appCommand makes this program the app that a replay runs.
const appCommand = "app"

func runApp() error {
	baseURL := os.Getenv("TAILGATE_BASE_URL")
	if !strings.HasPrefix(baseURL, "http://127.0.0.1:") {
		return errors.New("only a replay runs this, and gives it a proxy on loopback")
	}
	w := workload{dialect: streamedChat, answer: answer{ttftMs: rand.IntN(10), tokens: 20}, promptBytes: 1024, connections: 1, callsEach: 2}
	_, err := w.run(context.Background(), baseURL)
	return err
}
