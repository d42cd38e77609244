package report

import (
	"cmp"
	"fmt"

	"github.com/tailgate-ab/tailgate/internal/phrase"
)

func (a *analysis) outlookText(o *Outlook, arm string) (text string) {
	switch {
	case o.Obstacle == "units":
		return fmt.Sprintf("A verdict on %s needs more units, not more calls: %s has only %s.", arm, o.Arm, phrase.Counted(a.arm(o.Arm).units, "unit"))
	case o.Obstacle == "unfinished":
		return fmt.Sprintf("More calls may not decide %s: so many calls in %s do not finish that its %s has no upper limit. Compare a lower percentile, or allow calls more time.",
			arm, o.Arm, phrase.MeasureLabel(a.report.Primary))
	case o.Obstacle == "missing":
		return fmt.Sprintf("More calls will not decide %s: more of %s's calls fail or have no %s, and they may be its slowest. Fix that, or compare a lower percentile.",
			arm, o.Arm, phrase.MetricLabel(a.report.Primary.Metric))
	case o.AtLeast != nil:
		return fmt.Sprintf("There are too few %ss for an interval on %s's gap. That takes at least %s.", a.report.Noun(), arm, o.AtLeast.text(a.report.Noun()))
	case o.Likely == nil:
		text = fmt.Sprintf("No amount of traffic is likely to decide %s at a margin of %s. Widen the margin.", arm, a.report.Margin)
	case o.AtMost == nil || o.AtMost.Calls < 2*o.Likely.Calls:
		text = fmt.Sprintf("A verdict on %s needs about %s.", arm, o.Likely.text(a.report.Noun()))
	default:
		text = fmt.Sprintf("A verdict on %s needs about %s if the gap stays as it looks, and up to about %s if not.", arm, o.Likely.text(a.report.Noun()), o.AtMost.text(a.report.Noun()))
	}
	if longest := cmp.Or(o.AtMost, o.Likely); o.Horizons != nil && (longest == nil || *longest.Days > float64(o.Horizons[0].Days)) {
		text += " This traffic can show a change of " + listOf(o.Horizons, func(h Horizon) string {
			return fmt.Sprintf("%s in %d%s", phrase.Percent(h.Change), h.Days, either(h == o.Horizons[0], " more days", ""))
		}) + "."
	}
	return text
}

// text writes "4,100 more calls (3 days)".
func (w *Wait) text(noun string) string {
	return phrase.Roughly(w.Calls) + " more " + noun + either(w.Calls == 1, "", "s") + w.daysText()
}

func (w *Wait) daysText() string {
	if w.Days == nil {
		return ""
	}
	return " (" + phrase.Days(*w.Days) + ")"
}
