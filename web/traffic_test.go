package web_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/callfile"
	"github.com/tailgate-ab/tailgate/internal/servertest"
)

// traffic simulates repeat users of an experiment, whose calls spread over a week.
type traffic struct {
	users int
	// length multiplies the answer's length for an arm; hard marks the hardest tenth of questions.
	length func(arm int, hard bool) float64
	// unlogged drops the calls that time out, as an app's own log would.
	unlogged bool
}

var trafficEnds = time.Date(2026, 11, 16, 0, 0, 0, 0, time.UTC)

// trap is quicker on most questions, and so slow on the hardest that it times out.
var trap = traffic{users: 900, length: func(arm int, hard bool) float64 {
	switch {
	case arm == 0:
		return 1
	case hard:
		return 5
	}
	return 0.85
}}

// ladder makes each arm after the first slower than the one before.
var ladder = traffic{users: 1600, length: func(arm int, _ bool) float64 {
	if arm == 0 {
		return 1
	}
	return 0.45 + 0.15*float64(arm)
}}

func (tr traffic) of(users int) traffic {
	tr.users = users
	return tr
}

func (tr traffic) calls(e *arms.Experiment) (calls []arms.Call) {
	random := rand.New(rand.NewPCG(1, uint64(e.Phase)))
	for user := range tr.users {
		unit, habit := fmt.Sprintf("user-%d", user), 0.15*random.NormFloat64()
		arm, region := e.Assign(unit), []string{"us", "eu", "us", "apac"}[user%4]
		for n := range 1 + random.IntN(7) {
			age := time.Duration(random.Float64() * float64(7*24*time.Hour))
			c := arms.Call{
				ID: fmt.Sprintf("call-%d-%d-%d", e.Phase, user, n), Arm: arm.Name, Unit: unit, Phase: e.Phase, Streamed: true,
				StartedAt: trafficEnds.Add(-age), Tags: map[string]string{"region": region},
			}
			length := tr.length(indexOf(e, arm), random.Float64() < 0.1) * math.Exp(habit+0.35*random.NormFloat64())
			if answer(&c, random, 160*length, arms.Milliseconds(time.Duration(e.Timeout)).Value); c.Ending == arms.OK || !tr.unlogged {
				calls = append(calls, c)
			}
		}
	}
	return calls
}

func indexOf(e *arms.Experiment, arm *arms.Arm) (index int) {
	for &e.Arms[index] != arm {
		index++
	}
	return index
}

func answer(c *arms.Call, random *rand.Rand, tokens, timeout float64) {
	prompt, load := 400+random.Int64N(3600), random.Int64N(12)
	ttft := (220 + 0.06*float64(prompt) + 8*float64(load)) * math.Exp(0.25*random.NormFloat64())
	total, retrieval := ttft+tokens*13, 120+60*random.Float64()
	c.TTFT, c.FirstAnswer, c.InputTokens, c.InFlight = arms.Some(ttft), arms.Some(ttft), arms.Some(prompt), arms.Some(load)
	c.Stages = map[string]float64{"retrieval": retrieval}
	switch patience := ttft + 500_000*random.ExpFloat64(); {
	case patience < min(total, timeout):
		c.Ending, total = arms.Abandoned, patience
	case total > timeout:
		c.Ending, c.Deadline, total = arms.Timeout, arms.TotalDeadline, timeout
	default:
		c.Ending, c.OutputTokens, c.ITL, c.Score = arms.OK, arms.Some(int64(tokens)+1), arms.Some(13.0), arms.Some(float64(min(random.IntN(5), 1)))
	}
	c.Total, c.E2E = arms.Some(total), arms.Some(total+retrieval)
}

func (tr traffic) send(t testing.TB, server *servertest.Server, name string) {
	t.Helper()
	store(t, server, name, tr.calls(saved(t, server, name))...)
}

func store(t testing.TB, server *servertest.Server, name string, calls ...arms.Call) {
	t.Helper()
	var lines bytes.Buffer
	writer, err := callfile.NewWriter(&lines, "jsonl")
	for i := 0; err == nil && i < len(calls); i++ {
		err = writer.Write(&calls[i])
	}
	if err != nil || writer.Flush() != nil {
		t.Fatal("the calls were not written: ", err)
	}
	if _, err := server.Client.Import(t.Context(), name, &lines); err != nil {
		t.Fatal(err)
	}
}

func saved(t testing.TB, server *servertest.Server, name string) *arms.Experiment {
	t.Helper()
	experiment, err := server.Client.Experiment(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	return experiment
}

func put(t testing.TB, server *servertest.Server, experiment *arms.Experiment) {
	t.Helper()
	if _, err := server.Client.Put(t.Context(), experiment, false); err != nil {
		t.Fatal(err)
	}
}

// withArms returns an experiment of that many arms, each on a model of its own.
func withArms(name string, count int) *arms.Experiment {
	e := &arms.Experiment{Name: name, Provider: "openai", Interface: arms.Blocking, Timeout: arms.Duration(12 * time.Second), Arms: []arms.Arm{{Name: "control"}}}
	for i := 1; i < count; i++ {
		e.Arms = append(e.Arms, arms.Arm{Name: fmt.Sprintf("model-%c", 'a'+i-1), Model: fmt.Sprintf("model-%c-2026", 'a'+i-1)})
	}
	return e
}

const supportBot = `
experiments:
  - name: support-bot
    description: Does asking for short answers make the support bot quicker?
    provider: openai
    interface: blocking
    timeout: 8s
    arms:
      - {name: control, weight: 50, price: {input: 1.25, output: 10}}
      - name: concise
        weight: 50
        system_replace: {find: "Explain your answer step by step, and cite the manual.", with: "Answer in two sentences, and cite the manual."}
        params: {temperature: 0.2}
        price: {input: 1.25, output: 10}
`
