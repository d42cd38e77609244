package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// SRM is the diagnosis of sample ratio mismatch.
type SRM struct {
	Diagnosis Diagnosis    `json:"diagnosis"`
	Arm       string       `json:"arm,omitempty"`
	Others    []string     `json:"others,omitempty"`  // further arms that are shown to finish fewer calls
	Against   string       `json:"against,omitempty"` // the arm that finishes more, when finish rates differ
	Checks    []Check      `json:"checks"`
	Bent      arms.Measure `json:"bent,omitzero"` // the measure that finished calls alone would flatter most
	Confined  *Confinement `json:"confined,omitempty"`
	Missing   *Missing     `json:"missing,omitempty"` // for unlogged timeouts

	// Finding says what went wrong, Onset where it is confined, Effect how it
	// bends the result, and Advice what to do next.
	Finding string `json:"finding,omitempty"`
	Effect  string `json:"effect,omitempty"`
	Advice  string `json:"advice,omitempty"`
	Onset   string `json:"onset,omitempty"`
}

// Confinement is the calls in which a mismatch lies: those since a time, until
// one, or with a tag's value. Inside and Outside give the share that is off.
type Confinement struct {
	Since   time.Time `json:"since,omitzero"`
	Until   time.Time `json:"until,omitzero"`
	Tag     string    `json:"tag,omitempty"`
	Value   string    `json:"value,omitempty"`
	Inside  float64   `json:"inside"`
	Outside float64   `json:"outside"`
}

// Missing estimates the calls that an arm never recorded.
type Missing struct {
	Calls   int64       `json:"calls"`
	Metric  arms.Metric `json:"metric"`
	Ceiling float64     `json:"ceiling"`
	// Restored holds the metric's percentiles with those calls put back. They have no limits.
	Restored Percentiles `json:"restored"`
}

// Diagnosis names the cause of a mismatch.
type Diagnosis string

// The diagnoses.
const (
	Healthy          Diagnosis = "none"
	Timeouts         Diagnosis = "timeouts"
	Errors           Diagnosis = "errors"
	UnloggedTimeouts Diagnosis = "unlogged_timeouts"
	Assignment       Diagnosis = "assignment"
)

// Untrustworthy reports whether the diagnosis rules out any verdict.
func (d Diagnosis) Untrustworthy() bool { return d == UnloggedTimeouts || d == Assignment }

// Check is one test for a mismatch: units, calls or finish_rate.
type Check struct {
	Name     string  `json:"name"`
	P        float64 `json:"p"`
	Mismatch bool    `json:"mismatch"`
	// Uneven is true when the calls are off the split but the units are not, so that units differ in how many calls they make.
	Uneven bool         `json:"uneven,omitempty"`
	Arms   []CheckedArm `json:"arms"`
}

// CheckedArm is an arm's expected and observed share in a check.
type CheckedArm struct {
	Arm      string  `json:"arm"`
	Count    int64   `json:"count"`
	Expected float64 `json:"expected"`
	Observed float64 `json:"observed"`
}

// detailMismatch adds the figures behind a diagnosis, and then its sentences.
func (a *analysis) detailMismatch() {
	srm, m := &a.report.SRM, &a.mismatch
	switch srm.Diagnosis {
	case Healthy:
		return
	case Timeouts:
		srm.Against, srm.Bent = m.against.name, a.mostBent()
	case Errors:
		srm.Against = m.against.name
	case UnloggedTimeouts:
		srm.Missing = a.missing()
	}
	srm.Confined = a.confine()
	a.describeMismatch()
}

// mostBent returns the measure that the suspect's finished calls understate the most, if any.
func (a *analysis) mostBent() arms.Measure {
	bend := func(measure arms.Measure) float64 {
		p, _ := a.mismatch.suspect.percentile(measure)
		return p.Value / p.finishedOnly
	}
	measures := []arms.Measure{a.report.Primary, {Metric: arms.Total, Statistic: arms.P95}, {Metric: arms.Total, Statistic: arms.P99}}
	slices.SortStableFunc(measures[:2], func(x, y arms.Measure) int { return cmp.Compare(bend(y), bend(x)) })
	for _, measure := range measures {
		own, _ := a.mismatch.suspect.percentile(measure)
		if theirs, ok := a.mismatch.against.percentile(measure); ok && ratioOf(own.finishedOnly, theirs.finishedOnly) != nil && bend(measure) > 1.02 {
			return measure
		}
	}
	return arms.Measure{}
}
