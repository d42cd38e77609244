package live_test

import (
	"slices"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/live"
	"github.com/tailgate-ab/tailgate/internal/report"
)

func TestAReportPoolsARampUnlessOnePhaseIsAskedFor(t *testing.T) {
	f := newFleet(t, "")
	f.record(func(_ int, call *arms.Call) { call.Total.Value *= 2 })
	w, ramped := f.watchers[0], *f.experiment
	ramped.Arms = slices.Clone(ramped.Arms)
	ramped.Arms[0].Weight, ramped.Arms[1].Weight = new(0.2), new(0.8)
	now := &must(w.Catalog.Put(t.Context(), &ramped, live.Edit{By: arms.ByAdmin})).Experiment

	for _, r := range []*report.Report{must(w.Reporter.Report(t.Context(), "bot", live.Query{})), must(w.Reporter.Overview(t.Context(), "bot"))} {
		if !slices.Equal(r.Phases, []int{1, 2}) || r.Phase != 2 || r.Decision != report.DecisionReject {
			t.Errorf("phases %v: %s", r.Phases, r.Summary)
		}
	}
	one := must(w.Reporter.Report(t.Context(), "bot", live.Query{Filter: arms.Filter{Phase: 2}}))
	if guarded := must(w.Reporter.SinceResumed(t.Context(), now)); one.Arms[0].Calls+guarded.Arms[0].Calls > 0 {
		t.Errorf("phase 2 alone has %d calls, and the guardrail's report %d", one.Arms[0].Calls, guarded.Arms[0].Calls)
	}
}
