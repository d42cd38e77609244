package store

import (
	"flag"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

var benchCalls = flag.Int("calls", 1_000_000, "how many calls the benchmarks store")

var benchTurns = flag.Bool("turns", false, "every ten calls are three turns of tool rounds")

// chatCalls yields calls like the proxy's, ten to a unit, with a tag of five values.
func chatCalls(seed, n, units int) iter.Seq[arms.Call] {
	return func(yield func(arms.Call) bool) {
		r, start := rand.New(rand.NewPCG(uint64(seed), 2)), time.Now()
		var tags []map[string]string
		for _, value := range []string{"eu", "us", "in", "br", "jp"} {
			tags = append(tags, region(value).Tags)
		}
		spread := func(median float64) float64 { return math.Round(median*math.Exp(r.NormFloat64()/2)*1000) / 1000 }
		var unit int
		var asked uint64
		for i := range n {
			if asked == 0 {
				unit = r.IntN(units)
			}
			ttft, tokens := spread(400), spread(200)
			call := arms.Call{
				ID: arms.NewCallID(), StartedAt: start.Add(time.Duration(i-n) * 100 * time.Millisecond), Phase: 1,
				Arm: "ab"[unit%2:][:1], Unit: fmt.Sprint("user", unit), Ending: arms.OK, Streamed: true, Noted: true,
				TTFT: arms.Some(ttft), FirstAnswer: arms.Some(ttft), ITL: arms.Some(spread(10)), Stall: arms.Some(spread(60)),
				Total: arms.Some(ttft + 10*tokens), InputTokens: arms.Some(int64(spread(900))), OutputTokens: arms.Some(int64(tokens)),
				FinishReason: "stop", Source: arms.FromProxy, Model: "gpt-5", Status: arms.Some[int64](200),
				Timeout: arms.Some(60_000.0), InFlight: arms.Some(r.Int64N(40)), Tags: tags[r.IntN(len(tags))],
			}
			call.Links = arms.Links{Follows: asked, Repeats: r.Uint64()}
			if asked = 0; *benchTurns {
				if call.Turn = fmt.Sprint(seed, "/", i*3/10); (i+1)*3/10 == i*3/10 {
					asked = r.Uint64()
				}
				call.Links.Asks[0] = asked
			}
			if i%100 == 0 {
				call.Ending, call.Deadline = arms.Timeout, arms.TotalDeadline
			}
			if !yield(call) {
				return
			}
		}
	}
}

func (f *fixture) importChat() {
	_, err := f.Import(f.t.Context(), f.id, func(yield func(*arms.Call, error) bool) {
		var reused arms.Call
		for reused = range chatCalls(1, *benchCalls, *benchCalls/10) {
			if !yield(&reused, nil) {
				return
			}
		}
	})
	must(f.t, err)
}

// BenchmarkWrite stores and folds 10,000 calls, as a busy server does each second.
func BenchmarkWrite(b *testing.B) {
	f := newFixture(b)
	b.ReportAllocs()
	for i := 1; b.Loop(); i++ {
		b.StopTimer()
		batch := Batch{Calls: slices.Collect(chatCalls(i, 10_000, 100_000))}
		b.StartTimer()
		f.write(batch)
		if i%4 == 0 {
			f.closeAndFold()
		}
	}
}

func BenchmarkImport(b *testing.B) {
	b.Run("import", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			f := newFixture(b)
			b.StartTimer()
			f.importChat()
		}
	})
	b.Run("bare COPY", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			f := newFixture(b)
			var rows []*row
			for call := range chatCalls(1, *benchCalls, *benchCalls/10) {
				rows = append(rows, &row{Call: call, experiment: f.id, batch: 1})
			}
			b.StartTimer()
			must(b, change(b.Context(), f.bulk, f.id, waitForLock, func(w *writer) error { return copyRows(b.Context(), w.tx, "calls", rows) }))
		}
	})
}

func BenchmarkRead(b *testing.B) {
	f := newFixture(b)
	f.importChat()
	_, err := f.live.Exec(b.Context(), `VACUUM ANALYZE calls`)
	must(b, err)
	measure := func(name string, read func()) {
		b.Run(name, func(b *testing.B) {
			for read(); b.Loop(); {
				read()
			}
		})
	}
	lastFifth := time.Now().Add(-time.Duration(*benchCalls/5) * 100 * time.Millisecond)
	for _, view := range []struct {
		name   string
		filter arms.Filter
	}{{"phase", arms.Filter{}}, {"tag", region("eu")}, {"absent tag", region("mars")}, {"window", arms.Filter{Since: lastFifth}}} {
		measure(view.name+"/first", func() {
			f.cache = newTallyCache(defaultLimits)
			f.tally(view.filter)
		})
		measure(view.name+"/again", func() { f.tally(view.filter) })
		measure(view.name+"/slowest", func() {
			_, err := f.List(b.Context(), f.id, view.filter, Listing{Ending: arms.OK, Metric: arms.Total, Limit: 10})
			must(b, err)
		})
		measure(view.name+"/percentile_disc", func() {
			calls := selectCalls(f.id, &arms.Filter{Phase: 1, Since: view.filter.Since, Tags: view.filter.Tags})
			const of = `percentile_disc('{0.5, 0.9, 0.95, 0.99}'::float8[]) WITHIN GROUP (ORDER BY `
			_, err := f.live.Exec(b.Context(), `SELECT `+of+`ttft_ms), `+of+`total_ms), `+of+`itl_ms), `+of+`output_tokens) FROM calls`+calls.where+` GROUP BY arm`, calls.args...)
			must(b, err)
		})
	}
	measure("export", func() {
		for _, err := range f.Calls(b.Context(), f.id, allPhases) {
			must(b, err)
		}
	})
}

// BenchmarkList reads the tallies of 500 small experiments, as the list page does.
func BenchmarkList(b *testing.B) {
	f := newFixture(b)
	experiments := make([]*fixture, 500)
	for i := range experiments {
		experiments[i] = f.anotherExperiment(fmt.Sprint("experiment", i))
		experiments[i].importCalls(slices.Collect(chatCalls(i, 200, 20))...)
	}
	for b.Loop() {
		for _, experiment := range experiments {
			_, err := f.TallyWithoutTimeline(b.Context(), experiment.id, arms.Filter{Phase: 1})
			must(b, err)
		}
	}
}
