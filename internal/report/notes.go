package report

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

func (a *analysis) note(code, arm, format string, args ...any) {
	a.report.Notes = append(a.report.Notes, Note{Code: code, Arm: arm, Text: fmt.Sprintf(format, args...)})
}

// warn adds a note that may change the conclusion.
func (a *analysis) warn(code, arm, format string, args ...any) {
	a.note(code, arm, format, args...)
	a.report.Notes[len(a.report.Notes)-1].Warning = true
}

func (a *analysis) addNotes() {
	if len(a.arms) == 0 {
		return
	}
	a.noteRecords()
	a.noteUnits()
	a.noteMixes()
	for _, s := range a.arms {
		a.noteRequests(s)
		a.noteTail(s)
		a.noteOverlap(s)
	}
	a.noteCounts()
	a.noteCoverage()
	rank := map[bool]int{true: 0, false: 1} // warnings first
	slices.SortStableFunc(a.report.Notes, func(x, y Note) int { return rank[x.Warning] - rank[y.Warning] })
}

func (a *analysis) total(count func(*armData) int64) (sum int64) {
	for _, s := range a.arms {
		sum += count(s)
	}
	return sum
}

func (a *analysis) noteRecords() {
	if a.Tally.Dropped > 0 {
		a.warn("dropped_records", "", "A server could not keep %s: its journal or disk was full or damaged, or the database refused them. Its log says which. They are missing from this report.",
			phrase.Counted(a.Tally.Dropped, "record"))
	}
	for _, name := range slices.Sorted(maps.Keys(a.Tally.Arms)) {
		if calls := a.Tally.Arms[name].Calls; calls > 0 && a.Experiment.Arm(name) == nil {
			a.warn("unknown_arm", name, "%s is not one of this phase's arms, so the report leaves out its %s.", name, phrase.Counted(calls, "call"))
		}
	}
}

func (a *analysis) noteUnits() {
	if crossed := a.Tally.Crossovers; crossed > 0 && !a.report.Paired {
		a.warn("crossovers", "", "%s had calls in more than one arm, which blurs the gap between arms. Check that the app sends a steady unit and keeps each in its arm.",
			phrase.Counted(crossed, "unit"))
	}
	if calls := a.total(func(s *armData) int64 { return s.ConversationWithoutUnit }); calls > 0 {
		a.warn("conversation_without_unit", "", "%s continued a conversation and named no unit. A conversation can then switch arms between turns, "+
			"and the intervals are too narrow. Send the user or the conversation in the Tailgate-Unit header.", phrase.Counted(calls, "call"))
	}
}

func (a *analysis) noteRequests(s *armData) {
	if s.PassageMissing > 0 {
		a.warn("passage_not_found", s.name, "system_replace did not find its passage in %s of %s's %s, which went out without that change. Check it against the prompt that the app sends.",
			phrase.Count(s.PassageMissing), s.name, phrase.Counted(s.Calls, "call"))
	}
	// One change is a deployment; a prompt that keeps changing holds something of its call.
	if s.PromptVaried > 1 && s.PromptVaried*100 >= s.Calls {
		a.warn("prompt_overwritten", s.name, "%s's system replaced a prompt that differs from call to call, so it may be dropping retrieved context "+
			"and be quicker for that reason. Use system_replace to swap only the instructions.", s.name)
	}
}

// noteMixes names the models and the clocks that are pooled.
func (a *analysis) noteMixes() {
	for _, s := range a.arms {
		if models := labels(&s.Models); len(models) > 1 {
			a.warn("mixed_models", "", "Calls that asked for different models are pooled: %s. To compare one kind of call, set match or filter the calls.", phrase.List(models))
			break
		}
	}
	var sources []*tally.Named[int64]
	for _, s := range a.arms {
		sources = append(sources, &s.Sources)
	}
	const mixed = "Calls timed by different sources are pooled: %s. Their clocks stop at different events"
	switch names := labels(sources...); {
	case slices.ContainsFunc(a.report.Comparisons, func(c Comparison) bool { return c.Incomparable }):
		a.warn("mixed_sources", "", mixed+", and the mix differs between arms, so verdicts on time are withheld. Filter by source.", phrase.List(names))
	case len(names) > 1:
		a.note("mixed_sources", "", mixed+", but the mix is about the same in each arm.", phrase.List(names))
	}
}

func labels(sets ...*tally.Named[int64]) (names []string) {
	for _, set := range sets {
		for name := range set.All() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// noteTail says what may be hidden in an arm's slowest calls.
func (a *analysis) noteTail(s *armData) {
	if cut := a.mismatch.hiddenCeilings[s]; cut != nil {
		a.warn("ceiling", s.name, "%s's %s stops at a ceiling of about %s, yet no timeout was recorded. If slower calls were dropped, its percentiles are too low, "+
			"so %s. Record calls at their start, or log timeouts.", s.name, phrase.MetricLabel(cut.metric), phrase.Millis(cut.value),
			either(s == a.control(), "no arm is called the same", "it is called neither faster nor the same"))
	}
	primary := a.report.Primary
	if p, ok := s.percentile(primary); ok {
		m := s.metrics[primary.Metric]
		early := min(m.CensoredBefore(min(p.Value, m.Longest()))-float64(s.Running), float64(s.Abandoned))
		if early > max(1, (1-primary.Statistic.Level())*m.Calls()) {
			a.warn("early_abandonment", s.name, "More of %s's calls were abandoned before its %s than lie beyond it. They are taken to be like the calls that went on; "+
				"if users give up early on just the hardest questions, the true figure is higher.", s.name, phrase.MeasureLabel(primary))
		}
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

func (a *analysis) noteOverlap(s *armData) {
	if a.apart(s) {
		first, _ := s.Span()
		from, _ := a.control().Span()
		a.warn("no_overlap", s.name, "%s (from %s) and %s (from %s) barely overlap in time. A provider's speed changes by the hour, and that is mixed into the gap.",
			s.name, phrase.Moment(first), a.control().name, phrase.Moment(from))
	}
}

// noteCoverage says which calls the figures leave out.
func (a *analysis) noteCoverage() {
	metric := a.report.Primary.Metric
	if share := a.coverage(metric); share > 0 && share < 0.9 {
		a.note("partial_metric", "", "Only %s of finished calls have %s, and the verdict rests on those.", phrase.Share(share), metric)
	}
	if retries := a.total(func(s *armData) int64 { return s.Calls - int64(s.First.Started.Sum()) }); retries > 0 {
		a.note("retries", "", "Percentiles and endings include %s by clients trying again. The checks for a mismatch count first attempts only.", phrase.Counted(retries, "call"))
	}
	var finishedOnly []string
	for _, metric := range []arms.Metric{arms.ITL, arms.Stall, arms.OutputTokens} {
		if a.coverage(metric) > 0 {
			finishedOnly = append(finishedOnly, phrase.MetricLabel(metric))
		}
	}
	if len(finishedOnly) > 0 && a.total(func(s *armData) int64 { return s.ended() - s.OK }) > 0 {
		a.note("finished_only", "", "Figures for %s come from finished calls only.", phrase.List(finishedOnly))
	}
}
