package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"golang.org/x/sync/errgroup"
)

const (
	jsonLines = "application/jsonl"
	reported  = "reported"
	agent     = "agent"
)

// job is timed at its usual size and at ten times that.
type job struct {
	name  string
	usual int
	of    string // what the size counts
	// prepare does what is not to be timed.
	prepare func(size int) func() error
}

// The usual amounts that a server holds.
const (
	usualCalls       = 100_000
	usualExperiments = 50
)

func (b *bench) wide(ctx context.Context) error {
	for _, factor := range []int{1, 10} {
		err := b.withServer(ctx, []string{large, proxied, reported, agent}, func(s *server) error {
			calls, err := s.populate(ctx, factor*b.scaled(usualCalls), factor*b.scaled(usualExperiments))
			if err != nil {
				return err
			}
			turns := newHistory(calls.planned, inTurns)
			return b.eachRound(func() error {
				for _, j := range slices.Concat(s.readingJobs(ctx), s.writingJobs(ctx, calls, turns), b.appJobs(ctx, s), b.fileJobs(s, turns)) {
					took, err := timed(j.prepare(factor * b.scaled(j.usual)))
					if err != nil {
						return fmt.Errorf("%s: %w", j.name, err)
					}
					b.growth.add(j.name, count(b.scaled(j.usual))+" "+j.of, factor > 1, took)
				}
				return nil
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// populate makes one large experiment, and others of 200 calls.
func (s *server) populate(ctx context.Context, calls, experiments int) (*history, error) {
	for i := range experiments {
		name := "small-" + strconv.Itoa(i)
		if err := s.create(ctx, name); err != nil {
			return nil, err
		}
		if _, err := s.Import(ctx, name, newHistory(200, singly).stream(200)); err != nil {
			return nil, err
		}
	}
	made := newHistory(calls, singly)
	return made, s.fill(ctx, large, made, calls)
}

// readingJobs begin with a restart, so that no view is left from the last round.
func (s *server) readingJobs(ctx context.Context) []job {
	page := func(path string) func(int) func() error {
		return func(int) func() error { return s.get(ctx, path) }
	}
	command := func(args ...string) func(int) func() error {
		return func(int) func() error { return s.judge(args...) }
	}
	const stored, pages = "stored calls", "/experiments/" + large
	return []job{
		{"Start-up, with Postgres", usualCalls, stored, func(int) func() error { s.stop(); return s.start }},
		{"Page: the list, first view", usualExperiments, "experiments", page("/")},
		{"Page: the list, again", usualExperiments, "experiments", page("/")},
		{"Page: report", usualCalls, stored, page(pages)},
		{"Page: report of one tag value", usualCalls, stored, page(pages + "?tag=region:eu")},
		{"Page: report of the last day", usualCalls, stored, page(pages + "?since=24h")},
		{"Page: report of two tags", usualCalls, stored, page(pages + "?tag=region:eu&tag=plan:pro")},
		{"Page: report by a tag", usualCalls, stored, page(pages + "?by=region")},
		{"Page: report to download", usualCalls, stored, page(pages + "/report.html")},
		{"report", usualCalls, stored, command("report", large)},
		{"gate", usualCalls, stored, command("gate", large, "--rule", "ttft.p95 <= +50%")},
		{"plan, from an experiment", usualCalls, stored, command("plan", large)},
		{"export as JSON Lines", usualCalls, stored, command("export", large)},
		{"export as CSV", usualCalls, stored, command("export", large, "--format", "csv")},
	}
}

// judge returns a job that runs a command. Any verdict will do; exit code 2 is the failure.
func (s *server) judge(args ...string) func() error {
	return func() error {
		_, err := execute(s.command(args...))
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 && exit.ExitCode() != 2 {
			return nil
		}
		return err
	}
}

// writingJobs each last until their records are in Postgres.
func (s *server) writingJobs(ctx context.Context, calls, turns *history) []job {
	post := func(path, contentType string, body []byte, times int) func() error {
		return func() error {
			var group errgroup.Group
			group.SetLimit(8)
			for range times {
				group.Go(func() error { _, err := s.fetch(ctx, path, contentType, body); return err })
			}
			return errors.Join(group.Wait(), s.drain(ctx))
		}
	}
	jobs := []job{
		{"POST starts", 1000, "requests", func(n int) func() error {
			return post(apiPath(reported, "starts"), "application/json", []byte("{}"), n)
		}},
		{"POST calls", 1000, "in a batch", func(n int) func() error { return post(apiPath(reported, "calls"), jsonLines, calls.lines(n), 1) }},
		{"POST calls in turns", 1000, "in a batch", func(n int) func() error { return post(apiPath(agent, "calls"), jsonLines, turns.lines(n), 1) }},
		{"POST outcomes", 1000, "in a batch", func(n int) func() error {
			return post(apiPath(reported, "outcomes"), jsonLines, outcomes(calls.made-n, n), 1)
		}},
		{"OTLP", 512, "spans in a batch", func(n int) func() error { return post("/v1/traces", "application/x-protobuf", spans(n), 1) }},
	}
	for _, d := range dialects {
		jobs = append(jobs, job{"50 calls in a row: " + d.name, 300, "tokens out, and ten times that in", func(n int) func() error {
			const bytesPerToken = 4
			return s.calls(ctx, proxied, workload{dialect: d, answer: answer{tokens: n}, promptBytes: 10 * n * bytesPerToken, connections: 1, callsEach: 50})
		}})
	}
	return jobs
}

func outcomes(first, n int) (lines []byte) {
	for i := range n {
		lines = fmt.Appendf(lines, `{"id":%q,"e2e_ms":%d,"score":%d,"stages":{"retrieval":%d}}`+"\n", callID(first+i), 4000+i%999, i%2, 50+i%99)
	}
	return lines
}

func spans(n int) []byte {
	traces := ptrace.NewTraces()
	list := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for i := range n {
		span, now := list.AppendEmpty(), time.Now()
		span.SetName("chat gpt-5")
		span.SetTraceID(pcommon.TraceID(fmt.Appendf(nil, "%016x", rand.Uint64())))
		span.SetSpanID(pcommon.SpanID{1})
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(now.Add(-time.Duration(1000+i%999) * time.Millisecond)))
		span.SetEndTimestamp(pcommon.NewTimestampFromTime(now))
		_ = span.Attributes().FromRaw(map[string]any{ // these types are all allowed
			"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-5", "gen_ai.response.time_to_first_chunk": 0.4,
			"gen_ai.usage.input_tokens": 900, "gen_ai.usage.output_tokens": 200, "user.id": "traced-" + strconv.Itoa(i),
			"feature_flag.key": reported, "feature_flag.result.variant": armNames[i%2],
		})
	}
	body, _ := new(ptrace.ProtoMarshaler).MarshalTraces(traces) // it never fails
	return body
}
