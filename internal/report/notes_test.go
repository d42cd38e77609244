package report_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
)

func TestNotesSayWhatCouldMislead(t *testing.T) {
	flag := func(f arms.Flags) change { return func(c *arms.Call, _ int) { c.Flags = f } }
	for code, c := range map[string]struct {
		variant change
		want    string
	}{
		"passage_not_found":         {every(4, flag(arms.PassageMissing)), "in 250 of variant's 1,000 calls"},
		"prompt_overwritten":        {flag(arms.PromptVaried), "Use system_replace"},
		"conversation_without_unit": {every(10, flag(arms.ConversationWithoutUnit)), "100 calls continued a conversation"},
		"mixed_models":              {func(c *arms.Call, i int) { c.Model = fmt.Sprint("m", i%2) }, "m0 and m1"},
		"crossovers":                {every(100, func(c *arms.Call, i int) { c.Unit = fmt.Sprint("u", i+1) }), "10 units had calls in more than one arm"},
		"early_abandonment":         {every(10, taking(300), ending(arms.Abandoned)), "abandoned before its total time p95"},
		"no_overlap":                {func(c *arms.Call, _ int) { c.StartedAt = c.StartedAt.Add(time.Hour) }, "variant (from 2027-01-04 01:00 UTC)"},
		"unknown_arm":               {every(100, func(c *arms.Call, _ int) { c.Arm = "typo" }), "leaves out its 10 calls"},
		"partial_metric":            {every(2, func(c *arms.Call, _ int) { c.Total.Known = false }), "Only 75% of finished calls have total"},
		"retries":                   {every(200, func(c *arms.Call, _ int) { c.Attempt = 1 }), "include 5 calls by clients trying again"},
		"finished_only":             {func(c *arms.Call, i int) { c.ITL = arms.Some(20.0); every(500, ending(arms.Error))(c, i) }, "time per token"},
	} {
		r := newTrial().send("control", 1000).send("variant", 1000, c.variant).build(report.Live)
		wantText(t, noteOn(r, code), c.want)
		if len(r.Notes) != 1 {
			t.Errorf("%s: notes = %v", code, r.Notes)
		}
	}
}

func TestArmsFromDifferentTimesAreNoRandomisedComparison(t *testing.T) {
	nextDay := func(c *arms.Call, _ int) { c.StartedAt = c.StartedAt.AddDate(0, 0, 1) }
	wantText(t, newTrial().send("control", 500).send("variant", 500, nextDay).build(report.Once).Summary, "no randomised comparison")
}

func TestDroppedRecordsAreReported(t *testing.T) {
	tr := newTrial().both(100)
	tr.Tally = tr.folder.Tally()
	tr.Tally.Dropped = 12
	wantText(t, noteOn(report.Build(tr.Input), "dropped_records"), "12 records")
}

func TestTheVerdictIsWithheldWhenArmsHaveDifferentClocks(t *testing.T) {
	mix := func(n int) []change { return []change{from(arms.FromProxy), every(n, from("otlp:vercel"))} }
	alike := newTrial().send("control", 2000, mix(2)...).send("variant", 2000, append(mix(2), times(2))...).build(report.Live)
	wantOutcome(t, alike, report.Slower, report.Healthy)
	wantText(t, noteOn(alike, "mixed_sources"), "otlp:vercel and proxy", "about the same in each arm")

	unlike := newTrial().send("control", 2000, mix(2)...).send("variant", 2000, append(mix(5), times(2))...).build(report.Live)
	wantOutcome(t, unlike, report.Undecided, report.Healthy)
	wantText(t, noteOn(unlike, "mixed_sources"), "withheld")
	if c := unlike.Comparisons[0]; !c.Incomparable || c.Metrics[arms.Total][arms.P50].Verdict != report.Undecided {
		t.Errorf("incomparable %t, p50 %s", c.Incomparable, c.Metrics[arms.Total][arms.P50].Verdict)
	}
}

func TestTheLossThatCouldBeMissedIsTheSmallestThatAlarms(t *testing.T) {
	// Chi-square passes 10.83 when 10,000 calls meet 9,540: 460² / 19,540.
	wantText(t, noteOn(newTrial().both(10_000, unnoted).build(report.Once), "unseen_loss"), "about 4.6%")
	for kept, want := range map[int]report.Diagnosis{9550: report.Healthy, 9530: report.Assignment} {
		if got := newTrial().send("control", 10_000, unnoted).send("variant", kept, unnoted).build(report.Once).SRM.Diagnosis; got != want {
			t.Errorf("%d calls against 10,000: %s, want %s", kept, got, want)
		}
	}
}

func TestWithNoPlannedSplitUnevenCountsGetALineAndNoDiagnosis(t *testing.T) {
	for calls, want := range map[int]bool{990: false, 700: true} {
		tr := newTrial()
		tr.Experiment.Observational = true
		r := tr.send("control", 1000, unnoted).send("variant", calls, unnoted).build(report.Once)
		if note := noteOn(r, "uneven_counts"); (note != "") != want || r.SRM.Diagnosis != report.Healthy || len(r.SRM.Checks) != 1 {
			t.Errorf("%d calls against 1,000: note %q, diagnosis %s", calls, note, r.SRM.Diagnosis)
		}
	}
}
