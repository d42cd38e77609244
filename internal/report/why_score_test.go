package report

import (
	"math"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
)

func TestScoreBoundsMatchArithmetic(t *testing.T) {
	// Of every ten calls, one arm scores 0 to 9. The other loses two, and scores 2 to 9.
	for _, loser := range []string{"variant", "control"} {
		var app *chatApp
		app = newChatApp(1, 1, func(c *chat) {
			if c.Score = arms.Some(float64(app.made % 10)); c.Arm == loser && c.Score.Value < 2 {
				c.deadline = 1
			}
		})
		gap := app.run(200).report(Once).Comparisons[0].Why.Score
		want := [3]float64{5.5 - 4.5, 0, 5.5 - 3.5} // the fuller arm has a mean of 4.5, or 5.5 and 3.5 when trimmed
		if loser == "control" {
			want = [3]float64{-want[0], -want[2], -want[1]}
		}
		for i, got := range []float64{gap.Observed, gap.Worst, gap.Best} {
			if math.Abs(got-want[i]) > 1e-9 || gap.Verdict != ScoreUndecided {
				t.Fatalf("%s loses calls: got %+v, want observed, worst and best of %v", loser, gap, want)
			}
		}
	}
}

func TestAnArmCannotWinOnQualityByLosingItsHardestQuestions(t *testing.T) {
	scored := func(gain float64) func(*chat) {
		return func(c *chat) {
			if c.Score = arms.Some(0.7 - 0.1*c.hardness); c.variant {
				c.Score.Value += gain
				if c.hardness > 1.28 {
					c.deadline = 1
				}
			}
		}
	}
	var flattered, won, found chatRate
	for seed := range chatRuns(t, 100) {
		gap := newChatApp(seed, 4, scored(0)).run(1000).report(Once).Comparisons[0].Why.Score
		flattered.count(gap.Observed > 0)
		won.count(gap.Verdict != ScoreUndecided)
		found.count(newChatApp(seed, 4, scored(0.04)).run(1000).report(Once).Comparisons[0].Why.Score.Verdict == ScoreHigher)
	}
	flattered.within(t, "an equal arm has the higher mean", 0.95, 1)
	won.within(t, "it gets a verdict", 0, 0.05)
	found.within(t, "an arm that is better by 0.4 standard deviations wins", 0.9, 1)
}
