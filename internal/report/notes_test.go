package report_test

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
)

func TestNotesSayWhatCouldMislead(t *testing.T) {
	flag := func(f arms.Flags) change { return func(c *arms.Call, _ int) { c.Flags = f } }
	for _, c := range []struct {
		variant change
		want    report.Note // its Text is a part of the sentence
	}{
		{every(4, flag(arms.PassageMissing)), report.Note{Code: "passage_not_found", Arm: "variant", Warning: true, Count: 250, Text: "250 of variant's 1,000"}},
		{flag(arms.PromptVaried), report.Note{Code: "prompt_overwritten", Arm: "variant", Warning: true, Count: 1000, Text: "system_replace"}},
		{every(10, flag(arms.ConversationWithoutUnit)), report.Note{Code: "conversation_without_unit", Warning: true, Count: 100, Text: "100 calls"}},
		{func(c *arms.Call, i int) { c.Model = fmt.Sprint("m", i%2) }, report.Note{Code: "mixed_models", Warning: true, Names: []string{"m0", "m1"}, Text: "m0 and m1"}},
		{every(100, func(c *arms.Call, i int) { c.Unit = fmt.Sprint("u", i+1) }), report.Note{Code: "crossovers", Warning: true, Count: 10, Text: "10 units"}},
		{every(10, taking(300), ending(arms.Abandoned)), report.Note{Code: "early_abandonment", Arm: "variant", Warning: true, Count: 100, Text: "total time p95"}},
		{func(c *arms.Call, _ int) { c.StartedAt = c.StartedAt.Add(time.Hour) }, report.Note{Code: "no_overlap", Arm: "variant", Warning: true, Text: "variant (from 2027-01-04 01:00 UTC)"}},
		{every(100, func(c *arms.Call, _ int) { c.Arm = "typo" }), report.Note{Code: "unknown_arm", Arm: "typo", Warning: true, Count: 10, Text: "10 calls"}},
		{every(2, func(c *arms.Call, _ int) { c.Total.Known = false }), report.Note{Code: "partial_metric", Metric: arms.Total, Share: 0.75, Text: "75%"}},
		{every(200, func(c *arms.Call, _ int) { c.Attempt = 1 }), report.Note{Code: "retries", Count: 5, Text: "5 calls"}},
		{func(c *arms.Call, i int) { c.ITL = arms.Some(20.0); every(500, ending(arms.Error))(c, i) }, report.Note{Code: "finished_only", Count: 2, Names: []string{"itl"}, Text: "time per token"}},
	} {
		wantOnlyNote(t, newTrial().send("control", 1000).send("variant", 1000, c.variant).build(report.Live), c.want)
	}
}

// wantOnlyNote takes want's Text as a part of the sentence.
func wantOnlyNote(t *testing.T, r *report.Report, want report.Note) {
	t.Helper()
	text := noteOn(r, want.Code)
	wantText(t, text, want.Text)
	if want.Text = text; !reflect.DeepEqual(r.Notes, []report.Note{want}) {
		t.Errorf("notes = %+v, want %+v", r.Notes, want)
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
	r := report.Build(tr.Input)
	wantText(t, noteOn(r, "dropped_records"), "12 records")
	if first := r.Notes[0]; first.Count != 12 || !first.Warning {
		t.Errorf("the first note is %+v", first)
	}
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
	wantOnlyNote(t, newTrial().both(10_000, unnoted).build(report.Once), report.Note{Code: "unseen_loss", Share: 0.046, Text: "4.6%"})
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
