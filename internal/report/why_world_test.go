package report

import (
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// chat is one call of a simulated app, before it is timed.
type chat struct {
	arms.Call
	random         *rand.Rand
	variant        bool
	hardness       float64 // standard normal, and alike within a user
	wait, perToken float64
	input, output  float64
	deadline       float64
}

// chatApp makes a call in each arm every minute.
type chatApp struct {
	random       *rand.Rand
	callsPerUser int
	change       func(*chat) // nil for equal arms
	record       func(*arms.Call)

	folder   *tally.Folder
	made     int
	hardness [2]float64
}

var chatStart = time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)

func newChatApp(seed, callsPerUser int, change func(*chat)) *chatApp {
	folder := tally.NewFolder()
	return &chatApp{random: rand.New(rand.NewPCG(uint64(seed), 1)), callsPerUser: callsPerUser, change: change, folder: folder, record: folder.Add}
}

func (a *chatApp) run(callsInEachArm int) *chatApp {
	for end := a.made + callsInEachArm; a.made < end; a.made++ {
		for i, arm := range []string{"control", "variant"} {
			if a.made%a.callsPerUser == 0 {
				a.hardness[i] = a.random.NormFloat64()
			}
			c := chat{random: a.random, variant: i == 1, hardness: (a.hardness[i] + a.random.NormFloat64()) / math.Sqrt2, deadline: 600e3}
			c.Call = arms.Call{
				Arm: arm, Unit: arm + strconv.Itoa(a.made/a.callsPerUser), StartedAt: chatStart.Add(time.Duration(a.made) * time.Minute),
				Ending: arms.OK, FinishReason: "stop", Streamed: true, Noted: true,
			}
			c.wait, c.perToken = 400*math.Exp(0.3*a.random.NormFloat64()), 20
			c.input, c.output = 500+2000*a.random.Float64(), 200*math.Exp(0.5*c.hardness)
			if a.change != nil {
				a.change(&c)
			}
			a.record(c.timed())
		}
	}
	return a
}

func (c *chat) timed() *arms.Call {
	c.InputTokens, c.OutputTokens = arms.Some(int64(c.input)), arms.Some(int64(c.output))
	c.Total = arms.Some(c.wait + c.perToken*float64(c.OutputTokens.Value-1))
	if c.Streamed {
		c.TTFT, c.FirstAnswer, c.ITL = arms.Some(c.wait), arms.Some(c.wait), arms.Some(c.perToken)
	}
	if c.Total.Value > c.deadline {
		c.Ending, c.Total = arms.Timeout, arms.Some(c.deadline)
	}
	return &c.Call
}

func (a *chatApp) input() Input {
	price := &arms.Price{Input: 2, Output: 10, Cached: new(0.5)}
	experiment := &arms.Experiment{
		Name: "chat", Primary: arms.Measure{Metric: arms.Total, Statistic: arms.P50},
		Arms: []arms.Arm{{Name: "control", Price: price}, {Name: "variant", Price: price}},
	}
	experiment.SetDefaults()
	return Input{Experiment: experiment, Tally: a.folder.Tally()}
}

func (a *chatApp) report(look Look) *Report {
	in := a.input()
	in.Look = look
	return Build(in)
}

func inVariant(change func(*chat)) func(*chat) {
	return func(c *chat) {
		if c.variant {
			change(c)
		}
	}
}

// chatRuns is how often a simulation repeats. EXPLAIN_RUNS gives the figures in the docs.
func chatRuns(t *testing.T, usual int) int {
	if runs, err := strconv.Atoi(os.Getenv("EXPLAIN_RUNS")); err == nil {
		return runs
	}
	if testing.Short() {
		t.Skip("a simulation")
	}
	return usual
}

// chatRate counts how often something happens over a simulation's runs.
type chatRate struct{ times, runs float64 }

func (r *chatRate) count(happened bool) {
	if r.runs++; happened {
		r.times++
	}
}

func (r *chatRate) within(t *testing.T, what string, least, most float64) {
	t.Helper()
	share := r.times / r.runs
	t.Logf("%s: %.1f%% of %.0f", what, 100*share, r.runs)
	if !(share >= least && share <= most) {
		t.Errorf("%s in %.1f%% of runs, want %g%% to %g%%", what, 100*share, 100*least, 100*most)
	}
}
