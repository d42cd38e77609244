package report

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
	"github.com/tailgate-ab/tailgate/stats"
)

// Spells says that a gap changes over time by more than chance, as when each arm has its own
// slow spells. Its limits are widened to say what the next stretch of time may bring.
type Spells struct {
	Blocks int     `json:"blocks"`
	Length float64 `json:"length"` // of a block
	// Worst starts the block that moves the gap most, and Arm is the one that was slow in it.
	Worst time.Time `json:"worst"`
	Arm   string    `json:"arm"`
	// Decisive is true when there would otherwise be a verdict.
	Decisive bool `json:"decisive"`

	widening float64
}

// blocks is a pair's calls over time: for each arm, for each phase.
type blocks struct {
	pair
	length time.Duration
	calls  [2][][]tally.Block
}

// blocksOf finds none in a tally with no timeline, such as a guardrail's: harm that
// is happening now is reason to pause. A replay interleaves its arms.
func (a *analysis) blocksOf(both pair) *blocks {
	b := &blocks{pair: both}
	for i, s := range both {
		if a.Look != Replay {
			b.calls[i], b.length = a.Tally.Blocks(s.name)
		}
	}
	return b
}

// blockTimes is blocks with their curves of one metric.
type blockTimes struct {
	*blocks
	metric arms.Metric
	times  [2][][]tally.Times
}

func (b *blocks) of(metric arms.Metric) *blockTimes {
	t := &blockTimes{blocks: b, metric: b.standIn(metric)}
	if t.metric == "" || b.calls[0] == nil || b.calls[1] == nil {
		return nil
	}
	for side, phases := range b.calls {
		t.times[side] = make([][]tally.Times, len(phases))
		for i, phase := range phases {
			for _, block := range phase {
				t.times[side][i] = append(t.times[side][i], block.TimesOf(t.metric))
			}
		}
	}
	return t
}

// spells returns nil when the gap is steady, or cannot be followed over time.
func (t *blockTimes) spells(level float64, sides [2]percentile, correlation, z float64) *Spells {
	if t == nil || ratioOf(sides[1].Value, sides[0].Value) == nil {
		return nil
	}
	pulls := map[time.Time]float64{}
	for side, sign := range [2]float64{-1, 1} {
		t.addPulls(pulls, side, t.pair[side].metrics[t.metric].Quantile(level), sign*sides[side].fit.Slope())
	}
	degrees := len(pulls) - len(t.calls[0])
	if degrees+1 < stats.FewestBlocks {
		return nil
	}
	s := &Spells{Blocks: len(pulls), Length: float64(t.length.Milliseconds())}
	var inOrder []float64
	for _, start := range slices.SortedFunc(maps.Keys(pulls), time.Time.Compare) {
		if inOrder = append(inOrder, pulls[start]); math.Abs(pulls[start]) > math.Abs(pulls[s.Worst]) {
			s.Worst, s.Arm = start, either(pulls[start] > 0, t.pair[1].name, t.pair[0].name)
		}
	}
	variance := stats.SpellVariance(inOrder, degrees, sides[0].fit, sides[1].fit, correlation)
	if s.widening = stats.Widening(stats.Student(z, degrees), variance); s.widening == 0 {
		return nil
	}
	return s
}

// addPulls adds how far each block moves an arm's log percentile, against the rest of its phase.
func (t *blockTimes) addPulls(pulls map[time.Time]float64, side int, percentile, slope float64) {
	total := t.pair[side].metrics[t.metric].Calls()
	for i, phase := range t.calls[side] {
		var calls, beyond float64
		for _, times := range t.times[side][i] {
			calls, beyond = calls+times.Calls(), beyond+times.Calls()*times.Beyond(percentile)
		}
		for j, times := range t.times[side][i] {
			if times.Calls() > 0 {
				pulls[phase[j].Start] += slope * phase[j].Weight * times.Calls() / total * (times.Beyond(percentile) - beyond/calls)
			}
		}
	}
}
