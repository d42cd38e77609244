package report

import (
	"math"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/stats"
)

// Pairing describes the calls that an arm and control made for the same units.
type Pairing struct {
	Units  int64 `json:"units"`
	Pairs  int64 `json:"pairs"`
	Rounds int64 `json:"rounds"` // pairs for each unit, to the nearest whole
	// BlowUps counts a call that did not finish as one; FinishedBlowUps leaves its pair out.
	BlowUps         map[arms.Metric]BlowUps `json:"blow_ups"`
	FinishedBlowUps map[arms.Metric]BlowUps `json:"finished_blow_ups"`
}

// BlowUps counts, for each side, the pairs in which it went far worse than the
// other. It watches the tail, to which the typical ratio is blind.
type BlowUps struct {
	Arm     int64   `json:"arm"`
	Control int64   `json:"control"`
	Pairs   int64   `json:"pairs"`
	Verdict Verdict `json:"verdict"` // same, slower or undecided
}

// addTypical gives each comparison the typical ratio of every metric, and its pairing.
func (a *analysis) addTypical() {
	r := a.report
	for i := range r.Comparisons {
		comparison := &r.Comparisons[i]
		matched := a.Tally.Pairs.Match(r.Control, comparison.Arm)
		if matched.Units == 0 {
			continue
		}
		pairing := &Pairing{
			Units: matched.Units, Pairs: matched.Len(), Rounds: (matched.Len() + matched.Units/2) / matched.Units,
			BlowUps: map[arms.Metric]BlowUps{}, FinishedBlowUps: map[arms.Metric]BlowUps{},
		}
		comparison.Pairing = pairing
		z := r.critical(a.alphaEach(reportAlpha), pairing.Pairs)
		typicalZ := z
		if a.Look == Replay && r.Budget > 0 && pairing.Pairs >= r.Budget {
			typicalZ = stats.LastLook(a.alphaEach(reportAlpha))
		}
		for metric, gaps := range comparison.Metrics {
			typical := stats.TypicalOf(matched.Of(metric))
			if typical.Units == 0 {
				continue
			}
			gaps[arms.Typical] = typicalGap(typical, typicalZ, r.Margin)
			all, finished := stats.CountBlowUps(matched.Of(metric), typical)
			pairing.BlowUps[metric], pairing.FinishedBlowUps[metric] = judgeBlowUps(all, z), judgeBlowUps(finished, z)
		}
	}
}

func typicalGap(typical stats.Typical, z float64, margin arms.Percent) Gap {
	gap := Gap{Ratio: finite(math.Exp(typical.LogRatio)), Verdict: Undecided}
	if low, high, ok := typical.Limits(z); ok {
		gap.Low, gap.High, gap.Verdict = finite(low), finite(high), gapVerdict(low, high, margin)
	}
	return gap
}

func judgeBlowUps(counts stats.BlowUps, z float64) BlowUps {
	judged := BlowUps{Arm: counts.Arm, Control: counts.Control, Pairs: counts.Pairs, Verdict: Undecided}
	switch {
	case counts.Excessive(z):
		judged.Verdict = Slower
	case counts.Tolerable():
		judged.Verdict = Same
	}
	return judged
}
