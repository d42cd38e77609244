package report

import (
	"fmt"
	"math"

	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// scoredShare is the share of ended calls that finished and have a score.
func (s side) scoredShare(without int) float64 {
	return s.Of(tally.Score).Without(without).Base / s.Of(tally.Finished).Without(without).Base
}

// scoreGap bounds the difference in score on the calls that either arm would
// have finished (Lee, 2009). The arm with more of its calls scored is trimmed
// to the other's share, once of its best scores and once of its worst.
func (c contrast) scoreGap() *ScoreGap {
	observed := c.gap(tally.Score).known()
	if observed == nil {
		return nil
	}
	var worst, best estimate
	if c.arm.scoredShare(tally.NoGroup) >= c.control.scoredShare(tally.NoGroup) {
		worst, best = leeBounds(c.arm, c.control, c.z)
	} else {
		best, worst = leeBounds(c.control, c.arm, c.z)
		best.value, worst.value = -best.value, -worst.value
	}
	gap := &ScoreGap{
		Observed: *observed, Worst: worst.value, Best: best.value,
		Low: worst.interval().Low, High: best.interval().High, Verdict: ScoreUndecided,
	}
	switch {
	case !c.trusted: // calls that nobody recorded are outside the bounds
	case worst.value-worst.reach > scoreResolution:
		gap.Verdict = ScoreHigher
	case best.value+best.reach < -scoreResolution:
		gap.Verdict = ScoreLower
	}
	return gap
}

// scoreResolution keeps rounding from telling equal scores apart.
const scoreResolution = 1e-7

// leeBounds bounds the fuller arm's mean score less the thinner one's.
func leeBounds(fuller, thinner side, z float64) (low, high estimate) {
	kept := figure(func(without int) float64 { return thinner.scoredShare(without) / fuller.scoredShare(without) })
	share := kept.value()
	// Trimming narrows the scores but divides their sum by the share kept, so this errs wide.
	spread := figure(func(without int) float64 { return fuller.mean(tally.Score)(without) / share }).
		minus(thinner.mean(tally.Score)).standardError()
	critical := overGroups(z, fuller.Of(tally.Score), thinner.Of(tally.Score))
	bound := func(t tally.Trimmed) estimate {
		fromShare := (t.Edge - t.Mean) * kept.standardError() / share
		return estimate{t.Mean - thinner.mean(tally.Score).value(), critical * math.Hypot(spread, fromShare)}
	}
	lowest, highest := fuller.Scores.Trim(share)
	return bound(lowest), bound(highest)
}

func (c contrast) scoreFinding(gap *ScoreGap) string {
	if gap == nil {
		return ""
	}
	text, allowing := "The mean score is "+c.inEach(tally.Score, phrase.Number), "chance"
	if arm, control := c.arm.scoredShare(tally.NoGroup), c.control.scoredShare(tally.NoGroup); math.Abs(arm-control) >= 0.01 {
		text += fmt.Sprintf(", but %s of %s's calls have a score, against %s", phrase.Share(arm), c.arm.name, phrase.Share(control))
		allowing = "the missing ones and for chance"
	}
	if gap.Low == nil || gap.High == nil {
		return text + ". Too few units have a score to tell the arms apart."
	}
	return fmt.Sprintf("%s. Allowing for %s, the difference is %s: %s.", text, allowing, phrase.Range(gap.Low, gap.High, phrase.Signed(phrase.Number)),
		either(gap.Verdict == ScoreUndecided, "neither is shown to score higher", c.arm.name+" scores "+string(gap.Verdict)))
}
