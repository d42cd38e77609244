package report

import (
	"slices"
	"sort"

	"github.com/tailgate-ab/tailgate/internal/phrase"
)

// noteCounts says what the counts show short of a mismatch, and what they could not have shown.
func (a *analysis) noteCounts() {
	switch {
	case a.mismatch.unevenCalls:
		a.note("calls_per_unit", "", "Calls per unit differ: %s. Every call was noted at its start, so none is missing: the arms change how many calls a unit makes, "+
			"and a faster call may not mean a shorter wait in all.", a.listArms(func(s *armData) string { return phrase.Number(s.First.Started.Sum() / float64(max(s.units, 1))) }))
	case a.mismatch.counts != nil || a.noneMissing() || a.Look == Replay || len(a.arms) < 2:
	case a.countsChecked():
		a.noteUnseenLoss()
	case a.farFromEven():
		a.warn("uneven_counts", "", "The counts are far from even: %s. If the split was meant to be even, calls are missing. Give the planned weights (--weights) to have that checked.",
			a.listArms(func(s *armData) string { return phrase.Counted(s.Calls, "call") }))
	}
}

func (a *analysis) listArms(text func(*armData) string) string {
	var parts []string
	for _, s := range a.arms {
		if s.Calls > 0 || s.share > 0 {
			parts = append(parts, text(s)+" in "+s.name)
		}
	}
	return phrase.List(parts)
}

func (a *analysis) farFromEven() bool {
	even := a.eachArm(func(*armData) float64 { return 1 })
	off := func(counts []float64, effect float64) bool {
		_, off := a.testSplit(counts, even, effect)
		return off && slices.Min(counts) < 0.95*slices.Max(counts)
	}
	return off(a.unitCounts(), 1) || off(a.callCounts(), a.splitEffect())
}

// noteUnseenLoss finds the loss from the smallest arm that the calls check would catch half the time.
func (a *analysis) noteUnseenLoss() {
	calls, shares, effect := float64(a.total(func(s *armData) int64 { return int64(s.First.Started.Sum()) })), a.shares(), a.splitEffect()
	planned := slices.DeleteFunc(slices.Clone(shares), func(share float64) bool { return !(share > 0) })
	if calls == 0 || len(planned) < 2 {
		return
	}
	smallest := slices.Index(shares, slices.Min(planned))
	const steps = 1000
	least := sort.Search(steps, func(lost int) bool {
		counts := a.eachArm(func(s *armData) float64 { return calls * s.share })
		counts[smallest] *= 1 - float64(lost)/steps
		_, off := a.testSplit(counts, shares, effect)
		return off
	})
	const unnoted, remedy = "Calls were not all noted at their start, so one that was never logged leaves no trace. ", " The proxy and the starts endpoint avoid this."
	if least == steps {
		a.note("unseen_loss", "", unnoted+"There are too few for the counts to show a loss of any size."+remedy)
		return
	}
	a.note("unseen_loss", "", unnoted+"The counts could miss the loss of about %s of one arm's calls."+remedy, phrase.Percent(float64(least)/steps))
}
