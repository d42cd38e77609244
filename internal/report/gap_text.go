package report

import (
	"fmt"
	"strconv"
	"time"

	"github.com/tailgate-ab/tailgate/internal/phrase"
)

// noteMethod says what was done to the gaps beyond dividing one percentile by another.
func (a *analysis) noteMethod() {
	r := a.report
	note := func(n Note) { r.Notes = append(r.Notes, n) }
	if r.Adjusted {
		note(Note{Code: "adjusted", Text: "Gaps in time compare requests of like size, which narrows their intervals. " +
			"Each arm's own percentiles are those of its calls, so a gap may differ from their ratio."})
	}
	if parts := len(a.Tally.Phases); parts > 0 {
		text := fmt.Sprintf("The split between arms changes over time, so %d periods are pooled", parts)
		if r.Phases != nil {
			text = "Phases " + listOf(r.Phases, strconv.Itoa) + " differ only in their split, and are pooled"
		}
		note(Note{Code: "pooled", Count: int64(parts), Text: text + ". Every arm's percentiles and rates have the same mix of them; counts are plain sums."})
	}
	if r.Earlier != nil {
		note(Note{Code: "earlier_phase", Warning: r.Earlier.Reason == "gap", Text: r.Earlier.text()})
	}
	for i := range r.Comparisons {
		if c := &r.Comparisons[i]; r.primaryGap(c).Spells != nil {
			spells := r.primaryGap(c).Spells
			note(Note{Code: "spells", Arm: c.Arm, Warning: spells.Decisive, Text: spells.text(c.Arm)})
		}
	}
}

func (e *Earlier) text() string {
	why := map[string]string{
		"settings": "it did not compare the same arms in the same way",
		"mismatch": "the counts are off in one of them",
		"gap":      "its gap differs by more than chance, as when a small arm's cache was cold",
	}
	part := either(e.Phase > 0, "Phase "+strconv.Itoa(e.Phase), "The period up to "+phrase.Moment(e.Until))
	return fmt.Sprintf("%s is not pooled with what followed, because %s. By itself it says: %s", part, why[e.Reason], e.Headline)
}

func (s *Spells) text(arm string) string {
	worst := fmt.Sprintf("the worst is %s's, in the %s from %s", s.Arm, phrase.Days(s.Length/float64((24*time.Hour).Milliseconds())), phrase.Moment(s.Worst))
	if s.Decisive {
		return fmt.Sprintf("A few slow spells may account for %s's gap (%s), so it says little of the days to come. That takes more days, not more calls.", arm, worst)
	}
	return fmt.Sprintf("The arms have their own slow spells (%s), so %s's interval is wider.", worst, arm)
}

// waitingText gives what a reader who is told to wait would otherwise wonder at.
func (r *Report) waitingText(c *Comparison) (spells, earlier string) {
	if c.Decision != DecisionWait {
		return "", ""
	}
	if s := r.primaryGap(c).Spells; s != nil && s.Decisive {
		spells = s.text(c.Arm)
	}
	if e := r.Earlier; e != nil && e.Decision != DecisionWait {
		earlier = e.text()
	}
	return spells, earlier
}
