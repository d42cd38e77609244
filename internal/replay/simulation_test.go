package replay

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/gate"
)

var simulatedRuns = flag.Int("runs", 0, "replays to simulate for each row of the table in docs/replay.md; 0 is a quick check")

// world is a provider's behaviour. A prompt's own time is lognormal with a median
// of 2 s, and calls are cut off after 10 s.
type world struct {
	noise   float64 // of one call, on the log scale
	usual   float64 // the candidate's time over control's
	hardest float64 // the same on the hardest tenth of the prompts
	mishaps float64 // the share of calls in both arms that fail, and again that take four times as long
	// steadyStart streams, with the first token at the same time in both arms.
	steadyStart bool
}

const simulatedTimeout = 10_000

func (w world) caller(prompts int, random *rand.Rand) Caller {
	own := make([]float64, prompts)
	for i := range own {
		own[i] = 2000 * math.Exp(0.5*random.NormFloat64())
	}
	slices.Sort(own)
	return func(_ context.Context, arm *arms.Arm, prompt *Prompt) (Reply, error) {
		total := own[prompt.Number-1] * math.Exp(w.noise*random.NormFloat64())
		if arm.Name != "control" && prompt.Number > prompts*9/10 {
			total *= w.hardest
		} else if arm.Name != "control" {
			total *= w.usual
		}
		if random.Float64() < w.mishaps {
			total *= 4
		}
		c := arms.Call{Ending: arms.OK, Total: arms.Some(total), Timeout: arms.Some[float64](simulatedTimeout)}
		if w.steadyStart {
			c.Streamed, c.TTFT = true, arms.Some(100*math.Exp(w.noise*random.NormFloat64()))
			c.FirstAnswer = c.TTFT
		}
		if total > simulatedTimeout {
			c.Ending, c.Deadline, c.Total = arms.Timeout, arms.TotalDeadline, c.Timeout
		}
		if random.Float64() < w.mishaps {
			c = arms.Call{Ending: arms.Error, Total: arms.Some(20.0)}
		}
		return Reply{Call: c}, nil
	}
}

// simulate returns the share of replays with each outcome, and the mean calls an arm.
func (w world) simulate(t *testing.T, prompts, runs int) (shares map[gate.Outcome]float64, calls float64) {
	shares = map[gate.Outcome]float64{}
	for run := range runs {
		e := experimentOf("control", "candidate")
		if e.Seed = fmt.Sprint(run); w.steadyStart {
			e.Interface = arms.Streaming
		}
		random := rand.New(rand.NewPCG(uint64(run), uint64(prompts)))
		result, recorded, err := replayed(t.Context(), e, prompts, Settings{Concurrency: 1}, w.caller(prompts, random))
		if err != nil {
			t.Fatal(err)
		}
		shares[result.Outcome]++
		calls += float64(len(recorded)) / 2
	}
	for outcome := range shares {
		shares[outcome] /= float64(runs)
	}
	return shares, calls / float64(runs)
}

func TestSimulatedReplaysRejectSlowerArmsWithoutFlaking(t *testing.T) {
	type bounds struct{ least, most float64 }
	scenarios := []struct {
		name       string
		world      world
		pass, fail bounds
		quick      bool
	}{
		{"equal", world{noise: 0.25, usual: 1, hardest: 1}, bounds{0.95, 1}, bounds{0, 0.01}, true},
		{"20% slower", world{noise: 0.25, usual: 1.2, hardest: 1.2}, bounds{0, 0.01}, bounds{0.9, 1}, true},
		{"trap", world{noise: 0.25, usual: 0.9, hardest: 4}, bounds{0, 0.01}, bounds{0, 1}, true},
		{"trap after the first token", world{noise: 0.25, usual: 0.9, hardest: 4, steadyStart: true}, bounds{0, 0.01}, bounds{0, 1}, false},
		{"10% slower", world{noise: 0.25, usual: 1.1, hardest: 1.1}, bounds{0, 0.05}, bounds{0, 0.05}, false},
		{"equal, 2% errors and 2% spikes", world{noise: 0.25, usual: 1, hardest: 1, mishaps: 0.02}, bounds{0.9, 1}, bounds{0, 0.01}, false},
		{"equal, twice the noise", world{noise: 0.5, usual: 1, hardest: 1}, bounds{0.7, 1}, bounds{0, 0.01}, false},
	}
	// A few runs can show only a gross fault, so the quick check allows two strays.
	runs, slack := *simulatedRuns, 0.0
	if runs == 0 {
		if runs = 200; testing.Short() {
			runs = 20
		}
		slack = 2 / float64(runs)
	}
	for _, scenario := range scenarios {
		for _, prompts := range []int{20, 100} {
			if *simulatedRuns == 0 && !scenario.quick {
				continue
			}
			t.Run(fmt.Sprintf("%s, %d prompts", scenario.name, prompts), func(t *testing.T) {
				shares, calls := scenario.world.simulate(t, prompts, runs)
				t.Logf("pass %.1f%%, fail %.1f%%, undecided %.1f%%, %.0f calls an arm",
					100*shares[gate.Pass], 100*shares[gate.Fail], 100*shares[gate.Undecided], calls)
				for outcome, want := range map[gate.Outcome]bounds{gate.Pass: scenario.pass, gate.Fail: scenario.fail} {
					if got := shares[outcome]; got < want.least-slack || got > want.most+slack {
						t.Errorf("%s in %.3f of replays, want %v to %v", outcome, got, want.least, want.most)
					}
				}
			})
		}
	}
}
