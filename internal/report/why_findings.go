package report

import (
	"math"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
	"github.com/tailgate-ab/tailgate/stats"
)

// contrast sets one arm's detail against control's. It has a finding only where
// the calls show a difference that is large enough to act on.
type contrast struct {
	arm, control *armData
	z            float64
	finishAlike  bool // no arm is shown to finish fewer of its calls
	causes       []cause
	noun         string // what the means are over
}

func (a *analysis) contrast(s *armData) contrast {
	z := a.report.critical(a.alphaEach(a.alpha), min(s.Calls, a.control().Calls))
	return contrast{arm: s, control: a.control(), z: z, finishAlike: a.report.SRM.Diagnosis == Healthy, noun: a.report.Noun()}
}

func (a *analysis) why(comparison *Comparison, s *armData) Why {
	c := a.contrast(s)
	c.causes = c.divideGap()
	trusted := a.report.Fault == "" && comparison.Withheld == ""
	why := Why{Split: splitOf(c.causes), Score: c.scoreGap(trusted), CostRatio: known(s.cost().Over(c.control.cost())), Findings: []Finding{}}
	for name, arm := range s.Detail.Stages.All() {
		if control := c.control.Detail.Stages.Get(name); control != nil {
			why.Stages = append(why.Stages, StageGap{Name: name, Difference: intervalOf(c.stageGap(arm, control))})
		}
	}
	if !trusted {
		return why
	}
	each := c.perCall()
	for _, f := range []*Finding{
		c.splitFinding(),
		c.difference(TopicReasoning, tally.Reasoning, 0.05),
		each.promptFinding(),
		c.difference(TopicCache, tally.Cached, 0.05),
		c.differentOrCommon(TopicCutOff, tally.CutOff),
		each.readingFinding(a.Experiment.Interface),
		each.queueFinding(),
		c.stagesFinding(),
		c.costFinding(),
		c.scoreFinding(why.Score),
	} {
		if f != nil {
			f.Text = c.findingText(f, each, why.Score)
			why.Findings = append(why.Findings, *f)
		}
	}
	return why
}

// gap is the arm's quantity less control's.
func (c contrast) gap(q tally.Quantity) stats.Figure { return c.arm.mean(q).Minus(c.control.mean(q)) }

// groups counts those that hold the quantity, in the arm that has fewer.
func (c contrast) groups(q tally.Quantity) int {
	return min(c.arm.Detail.Of(q).Groups(), c.control.Detail.Of(q).Groups())
}

// estimate gives limits to a figure of both arms' calls that have the quantity.
func (c contrast) estimate(f stats.Figure, from tally.Quantity) stats.PlusMinus {
	return f.Limits(c.z, c.groups(from))
}

func (c contrast) means(topic Topic, q tally.Quantity) *Finding {
	return &Finding{Topic: topic, InArm: known(c.arm.mean(q)), InControl: known(c.control.mean(q))}
}

func (c contrast) differs(q tally.Quantity, least float64) bool {
	return c.estimate(c.gap(q), q).Shown(least)
}

func (c contrast) difference(topic Topic, q tally.Quantity, least float64) *Finding {
	if !c.differs(q, least) {
		return nil
	}
	f := c.means(topic, q)
	f.Differs = true
	return f
}

const rareShare, commonShare = 0.01, 0.05

// differentOrCommon is for the share of something unwanted, which matters even if both arms have it.
func (c contrast) differentOrCommon(topic Topic, q tally.Quantity) *Finding {
	f := c.difference(topic, q, rareShare)
	if f == nil && c.arm.mean(q).Limits(c.z, c.arm.Detail.Of(q).Groups()).Low() > commonShare && known(c.gap(q)) != nil {
		return c.means(topic, q)
	}
	return f
}

func (c contrast) promptFinding() *Finding {
	arm, control := &c.arm.Detail.Prompt, &c.control.Detail.Prompt
	slope := meanSlope(arm, control).Limits(c.z, min(arm.X.Groups(), control.X.Groups()))
	f := c.difference(TopicPrompt, tally.InputLength, 0.05*c.control.mean(tally.InputLength).Value())
	switch rises := slope.Low() > 0; {
	case f != nil && rises && c.finishAlike:
		f.Slope, f.Effect = new(1000*slope.Value), new((*f.InArm-*f.InControl)*slope.Value)
	case f == nil && rises && slope.Value*meanOf(arm.X).Value() >= 0.25*meanOf(arm.Y).Value():
		f = &Finding{Topic: TopicPrompt, Slope: new(1000 * slope.Value)}
	}
	return f
}

func meanSlope(x, y *tally.Trend) stats.Figure {
	return func(without int) float64 { return (x.Slope(without) + y.Slope(without)) / 2 }
}

func (c contrast) readingFinding(shown arms.Interface) *Finding {
	if shown == arms.Blocking {
		return nil
	}
	f := c.differentOrCommon(TopicReading, tally.SlowToRead)
	speedDiffers := slices.ContainsFunc(c.shownCauses(), func(part cause) bool { return part.name == CauseSpeed })
	if f == nil && speedDiffers && max(c.arm.mean(tally.SlowToRead).Value(), c.control.mean(tally.SlowToRead).Value()) < rareShare {
		return c.means(TopicReading, tally.SlowToRead)
	}
	return f
}

func (c contrast) queueFinding() *Finding {
	for _, s := range []*armData{c.arm, c.control} {
		queue := &s.Detail.Queue
		slope, inFlight := stats.Figure(queue.Slope).Limits(c.z, queue.X.Groups()), meanOf(queue.X).Value()
		usualSwing := math.Sqrt(meanOf(queue.XX).Value() - inFlight*inFlight)
		if slope.Value > 0 && slope.Shown(0.05*meanOf(queue.Y).Value()/usualSwing) {
			return &Finding{Topic: TopicQueue, Slope: &slope.Value, Names: []string{s.name}}
		}
	}
	return nil
}

func (c contrast) stageGap(arm, control *tally.Series) stats.PlusMinus {
	return meanOf(*arm).Minus(meanOf(*control)).Limits(c.z, min(arm.Groups(), control.Groups()))
}

// stagesFinding names the stages whose time differs, and those that only one
// arm has, once the other has had the calls to show them.
func (c contrast) stagesFinding() *Finding {
	var names []string
	for _, pair := range [][2]*armData{{c.arm, c.control}, {c.control, c.arm}} {
		own, other := pair[0], pair[1]
		for name, stage := range own.Detail.Stages.All() {
			theirs := other.Detail.Stages.Get(name)
			expected := stage.All().Base / own.callsWith(tally.Finished) * other.callsWith(tally.Finished)
			if theirs == nil && expected >= 10 && !other.Detail.Stages.Overflowed ||
				theirs != nil && own == c.arm && c.stageGap(stage, theirs).Shown(max(0.05*theirs.All().Value(), 1)) {
				names = append(names, name)
			}
		}
	}
	if names == nil {
		return nil
	}
	return &Finding{Topic: TopicStages, Differs: true, Names: names}
}

func (c contrast) costFinding() *Finding {
	arm, control := c.arm.cost(), c.control.cost()
	if !c.estimate(arm.Minus(control), tally.OutputLength).Shown(noticeable * control.Value()) {
		return nil
	}
	return &Finding{Topic: TopicCost, Differs: true, InArm: known(arm), InControl: known(control)}
}

// scoreResolution keeps rounding from telling equal scores apart.
const scoreResolution = 1e-7

func (c contrast) scoreGap(trusted bool) *ScoreGap {
	observed := known(c.gap(tally.Score))
	if observed == nil {
		return nil
	}
	worst, best := stats.LeeBounds(c.control.scored(), c.arm.scored(), c.z, c.groups(tally.Score))
	gap := &ScoreGap{Observed: *observed, Worst: worst.Value, Best: best.Value, Low: finite(worst.Low()), High: finite(best.High()), Verdict: ScoreUndecided}
	switch {
	case !trusted: // calls that nobody recorded are outside the bounds
	case worst.Low() > scoreResolution:
		gap.Verdict = ScoreHigher
	case best.High() < -scoreResolution:
		gap.Verdict = ScoreLower
	}
	return gap
}

func (c contrast) scoreFinding(gap *ScoreGap) *Finding {
	if gap == nil {
		return nil
	}
	f := c.means(TopicScore, tally.Score)
	f.Differs = gap.Verdict != ScoreUndecided
	return f
}
