package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/tally"
	"github.com/tailgate-ab/tailgate/stats"
)

const (
	// fourInFive is the normal quantile that gives a test 80% power.
	fourInFive = 0.8416
	// leastReach is what the histogram's bins add to a limit, however many calls there are.
	leastReach = tally.BinWidth
	// mostGrowth is the furthest that a forecast looks, as a multiple of the calls so far.
	mostGrowth = 1e6
)

var horizonDays = []int{7, 14, 28}

// forecast projects a comparison to a multiple of its calls, called growth. It
// takes new units to keep coming at the rate they have so far.
type forecast struct {
	report *Report
	arm    *ArmSummary
	calls  float64
	perDay *float64
	z      func(growth float64) float64
	centre float64 // the log of the ratio
	reach  float64 // how far its limits now lie from it
}

// outlookOf returns nil unless the comparison is undecided and more traffic can be expected to change that.
func outlookOf(r *Report, in Input, comparison *Comparison, arm *ArmSummary) *Outlook {
	smaller := min(arm.Calls, r.Arms[0].Calls)
	if comparison.Verdict != Undecided || comparison.Withheld != "" || in.Look == Replay || r.Paired || smaller == 0 {
		return nil
	}
	f := forecast{report: r, arm: arm, z: func(growth float64) float64 {
		return in.critical(in.alphaEach(reportAlpha), int64(growth*float64(smaller)))
	}}
	for i := range r.Arms {
		f.calls += float64(r.Arms[i].Calls)
	}
	// Arms that ran one after the other give no rate of traffic.
	apart := slices.ContainsFunc(r.Notes, func(note Note) bool { return note.Code == "no_overlap" })
	if span := r.LastCall.Sub(r.FirstCall); span.Seconds() >= 1 && !apart {
		f.perDay = new(f.calls / span.Hours() * 24)
	}
	gap, ok := comparison.Metrics[r.Primary.Metric][r.Primary.Statistic]
	if !ok {
		return nil
	}
	if gap.Ratio == nil || gap.Low == nil || gap.High == nil || *gap.Low <= 0 {
		return f.withoutInterval()
	}
	f.centre, f.reach = math.Log(*gap.Ratio), math.Log(*gap.High / *gap.Low)/2
	return f.fromInterval()
}

// standardError is that of the log ratio, as its limits imply it.
func (f forecast) standardError(growth float64) float64 {
	return max(f.reach-leastReach, 0) / f.z(1) / math.Sqrt(growth)
}

// until returns the wait for the limits to come within reach of the estimate, or nil if they never do.
func (f forecast) until(reach float64) *Wait {
	const step = 1.02
	steps := int(math.Log(mostGrowth) / math.Log(step))
	growth := func(i int) float64 { return math.Pow(step, float64(i+1)) }
	i := sort.Search(steps, func(i int) bool { return f.z(growth(i))*f.standardError(growth(i))+leastReach < reach })
	if i == steps {
		return nil
	}
	return f.wait(growth(i))
}

func (f forecast) wait(growth float64) *Wait {
	wait := &Wait{Calls: int64(math.Ceil(f.calls * (growth - 1)))}
	if f.perDay != nil {
		wait.Days = new(float64(wait.Calls) / *f.perDay)
	}
	return wait
}

func (f forecast) fromInterval() *Outlook {
	// A verdict comes when the limits exclude no change, or lie within the
	// margin. Once they reach half the margin, one of the two must hold.
	margin, gap := math.Log1p(float64(f.report.Margin)), math.Abs(f.centre)
	o := &Outlook{Likely: f.until(max(gap, margin-gap)), AtMost: f.until(margin / 2), CallsPerDay: f.perDay}
	switch {
	case o.Likely == nil:
		o.Text = fmt.Sprintf("No amount of traffic is likely to decide %s at a margin of %s. Widen the margin.", f.arm.Name, f.report.Margin)
	case o.AtMost == nil || o.AtMost.Calls < 2*o.Likely.Calls:
		o.Text = fmt.Sprintf("A verdict on %s needs about %s.", f.arm.Name, o.Likely.text())
	default:
		o.Text = fmt.Sprintf("A verdict on %s needs about %s if the gap stays as it looks, and up to about %s if not.", f.arm.Name, o.Likely.text(), o.AtMost.text())
	}
	if f.perDay == nil {
		return o
	}
	var changes []string
	for _, days := range horizonDays {
		growth := 1 + float64(days)**f.perDay/f.calls
		change := math.Expm1((f.z(growth)+fourInFive)*f.standardError(growth) + leastReach)
		o.Horizons = append(o.Horizons, Horizon{Days: days, Change: change})
		changes = append(changes, fmt.Sprintf("%s in %d", phrase.Percent(change), days))
	}
	if longest := cmp.Or(o.AtMost, o.Likely); longest == nil || *longest.Days > float64(horizonDays[0]) {
		changes[0] += " more days"
		o.Text += " This traffic can show a change of " + phrase.List(changes) + "."
	}
	return o
}

// withoutInterval says what stands between the arms and an interval.
func (f forecast) withoutInterval() *Outlook {
	r, o := f.report, &Outlook{CallsPerDay: f.perDay}
	measure := phrase.MeasureLabel(r.Primary)
	growth := 1.0
	for _, arm := range []*ArmSummary{f.arm, &r.Arms[0]} {
		p, ok := arm.Metrics[r.Primary.Metric][r.Primary.Statistic]
		switch {
		case !ok:
			return nil
		case arm.Units < stats.FewestGroups && arm.Calls > 4*stats.FewestGroups:
			o.Text = fmt.Sprintf("A verdict on %s needs more units, not more calls: %s has only %s.", f.arm.Name, arm.Name, phrase.Counted(arm.Units, "unit"))
			return o
		case p.CallsNeeded > arm.Calls:
			growth = max(growth, float64(p.CallsNeeded)/float64(arm.Calls))
		case p.High == nil && float64(arm.Endings.Timeout+arm.Endings.Abandoned) > float64(arm.Calls)*(1-r.Primary.Statistic.Level())/2:
			o.Text = fmt.Sprintf("More calls may not decide %s: so many calls in %s do not finish that its %s has no upper limit. Compare a lower percentile, or allow calls more time.",
				f.arm.Name, arm.Name, measure)
			return o
		}
	}
	if growth == 1 {
		return nil
	}
	o.AtLeast = f.wait(growth)
	o.Text = fmt.Sprintf("There are too few calls for an interval on %s's gap. That takes at least %s.", f.arm.Name, o.AtLeast.text())
	return o
}

// text writes "4,100 more calls (3 days)".
func (w *Wait) text() string {
	text := phrase.Roughly(w.Calls) + either(w.Calls == 1, " more call", " more calls")
	if w.Days != nil {
		text += " (" + phrase.Days(*w.Days) + ")"
	}
	return text
}
