package report_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

var opening = time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)

// trial is an experiment with the arms "control" and "variant", judged on total.p95.
type trial struct {
	report.Input
	folder *tally.Folder
	rng    *rand.Rand
	made   int
}

func newTrial(moreArms ...string) *trial {
	e := &arms.Experiment{Name: "support", Interface: arms.Blocking}
	for _, name := range append([]string{"control", "variant"}, moreArms...) {
		e.Arms = append(e.Arms, arms.Arm{Name: name})
	}
	e.SetDefaults()
	return &trial{Input: report.Input{Experiment: e}, folder: tally.NewFolder(), rng: rand.New(rand.NewPCG(1, 2))}
}

// change edits an arm's i-th call. Clearing its arm leaves it unrecorded.
type change func(c *arms.Call, i int)

// send adds noted, finished calls of distinct units, a second apart, with lognormal times around 2 s.
func (tr *trial) send(arm string, calls int, changes ...change) *trial {
	for i := range calls {
		tr.made++
		c := arms.Call{
			ID: fmt.Sprint("c", tr.made), Unit: fmt.Sprint("u", tr.made), Arm: arm, Ending: arms.OK, Noted: true,
			StartedAt: opening.Add(time.Duration(i) * time.Second), Total: arms.Some(math.Round(2000 * math.Exp(tr.rng.NormFloat64()/2))),
		}
		for _, edit := range changes {
			edit(&c, i)
		}
		if c.Arm != "" {
			tr.folder.Add(&c)
		}
	}
	return tr
}

func (tr *trial) both(calls int, changes ...change) *trial {
	return tr.send("control", calls, changes...).send("variant", calls, changes...)
}

func (tr *trial) build(look report.Look) *report.Report {
	tr.Tally, tr.Look = tr.folder.Tally(), look
	return report.Build(tr.Input)
}

func times(factor float64) change { return func(c *arms.Call, _ int) { c.Total.Value *= factor } }
func taking(ms float64) change    { return func(c *arms.Call, _ int) { c.Total.Value = ms } }
func ending(e arms.Ending) change { return func(c *arms.Call, _ int) { c.Ending = e } }
func unnoted(c *arms.Call, _ int) { c.Noted = false }
func vanish(c *arms.Call, _ int)  { c.Arm = "" }

func from(source arms.Source) change { return func(c *arms.Call, _ int) { c.Source = source } }

// streaming gives the call a first token after a fifth of its time.
func streaming(c *arms.Call, _ int) {
	c.Streamed, c.Source, c.TTFT, c.FirstAnswer = true, arms.FromProxy, arms.Some(c.Total.Value/5), arms.Some(c.Total.Value/5)
}

func when(test func(c *arms.Call, i int) bool, changes ...change) change {
	return func(c *arms.Call, i int) {
		if test(c, i) {
			for _, edit := range changes {
				edit(c, i)
			}
		}
	}
}

func every(n int, changes ...change) change {
	return when(func(_ *arms.Call, i int) bool { return i%n == 0 }, changes...)
}

func over(ms float64, changes ...change) change {
	return when(func(c *arms.Call, _ int) bool { return c.Total.Value > ms }, changes...)
}

func timeoutAt(ms float64) change { return over(ms, taking(ms), ending(arms.Timeout)) }

func wantOutcome(t *testing.T, r *report.Report, verdict report.Verdict, diagnosis report.Diagnosis) {
	t.Helper()
	if got := r.Comparisons[0].Verdict; got != verdict || r.SRM.Diagnosis != diagnosis {
		t.Errorf("verdict %s with diagnosis %s, want %s with %s\n%s", got, r.SRM.Diagnosis, verdict, diagnosis, r.Summary)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

// noteOn returns the text of the first note with that code, or "".
func noteOn(r *report.Report, code string) string {
	if i := slices.IndexFunc(r.Notes, func(n report.Note) bool { return n.Code == code }); i >= 0 {
		return r.Notes[i].Text
	}
	return ""
}

func is(figure *float64, want float64) bool { return figure != nil && *figure == want }

func wantDecision(t *testing.T, r *report.Report, want report.Decision, parts ...string) {
	t.Helper()
	if r.Decision != want || !strings.HasPrefix(r.Summary, r.Headline) {
		t.Errorf("decision %s, want %s\n%s", r.Decision, want, r.Summary)
	}
	wantText(t, r.Summary, parts...)
}
