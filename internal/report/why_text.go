package report

import (
	"fmt"
	"math"

	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

func (c contrast) findingText(f *Finding, each contrast, score *ScoreGap) string {
	shares := c.inEach(f, phrase.Share)
	switch f.Topic {
	case TopicSplit:
		return c.splitText()
	case TopicReasoning:
		return "Reasoning's share of the output tokens is " + shares + "."
	case TopicPrompt:
		return each.promptText(f)
	case TopicCache:
		return "The cached share of input tokens is " + shares + ". A prefix cache favours the arm with more traffic and the prompt whose start never changes."
	case TopicCutOff:
		return "The share of answers cut off by the token cap is " + shares + "." +
			either(f.Differs && *f.InArm > *f.InControl, " So "+c.arm.name+" saves some time by leaving answers incomplete.", "")
	case TopicReading:
		return either(f.Differs || *f.InArm >= rareShare,
			fmt.Sprintf("The share of answers that stream more slowly than people read (%d tokens a second) is %s.", tally.ReadingSpeed, shares),
			"Both arms write faster than people read, so someone who reads along will not feel the difference in token speed.")
	case TopicQueue:
		return fmt.Sprintf("In %s, TTFT rises by about %s for each other call in flight, which suggests queueing.", f.Names[0], phrase.Millis(*f.Slope)) +
			either(c.arm.provider == c.control.provider, " Arms on one self-hosted server slow each other, so the gap may differ once one arm has all the traffic.", "")
	case TopicStages:
		return "Among the app's stages, " + listOf(f.Names, c.stageText) + "."
	case TopicCost:
		return "A thousand finished " + c.noun + "s cost " + c.inEach(f, func(one float64) string { return phrase.Money(1000 * one) }) +
			either(*f.InControl > 0, " ("+phrase.Change(*f.InArm / *f.InControl)+").", ".") +
			either(c.differs(tally.Finished, rareShare), " That leaves out unfinished "+c.noun+"s, which may be billed too.", "")
	}
	return c.scoreText(f, score)
}

// inEach writes "12% in concise and 80% in control".
func (c contrast) inEach(f *Finding, format func(float64) string) string {
	return fmt.Sprintf("%s in %s and %s in %s", phrase.Optional(f.InArm, format), c.arm.name, phrase.Optional(f.InControl, format), c.control.name)
}

// against writes "120 tokens against 210".
func (c contrast) against(q tally.Quantity, format func(float64) string, unit string) string {
	return format(c.arm.mean(q).Value()) + unit + " against " + format(c.control.mean(q).Value())
}

func (c contrast) promptText(f *Finding) string {
	rate := "TTFT rises by about " + phrase.Optional(f.Slope, phrase.Millis) + " for each 1,000 input tokens"
	if !f.Differs {
		return rate + ", so a shorter prompt or a cached prefix could cut the wait in either arm."
	}
	lengths := fmt.Sprintf("%s in %s (%s)", either(*f.InArm > *f.InControl, "longer", "shorter"), c.arm.name, c.against(tally.InputLength, phrase.Tokens, " tokens"))
	switch {
	case !c.finishAlike:
		return "The prompts of finished calls are " + lengths + ". Unless the arm changes the prompt, that shows which calls go unfinished."
	case f.Effect == nil:
		return "Prompts are " + lengths + "."
	}
	return fmt.Sprintf("Prompts are %s. %s, so that %s about %s.", lengths, rate, either(*f.Effect > 0, "adds", "saves"), phrase.Millis(math.Abs(*f.Effect)))
}

func (c contrast) stageText(name string) string {
	switch arm, control := c.arm.Detail.Stages.Get(name), c.control.Detail.Stages.Get(name); {
	case arm == nil:
		return fmt.Sprintf("only %s reports %s (%s)", c.control.name, name, phrase.Millis(control.All().Value()))
	case control == nil:
		return fmt.Sprintf("only %s reports %s (%s)", c.arm.name, name, phrase.Millis(arm.All().Value()))
	default:
		return fmt.Sprintf("%s takes %s in %s", name, moreOrLess(c.stageGap(arm, control).Value), c.arm.name)
	}
}

func (c contrast) scoreText(f *Finding, gap *ScoreGap) string {
	text, allowing := "The mean score is "+c.inEach(f, phrase.Number), "chance"
	if arm, control := c.arm.scored().Share.Value(), c.control.scored().Share.Value(); math.Abs(arm-control) >= rareShare {
		text += fmt.Sprintf(", but %s of %s's %ss have a score, against %s", phrase.Share(arm), c.arm.name, c.noun, phrase.Share(control))
		allowing = "the missing ones and for chance"
	}
	if gap.Low == nil || gap.High == nil {
		return text + ". Too few units have a score to tell the arms apart."
	}
	return fmt.Sprintf("%s. Allowing for %s, the difference is %s: %s.", text, allowing, phrase.Range(gap.Low, gap.High, phrase.Signed(phrase.Number)),
		either(f.Differs, c.arm.name+" scores "+string(gap.Verdict), "neither is shown to score higher"))
}

func (c contrast) splitText() string {
	var reasons []string
	var unfinished float64
	for _, part := range c.shownCauses() {
		if part.name == CauseUnfinished {
			unfinished = part.Value
		} else {
			reasons = append(reasons, c.causeText(part))
		}
	}
	finished, because := c.estimate(c.gap(tally.TotalTime), tally.TotalTime), either(reasons == nil, ".", ": "+phrase.List(reasons)+".")
	switch {
	case unfinished != 0:
		return fmt.Sprintf("Counting unfinished %[1]ss for as long as they ran, a %[1]s takes on average %s in %s than in %s. "+
			"Finished %[1]ss alone, which leave out the slowest, take %[5]s%s", c.noun, moreOrLess(finished.Value+unfinished), c.arm.name, c.control.name, moreOrLess(finished.Value), because)
	case finished.Shown(0):
		return fmt.Sprintf("On average, a finished %s takes %s in %s than in %s%s", c.noun, moreOrLess(finished.Value), c.arm.name, c.control.name, because)
	}
	return fmt.Sprintf("Among the finished %ss of %s, %s.", c.noun, c.arm.name, phrase.List(reasons))
}

func (c contrast) causeText(part cause) string {
	effect := either(part.Value > 0, " adds ", " saves ") + phrase.Millis(math.Abs(part.Value))
	switch part.name {
	case CauseLength:
		lengths := c.against(tally.OutputLength, phrase.Tokens, " tokens")
		if c.streamed() { // hidden reasoning is then part of the wait
			lengths = c.against(tally.Written, func(afterFirst float64) string { return phrase.Tokens(afterFirst + 1) }, " tokens")
		}
		return either(part.Value > 0, "longer", "shorter") + " output (" + lengths + ")" + effect
	case CauseSpeed:
		return either(part.Value > 0, "slower", "faster") + " writing (" + c.against(tally.Pace, phrase.Millis, " a token") + ")" + effect
	case CauseWaiting:
		return either(part.Value > 0, "a later", "an earlier") + " first token" + effect
	case CauseWriting:
		return "the time after the first token" + effect
	}
	return c.turnCauseText(part, effect)
}

func moreOrLess(ms float64) string {
	return phrase.Millis(math.Abs(ms)) + either(ms > 0, " more", " less")
}

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func listOf[T any](items []T, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return phrase.List(texts)
}
