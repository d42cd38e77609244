package report

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
	"github.com/tailgate-ab/tailgate/stats"
)

// poolAlpha is the chance that a phase with the same gap is kept out of the pool.
const poolAlpha = 0.01

// Period is the calls of an earlier phase, or of an earlier period of a file whose split changes.
type Period struct {
	Experiment *arms.Experiment // as it was then
	Tally      *tally.Tally
	Segments   map[string]*tally.Tally
}

// Earlier quotes the latest phase, or period, that is not pooled.
type Earlier struct {
	Phase int       `json:"phase,omitempty"`
	Until time.Time `json:"until,omitzero"` // its last call
	// Reason is "settings" if more than the split changed, "mismatch" if counts are off in
	// it or in the latest, and "gap" if their gaps differ by more than chance.
	Reason   string   `json:"reason"`
	Decision Decision `json:"decision"`
	Headline string   `json:"headline"`
}

// Covered lists the phases whose calls the report holds.
func (r *Report) Covered() []int {
	if len(r.Phases) > 0 {
		return r.Phases
	}
	return []int{r.Phase}
}

// ArmsIn names the arms whose calls in one of those phases it holds. An arm
// that the current experiment has switched off is not pooled.
func (r *Report) ArmsIn(phase int, current *arms.Experiment) (names []string) {
	if phase != r.Phase {
		return weightedArms(current)
	}
	for _, arm := range r.Arms {
		names = append(names, arm.Name)
	}
	return names
}

// pool returns the input with as many of the earlier parts pooled as may be, and quotes the next.
func (in Input) pool() (_ Input, phases []int, quoted *Earlier) {
	latest := Period{in.Experiment, cmp.Or(in.Tally, tally.New()), in.Segments}
	parts, names := []Period{latest}, weightedArms(in.Experiment)
	var looks []*Report
	for _, part := range slices.Backward(in.Earlier) {
		if len(part.Tally.Arms) == 0 && in.Experiment.PoolsWith(part.Experiment) {
			continue
		}
		reason := "settings"
		if in.poolsWith(part, names) {
			if looks == nil {
				looks = []*Report{in.screen(latest)}
			}
			look := in.screen(part)
			reason, looks = conflict(look, looks, names), append(looks, look)
		}
		if reason != "" {
			quoted = in.quote(part, reason)
			break
		}
		parts = slices.Insert(parts, 0, part)
	}
	whole := poolOf(parts, names, func(p Period) *tally.Tally { return p.Tally })
	if whole == nil {
		return in, nil, quoted
	}
	in.Tally, in.Segments = whole, map[string]*tally.Tally{}
	for _, part := range parts {
		phases = append(phases, part.Experiment.Phase)
		for value := range maps.Keys(part.Segments) {
			if in.Segments[value] == nil {
				segment := func(p Period) *tally.Tally { return cmp.Or(p.Segments[value], tally.New()) }
				in.Segments[value] = cmp.Or(poolOf(parts, names, segment), segment(latest))
			}
		}
	}
	if phases = slices.Compact(phases); len(phases) == 1 { // periods of one phase
		phases = nil
	}
	return in, phases, quoted
}

func poolOf(parts []Period, names []string, of func(Period) *tally.Tally) *tally.Tally {
	if len(parts) == 1 {
		return nil
	}
	var tallies []*tally.Tally
	for _, part := range parts {
		tallies = append(tallies, of(part))
	}
	return tally.Pool(tallies, names)
}

// weightedArms names the arms that are meant to get calls.
func weightedArms(e *arms.Experiment) (names []string) {
	for i, share := range e.Shares() {
		if share > 0 {
			names = append(names, e.Arms[i].Name)
		}
	}
	return names
}

// poolsWith reports whether a part compared the same arms in the same way. One that was
// tallied by call, before calls were joined into turns, is not like those that were joined.
func (in Input) poolsWith(part Period, names []string) bool {
	theirs := weightedArms(part.Experiment)
	joined := in.hasLongTurns() && (part.Tally.PerCall == nil || !part.Tally.JoinedSince.IsZero())
	return len(names) > 1 && names[0] == in.Experiment.Arms[0].Name && !joined && in.Experiment.PoolsWith(part.Experiment) &&
		!slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(theirs, name) })
}

// hasLongTurns reports whether turns are longer than one call by more than the odd retry.
func (in Input) hasLongTurns() bool {
	var turns, extra int64
	for _, arm := range cmp.Or(in.Tally, tally.New()).Arms {
		turns, extra = turns+arm.Calls, extra+arm.ExtraCalls
	}
	return extra > max(turns/50, 5)
}

// only returns the input of one part, judged as the latest is.
func (in Input) only(part Period) Input {
	e := *part.Experiment
	e.Primary, e.Margin, e.Interface = in.Experiment.Primary, in.Experiment.Margin, in.Experiment.Interface
	return Input{Experiment: &e, Tally: part.Tally, Filter: in.Filter, Look: in.Look, Per: in.Per}
}

// screen checks a part's counts, and gives its gaps on the primary metric.
func (in Input) screen(part Period) *Report {
	a := analyse(in.only(part), poolAlpha)
	a.choosePrimary()
	a.describe([]arms.Metric{a.report.Primary.Metric})
	a.alpha = reportAlpha // which sets the checks' level
	a.diagnose()
	return a.report
}

// conflict returns why a part cannot join the later ones, or "".
func conflict(part *Report, later []*Report, names []string) string {
	for _, other := range later {
		if part.SRM.Diagnosis.Untrustworthy() || other.SRM.Diagnosis.Untrustworthy() {
			return "mismatch"
		}
		for _, name := range names[1:] {
			x, y := part.primaryGap(part.Comparison(name)), other.primaryGap(other.Comparison(name))
			if low, high := stats.Ratio(x.estimate(), y.estimate(), 0); part.Primary == other.Primary && (low > 1 || high < 1) {
				return "gap"
			}
		}
	}
	return ""
}

func (g Gap) estimate() stats.Estimate {
	open := new(math.Inf(1))
	e := stats.Estimate{Low: *cmp.Or(g.Low, new(0.0)), High: *cmp.Or(g.High, open)}
	if e.Value = *cmp.Or(g.Ratio, open); g.Ratio == nil && g.High != nil {
		e.Value = 0
	}
	e.Worst = e.Value
	return e
}

// quote returns nil for a part with nothing to tell.
func (in Input) quote(part Period, reason string) *Earlier {
	a := analyse(in.only(part), reportAlpha)
	if a.total(func(s *armData) int64 { return s.Calls }) == 0 {
		return nil
	}
	a.choosePrimary()
	a.judge()
	a.report.summarise()
	quoted := &Earlier{Until: a.report.LastCall, Reason: reason, Decision: a.report.Decision, Headline: a.report.Headline}
	if part.Experiment.Phase != in.Experiment.Phase {
		quoted.Phase = part.Experiment.Phase
	}
	return quoted
}

// latestPhase returns the analysis whose counts follow the present weights.
func (a *analysis) latestPhase() *analysis {
	phases := a.Tally.EachPhase()
	return a.ofPhase(phases[len(phases)-1])
}

// ofPhase returns the analysis of one of the tally's phases, for what cannot be pooled.
func (a *analysis) ofPhase(phase *tally.Tally) *analysis {
	if phase == a.Tally {
		return a
	}
	return analyse(Input{Experiment: a.Experiment, Tally: phase, Look: a.Look, Per: a.Per}, a.alpha)
}
