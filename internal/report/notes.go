package report

import (
	"maps"
	"slices"
	"sort"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// Note is something that a reader should know before acting on the report. Its
// code says which of the figures it has.
type Note struct {
	Code    string `json:"code"`
	Arm     string `json:"arm,omitempty"`
	Text    string `json:"text"`
	Warning bool   `json:"warning,omitempty"` // it may change the conclusion

	Count   int64       `json:"count,omitempty"` // of the calls, units or records concerned
	Share   float64     `json:"share,omitempty"`
	Names   []string    `json:"names,omitempty"` // of models, sources or metrics
	Metric  arms.Metric `json:"metric,omitempty"`
	Ceiling float64     `json:"ceiling,omitempty"`
}

func (a *analysis) noteIf(applies bool, n Note) {
	if applies {
		n.Text = a.noteText(&n)
		a.report.Notes = append(a.report.Notes, n)
	}
}

// warnOf adds a warning about some calls, units or records, if there are any.
func (a *analysis) warnOf(code, arm string, count int64) {
	a.noteIf(count > 0, Note{Code: code, Arm: arm, Count: count, Warning: true})
}

func (a *analysis) addNotes() {
	if len(a.arms) == 0 {
		return
	}
	a.warnOf("dropped_records", "", a.Tally.Dropped)
	for _, name := range slices.Sorted(maps.Keys(a.Tally.Arms)) {
		if a.Experiment.Arm(name) == nil {
			a.warnOf("unknown_arm", name, a.Tally.Arms[name].Calls)
		}
	}
	if !a.report.Paired {
		a.warnOf("crossovers", "", a.Tally.Crossovers)
	}
	a.warnOf("conversation_without_unit", "", a.total(func(s *armData) int64 { return s.calls.ConversationWithoutUnit }))
	a.warnOf("unchangeable", "", a.total(func(s *armData) int64 { return s.Unchangeable - s.CopyUnsafe - s.CopySkipped }))
	a.noteNoMatch()
	a.describeShadow()
	a.noteLabels()
	a.noteMixes()
	a.noteTurns()
	for _, s := range a.arms {
		a.warnOf("passage_not_found", s.name, s.calls.PassageMissing)
		// One change is a deployment; a prompt that keeps changing holds something of its call.
		if s.PromptVaried > 1 && s.PromptVaried*100 >= s.Calls {
			a.warnOf("prompt_overwritten", s.name, s.PromptVaried)
		}
		diagnosed := a.report.SRM.Diagnosis == Errors && a.mismatch.suspect == s // which names them itself
		a.noteIf(s.summary.Errors != nil && !diagnosed, Note{Code: "errors", Arm: s.name, Count: s.calls.Error})
		a.noteTail(s)
		a.noteIf(a.apart(s), Note{Code: "no_overlap", Arm: s.name, Warning: true})
	}
	a.noteCounts()
	a.noteCoverage()
	a.noteMethod()
	rank := map[bool]int{true: 0, false: 1} // warnings first
	slices.SortStableFunc(a.report.Notes, func(x, y Note) int { return rank[x.Warning] - rank[y.Warning] })
}

func (a *analysis) total(count func(*armData) int64) (sum int64) {
	for _, s := range a.arms {
		sum += count(s)
	}
	return sum
}

// noteMixes names the models and the clocks that are pooled.
func (a *analysis) noteMixes() {
	var models, sources []string
	for _, s := range a.arms {
		if len(models) < 2 {
			models = labels(&s.Models)
		}
		sources = append(sources, labels(&s.Sources)...)
	}
	slices.Sort(sources)
	sources = slices.Compact(sources)
	unlike := slices.ContainsFunc(a.report.Comparisons, func(c Comparison) bool { return clocksDiffer(a.arm(c.Arm), a.control()) })
	a.noteIf(len(models) > 1, Note{Code: "mixed_models", Names: models, Warning: true})
	a.noteIf(len(sources) > 1 || unlike, Note{Code: "mixed_sources", Names: sources, Warning: unlike})
}

func labels(set *tally.Named[int64]) (names []string) {
	for name := range set.All() {
		names = append(names, name)
	}
	return names
}

// noteTail says what may be hidden in an arm's slowest calls.
func (a *analysis) noteTail(s *armData) {
	if cut := s.hiddenCeiling; cut != nil {
		a.noteIf(true, Note{Code: "ceiling", Arm: s.name, Metric: cut.metric, Ceiling: cut.value, Warning: true})
	}
	primary := a.report.Primary
	if early := a.leftEarly(s); early > 1 && early > (1-primary.Statistic.Level())*s.metrics[primary.Metric].Calls() {
		a.warnOf("early_abandonment", s.name, int64(early+0.5))
	}
}

// apart reports whether an arm's calls barely overlap control's in time.
func (a *analysis) apart(s *armData) bool {
	const fewestCalls, leastOverlap = 10, 0.1
	first, last := s.Span()
	from, to := a.control().Span()
	if first.IsZero() || from.IsZero() || min(s.Calls, a.control().Calls) < fewestCalls {
		return false
	}
	overlap := min(last.UnixMicro(), to.UnixMicro()) - max(first.UnixMicro(), from.UnixMicro())
	return float64(overlap) < leastOverlap*float64(min(last.Sub(first), to.Sub(from)).Microseconds())
}

// noteCoverage says which calls the figures leave out.
func (a *analysis) noteCoverage() {
	metric := a.report.Primary.Metric
	share := a.coverage(metric)
	a.noteIf(share > 0 && share < nearlyAll, Note{Code: "partial_metric", Metric: metric, Share: share})
	retries := a.total(func(s *armData) int64 { return int64(s.calls.Retries.Started.Sum()) })
	a.noteIf(retries > 0, Note{Code: "retries", Count: retries})
	var finishedOnly []string
	for _, metric := range arms.Metrics {
		if metric.Spec().Censoring == arms.FinishedOnly && a.coverage(metric) > 0 {
			finishedOnly = append(finishedOnly, string(metric))
		}
	}
	unfinished := a.total(func(s *armData) int64 { return s.ended() - s.OK })
	a.noteIf(finishedOnly != nil && unfinished > 0, Note{Code: "finished_only", Names: finishedOnly, Count: unfinished})
}

// noteCounts says what the counts show short of a mismatch, and what they could not have shown.
func (a *analysis) noteCounts() {
	switch {
	case a.mismatch.unevenCalls:
		a.noteIf(true, Note{Code: "calls_per_unit", Warning: !a.noneMissing()})
	case a.mismatch.counts != nil || a.noneMissing() || a.Look == Replay || len(a.arms) < 2:
	case a.countsChecked():
		loss := a.latestPhase().unseenLoss()
		a.noteIf(loss > 0, Note{Code: "unseen_loss", Share: loss})
	default:
		a.noteIf(a.uneven(a.unitCounts(), 1) || a.uneven(a.callCounts(), a.splitEffect()), Note{Code: "uneven_counts", Warning: true})
	}
}

func (a *analysis) uneven(counts []float64, effect float64) bool {
	_, off := a.testSplit(counts, slices.Repeat([]float64{1}, len(counts)), effect)
	return off && slices.Min(counts) < 0.95*slices.Max(counts)
}

// unseenLoss returns the loss from the smallest arm that the calls check would
// catch half the time: 1 if it would catch none, and 0 with no split to check.
func (a *analysis) unseenLoss() float64 {
	calls, shares, effect := float64(a.total(func(s *armData) int64 { return int64(s.First.Started.Sum()) })), a.shares(), a.splitEffect()
	planned := slices.DeleteFunc(slices.Clone(shares), func(share float64) bool { return !(share > 0) })
	if calls == 0 || len(planned) < 2 {
		return 0
	}
	const steps = 1000
	return float64(sort.Search(steps, func(lost int) bool {
		counts := a.eachArm(func(s *armData) float64 { return calls * s.share })
		counts[slices.Index(shares, slices.Min(planned))] *= 1 - float64(lost)/steps
		_, off := a.testSplit(counts, shares, effect)
		return off
	})) / steps
}
