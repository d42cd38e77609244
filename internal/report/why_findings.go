package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// contrast sets one arm's detail against control's. Its findings are empty
// unless the calls show a difference and it is large enough to act on.
type contrast struct {
	arm, control side
	z            float64
	trusted      bool // no calls are missing from the record, and one clock timed them
	finishAlike  bool // no arm is shown to finish fewer of its calls
	streaming    bool // users read the answer as it comes
	oneProvider  bool
}

func (c contrast) why() Why {
	causes := c.causes()
	why := Why{
		Split:     splitOf(causes),
		Stages:    c.stageGaps(),
		Score:     c.scoreGap(),
		CostRatio: finite(c.arm.cost().value() / c.control.cost().value()),
		Findings:  []Finding{},
	}
	if !c.trusted {
		return why
	}
	why.Findings = slices.DeleteFunc([]Finding{
		{TopicSplit, c.splitFinding(causes)},
		{TopicReasoning, c.reasoningFinding()},
		{TopicPrompt, c.promptFinding()},
		{TopicCache, c.cacheFinding()},
		{TopicCutOff, c.cutOffFinding()},
		{TopicReading, c.readingFinding(causes)},
		{TopicQueue, c.queueFinding()},
		{TopicStages, c.stagesFinding()},
		{TopicCost, c.costFinding()},
		{TopicScore, c.scoreFinding(why.Score)},
	}, func(f Finding) bool { return f.Text == "" })
	return why
}

// gap is the arm's quantity less control's.
func (c contrast) gap(q tally.Quantity) figure { return c.arm.mean(q).minus(c.control.mean(q)) }

// estimate gives limits to a figure of both arms' calls that have the quantity.
func (c contrast) estimate(f figure, from tally.Quantity) estimate {
	return f.estimate(c.z, c.arm.Of(from), c.control.Of(from))
}

func (c contrast) differs(q tally.Quantity, least float64) bool {
	return c.estimate(c.gap(q), q).shown(least)
}

// common reports whether the arm's share is shown to be above a twentieth, and control has one to set beside it.
func (c contrast) common(q tally.Quantity) bool {
	share := c.arm.mean(q).estimate(c.z, c.arm.Of(q))
	return share.value-share.reach > 0.05 && c.gap(q).known() != nil
}

// against writes "120 tokens against 210".
func (c contrast) against(q tally.Quantity, format func(float64) string, unit string) string {
	return format(c.arm.mean(q).value()) + unit + " against " + format(c.control.mean(q).value())
}

// inEach writes "12% in concise and 80% in control".
func (c contrast) inEach(q tally.Quantity, format func(float64) string) string {
	return fmt.Sprintf("%s in %s and %s in %s", format(c.arm.mean(q).value()), c.arm.name, format(c.control.mean(q).value()), c.control.name)
}

func (c contrast) reasoningFinding() string {
	if !c.differs(tally.Reasoning, 0.05) {
		return ""
	}
	return "Reasoning's share of the output tokens is " + c.inEach(tally.Reasoning, phrase.Share) + "."
}

func (c contrast) promptFinding() string {
	arm, control := &c.arm.Prompt, &c.control.Prompt
	slope := figure(func(without int) float64 { return (arm.Slope(without) + control.Slope(without)) / 2 }).estimate(c.z, arm.X, control.X)
	rises := slope.value > slope.reach
	rate := fmt.Sprintf("TTFT rises by about %s for each 1,000 input tokens", phrase.Millis(slope.value*1000))
	if c.differs(tally.InputLength, 0.05*c.control.mean(tally.InputLength).value()) {
		extra := c.gap(tally.InputLength).value()
		lengths := fmt.Sprintf("%s in %s (%s)", either(extra > 0, "longer", "shorter"), c.arm.name, c.against(tally.InputLength, phrase.Tokens, " tokens"))
		if !c.finishAlike {
			return "The prompts of finished calls are " + lengths + ". Unless the arm changes the prompt, that shows which calls go unfinished."
		}
		text := "Prompts are " + lengths + "."
		if rises {
			text += fmt.Sprintf(" %s, so that %s about %s.", rate, either(extra > 0, "adds", "saves"), phrase.Millis(math.Abs(extra)*slope.value))
		}
		return text
	}
	if rises && slope.value*meanOf(arm.X).value() >= 0.25*meanOf(arm.Y).value() {
		return rate + ", so a shorter prompt or a cached prefix could cut the wait in either arm."
	}
	return ""
}

func (c contrast) cacheFinding() string {
	if !c.differs(tally.Cached, 0.05) {
		return ""
	}
	return fmt.Sprintf("The cached share of input tokens is %s. A prefix cache favours the arm with more traffic and the prompt whose start never changes.",
		c.inEach(tally.Cached, phrase.Share))
}

func (c contrast) cutOffFinding() string {
	differs := c.differs(tally.CutOff, 0.01)
	if !differs && !c.common(tally.CutOff) {
		return ""
	}
	text := "The share of answers cut off by the token cap is " + c.inEach(tally.CutOff, phrase.Share) + "."
	if differs && c.gap(tally.CutOff).value() > 0 {
		text += fmt.Sprintf(" So %s saves some time by leaving answers incomplete.", c.arm.name)
	}
	return text
}

func (c contrast) readingFinding(causes []cause) string {
	const rare = 0.01
	speedDiffers := slices.ContainsFunc(causes, func(part cause) bool { return part.name == CauseSpeed && part.shown(c.noticeableTime()) })
	switch {
	case !c.streaming:
	case c.differs(tally.SlowToRead, rare) || c.common(tally.SlowToRead):
		return fmt.Sprintf("The share of answers that stream more slowly than people read (%d tokens a second) is %s.",
			tally.ReadingSpeed, c.inEach(tally.SlowToRead, phrase.Share))
	case speedDiffers && c.arm.mean(tally.SlowToRead).value() < rare && c.control.mean(tally.SlowToRead).value() < rare:
		return "Both arms write faster than people read, so someone who reads along will not feel the difference in speed."
	}
	return ""
}

func (c contrast) queueFinding() string {
	for _, s := range []side{c.arm, c.control} {
		slope := figure(s.Queue.Slope).estimate(c.z, s.Queue.X)
		inFlight := meanOf(s.Queue.X).value()
		usualSwing := math.Sqrt(meanOf(s.Queue.XX).value() - inFlight*inFlight)
		if slope.value <= 0 || !slope.shown(0.05*meanOf(s.Queue.Y).value()/usualSwing) {
			continue
		}
		text := fmt.Sprintf("In %s, TTFT rises by about %s for each other call in flight, which suggests queueing.", s.name, phrase.Millis(slope.value))
		if c.oneProvider {
			text += " Arms on one self-hosted server slow each other, so the gap may differ once one arm has all the traffic."
		}
		return text
	}
	return ""
}

func (c contrast) stageGap(arm, control *tally.Series) estimate {
	return meanOf(*arm).minus(meanOf(*control)).estimate(c.z, *arm, *control)
}

func (c contrast) stageGaps() []StageGap {
	var gaps []StageGap
	for name, arm := range c.arm.Stages.All() {
		if control := c.control.Stages.Get(name); control != nil {
			gaps = append(gaps, StageGap{Name: name, Difference: c.stageGap(arm, control).interval()})
		}
	}
	return gaps
}

func (c contrast) stagesFinding() string {
	var differences []string
	for name, arm := range c.arm.Stages.All() {
		control := c.control.Stages.Get(name)
		if control == nil {
			differences = append(differences, c.loneStage(name, arm, c.arm, c.control)...)
		} else if gap := c.stageGap(arm, control); gap.shown(max(0.05*control.All().Value(), 1)) {
			differences = append(differences, fmt.Sprintf("%s takes %s in %s", name, moreOrLess(gap.value), c.arm.name))
		}
	}
	for name, control := range c.control.Stages.All() {
		if c.arm.Stages.Get(name) == nil {
			differences = append(differences, c.loneStage(name, control, c.control, c.arm)...)
		}
	}
	if len(differences) == 0 {
		return ""
	}
	return "Among the app's stages, " + phrase.List(differences) + "."
}

// loneStage words a stage that only one arm has, once the other has had the calls to show it.
func (contrast) loneStage(name string, stage *tally.Series, has, lacks side) []string {
	expected := stage.All().Base / has.calls(tally.Finished) * lacks.calls(tally.Finished)
	if !(expected >= 10) || lacks.Stages.Overflowed {
		return nil
	}
	return []string{fmt.Sprintf("only %s reports %s (%s)", has.name, name, phrase.Millis(stage.All().Value()))}
}

func (c contrast) costFinding() string {
	arm, control := c.arm.cost(), c.control.cost()
	gap := c.estimate(arm.minus(control), tally.OutputLength)
	if !gap.shown(noticeable * control.value()) {
		return ""
	}
	text := fmt.Sprintf("A thousand finished calls cost %s in %s and %s in %s", phrase.Money(1000*arm.value()), c.arm.name, phrase.Money(1000*control.value()), c.control.name)
	if control.value() > 0 {
		text += " (" + phrase.Change(arm.value()/control.value()) + ")"
	}
	if c.differs(tally.Finished, 0.01) {
		return text + ". That leaves out unfinished calls, which may be billed too."
	}
	return text + "."
}
