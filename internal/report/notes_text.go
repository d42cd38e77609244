package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

func (a *analysis) noteText(n *Note) string {
	calls, primary := phrase.Counted(n.Count, "call"), phrase.MeasureLabel(a.report.Primary)
	switch n.Code {
	case "primary_fallback":
		if n.Metric == "" {
			return phrase.Capital(phrase.MeasureLabel(a.Experiment.PrimaryMeasure())) + " needs the same units in both arms, so the verdict rests on the median."
		}
		return fmt.Sprintf("%s records %s, so the verdict rests on %s.", either(a.coverage(n.Metric) > 0, "Not every arm", "No arm"), n.Metric, primary)
	case "dropped_records":
		return "A server could not keep " + phrase.Counted(n.Count, "record") + ", which this report lacks: its journal or disk was full or damaged, or the database refused them. Its log says which. After damage or a crash, that number is an estimate."
	case "unknown_arm":
		return fmt.Sprintf("%s is not one of this phase's arms, so the report leaves out its %s.", n.Arm, calls)
	case "crossovers":
		return phrase.Counted(n.Count, "unit") + " had calls in more than one arm, which blurs the gap between arms. Check that the app sends a steady unit and keeps each in its arm."
	case "unread_unit", "unread_tags", "unread_elapsed", "unread_arm", "no_arm":
		return calls + labelTexts[n.Code]
	case "conversation_without_unit":
		return calls + " continued a conversation and named no unit. A conversation can then switch arms between turns, " +
			"and the intervals are too narrow. Send the user or the conversation in the Tailgate-Unit header."
	case "unchangeable":
		return "The report leaves out " + calls + ", whichever arm they fell in, because the request could not take the change that some arm makes: " +
			"a Gemini request with cachedContent, for one, cannot be given a system prompt. Such calls go out unchanged."
	case "mixed_turns":
		return "The report leaves out " + phrase.Counted(n.Count, "turn") + " with calls in more than one arm. Send the same unit with every call of a turn."
	case "turn_limit":
		return fmt.Sprintf("%s reached the limit of %s or an hour, and later calls count as another turn. Check that each turn has an id of its own, and that no agent loops.",
			phrase.Counted(n.Count, "turn"), phrase.Counted(arms.MaxTurnCalls, "call"))
	case "unjoined_calls":
		return "An earlier release recorded this phase's first calls, so each of those counts as a turn, and later ones are joined into turns. " +
			"To start afresh, report with --since " + a.Tally.JoinedSince.UTC().Format(time.RFC3339) + ", or change the seed, which starts a new phase."
	case "errors":
		return a.arm(n.Arm).errorsText()
	case "passage_not_found":
		return fmt.Sprintf("system_replace did not find its passage in %s of %s's %s, which went out without that change. Check it against the prompt that the app sends.",
			phrase.Count(n.Count), n.Arm, phrase.Counted(a.arm(n.Arm).calls.Calls, "call"))
	case "prompt_overwritten":
		return n.Arm + "'s system replaced a prompt that differs from call to call, so it may be dropping retrieved context " +
			"and be quicker for that reason. Use system_replace to swap only the instructions."
	case "mixed_models":
		return "Calls that asked for different models are pooled: " + phrase.List(n.Names) + ". To compare one kind of call, set match or filter the calls."
	case "mixed_sources":
		return "Calls timed by different sources are pooled: " + phrase.List(n.Names) + ". Their clocks stop at different events, " +
			either(n.Warning, "and the mix differs between arms, so verdicts on time are withheld. Filter by source.", "but the mix is about the same in each arm.")
	case "ceiling":
		return fmt.Sprintf("%s's %s stops at a ceiling of about %s, yet no timeout was recorded. If slower calls were dropped, its percentiles are too low, "+
			"so %s. Record calls at their start, or log timeouts.", n.Arm, phrase.MetricLabel(n.Metric), phrase.Millis(n.Ceiling),
			either(n.Arm == a.report.Control, "no arm is called the same, or slower for that alone", "it is called neither faster nor the same"))
	case "early_abandonment":
		return fmt.Sprintf("More of %s's calls were abandoned before its %s than lie beyond it. They are taken to be like the calls that went on; "+
			"if users give up early on just the hardest questions, the true figure is higher.", n.Arm, primary)
	case "no_overlap":
		return listOf([]*armData{a.arm(n.Arm), a.control()}, func(s *armData) string {
			first, _ := s.Span()
			return s.name + " (from " + phrase.Moment(first) + ")"
		}) + " barely overlap in time. A provider's speed changes by the hour, and that is mixed into the gap."
	case "partial_metric":
		return fmt.Sprintf("Only %s of finished calls have %s, and the verdict rests on those.", phrase.Share(n.Share), n.Metric)
	case "retries":
		return "Percentiles and endings include " + calls + " by clients trying again. The checks for a mismatch count first attempts only."
	case "finished_only":
		return "Figures for " + listOf(n.Names, func(name string) string { return phrase.MetricLabel(arms.Metric(name)) }) + " come from finished calls only."
	case "calls_per_unit":
		return "Calls per unit differ: " + a.latestPhase().listArms(func(s *armData) string { return phrase.Number(s.First.Started.Sum() / float64(max(s.units, 1))) }) +
			either(n.Warning, ". The units are in balance, so unless control's calls went unrecorded, ", ". Every call was noted at its start, so none is missing: ") +
			"the arms change how many calls a unit makes, and a faster call may not mean a shorter wait in all."
	case "uneven_counts":
		return "The counts are far from even: " + a.listArms(func(s *armData) string { return phrase.Counted(s.Calls, "call") }) +
			". If the split was meant to be even, calls are missing. Give the planned weights (--weights) to have that checked."
	case "unseen_loss":
		return "Calls were not all noted at their start, so one that was never logged leaves no trace. " +
			either(n.Share == 1, "There are too few for the counts to show a loss of any size.", "The counts could miss the loss of about "+phrase.Percent(n.Share)+" of one arm's calls.") +
			" The proxy and the starts endpoint avoid this."
	}
	return a.shadowText(n)
}

func (a *analysis) listArms(text func(*armData) string) string {
	inUse := slices.DeleteFunc(slices.Clone(a.arms), func(s *armData) bool { return s.Calls == 0 && s.share == 0 })
	return listOf(inUse, func(s *armData) string { return text(s) + " in " + s.name })
}
