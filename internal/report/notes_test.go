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
		{every(10, flag(arms.UnreadUnit)), report.Note{Code: "unread_unit", Count: 100, Text: "100 calls had a Tailgate-Unit"}},
		{every(10, flag(arms.UnreadTags)), report.Note{Code: "unread_tags", Warning: true, Count: 100, Text: "Tailgate-Tags"}},
		{every(10, flag(arms.UnreadElapsed)), report.Note{Code: "unread_elapsed", Warning: true, Count: 100, Text: "Tailgate-Elapsed-Ms"}},
		{every(10, flag(arms.UnreadArm)), report.Note{Code: "unread_arm", Warning: true, Count: 100, Text: "Tailgate-Preview"}},
		{every(100, flag(arms.Unchangeable|arms.UnreadArm)), report.Note{Code: "no_arm", Warning: true, Count: 10, Text: "left out"}},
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

func TestTheReportNamesWhatIsBehindAnArmsErrors(t *testing.T) {
	failed := func(status int64, reason string) change {
		return func(c *arms.Call, _ int) { c.Ending, c.Status, c.FinishReason = arms.Error, arms.Some(status), reason }
	}
	aborting := when(func(_ *arms.Call, i int) bool { return i%5 < 3 }, times(0.1), failed(200, "abort"))
	r := newTrial().send("control", 1000).send("variant", 1000, aborting).build(report.Live)
	wantOutcome(t, r, report.Failing, report.Errors)
	wantText(t, r.SRM.Finding, `600 with the finish reason "abort"`, "ok_finish_reasons")
	if want := []report.ErrorCause{{FinishReason: "abort", Calls: 600}}; !reflect.DeepEqual(r.Arms[1].Errors, want) || r.Arms[0].Errors != nil || len(r.Notes) > 0 {
		t.Errorf("errors %v and %v, notes %v", r.Arms[0].Errors, r.Arms[1].Errors, r.Notes)
	}

	// Arms that fail alike get no diagnosis, and a stream may break after a good finish reason.
	r = newTrial().both(1000, every(20, failed(429, "")), every(100, failed(200, "SAFETY")), every(500, failed(200, "stop"))).build(report.Live)
	wantText(t, noteOn(r, "errors"), "control has 50 errors: 40 with status 429 and 8 with")
	want := []report.ErrorCause{{Status: 429, Calls: 40}, {FinishReason: "SAFETY", Calls: 8}}
	if !reflect.DeepEqual(r.Arms[1].Errors, want) || r.SRM.Diagnosis != report.Healthy || len(r.Notes) != 2 {
		t.Errorf("errors %v, diagnosis %s, notes %v", r.Arms[1].Errors, r.SRM.Diagnosis, r.Notes)
	}
}

func TestCallsThatCouldNotBeChangedAreLeftOutWithTheReason(t *testing.T) {
	for n, leftOut := range map[int]int64{4: 250, 1: 1000} {
		r := newTrial().both(1000, every(n, times(50), func(c *arms.Call, _ int) { c.Flags = arms.Unchangeable })).build(report.Live)
		wantOnlyNote(t, r, report.Note{Code: "unchangeable", Warning: true, Count: 2 * leftOut, Text: "could not take the change"})
		if r.Arms[0].Calls != 1000-leftOut || r.Arms[1].Units != 1000-leftOut || r.SRM.Diagnosis != report.Healthy {
			t.Errorf("%d calls, %d units, diagnosis %s", r.Arms[0].Calls, r.Arms[1].Units, r.SRM.Diagnosis)
		}
	}
}
