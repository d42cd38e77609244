package report

import (
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// Report compares the arms of one phase, or of those that it pools. Times are in milliseconds.
type Report struct {
	Experiment  string       `json:"experiment"`
	Description string       `json:"description,omitempty"`
	State       arms.State   `json:"state,omitempty"`
	Winner      string       `json:"winner,omitempty"` // of a finished experiment
	Phase       int          `json:"phase,omitempty"`
	Filter      arms.Filter  `json:"filter,omitzero"`
	Control     string       `json:"control"`
	Primary     arms.Measure `json:"primary"`
	Margin      arms.Percent `json:"margin"`
	Guardrails  []arms.Rule  `json:"guardrails,omitempty"`
	Timeout     *float64     `json:"timeout,omitempty"`
	// Sequential is true when the intervals hold however often they are read.
	Sequential bool      `json:"sequential"`
	Budget     int64     `json:"budget,omitempty"` // a replay's most calls for one arm, where its intervals are tightest
	Paired     bool      `json:"paired"`
	FirstCall  time.Time `json:"first_call,omitzero"`
	LastCall   time.Time `json:"last_call,omitzero"`
	// DataAsOf is the moment up to which a server has stored every call. Stale is true when later ones are held up.
	DataAsOf   time.Time `json:"data_as_of,omitzero"`
	Stale      bool      `json:"stale,omitempty"`
	StaleCause string    `json:"stale_cause,omitempty"`

	Per      arms.Per `json:"per"`
	Shadow   bool     `json:"shadow,omitempty"` // every user got the control, and the other arms were sent copies
	Copies   *Copies  `json:"copies,omitempty"`
	Phases   []int    `json:"phases,omitempty"` // those that are pooled
	Earlier  *Earlier `json:"earlier,omitempty"`
	Adjusted bool     `json:"adjusted,omitempty"` // gaps compare requests of like size

	// Decision is that of the first arm in Ranking, which lists the compared arms from best to worst.
	Decision Decision `json:"decision"`
	Ranking  []string `json:"ranking"`
	Fault    Fault    `json:"fault,omitempty"` // when the decision is broken
	// Headline says what to do, and is the first sentence of Summary.
	Headline    string       `json:"headline"`
	Summary     string       `json:"summary"`
	Arms        []ArmSummary `json:"arms"` // control first
	Comparisons []Comparison `json:"comparisons"`
	SRM         SRM          `json:"srm"`
	Notes       []Note       `json:"notes"`

	Noise     *Noise     `json:"noise,omitempty"` // what a plan is made from
	Breakdown *Breakdown `json:"breakdown,omitempty"`
	Timeline  *Timeline  `json:"timeline,omitempty"`
	Tags      []Tag      `json:"tags,omitempty"`
}

// ArmSummary describes one arm by itself.
type ArmSummary struct {
	Name       string                       `json:"name"`
	Units      int64                        `json:"units"`
	Turns      int64                        `json:"turns"`
	Calls      int64                        `json:"calls"` // running ones included
	Running    int64                        `json:"running"`
	Endings    Endings                      `json:"endings"`
	Errors     []ErrorCause                 `json:"errors,omitempty"`
	Funnel     Funnel                       `json:"funnel"`
	Unfinished Interval                     `json:"unfinished"`           // share of ended calls that are not ok
	Stuck      int64                        `json:"stuck,omitempty"`      // running calls that count as unfinished, having far outlasted the finished ones
	CutOff     *Interval                    `json:"cut_off,omitempty"`    // share of answers
	Unanswered *Interval                    `json:"unanswered,omitempty"` // share of finished turns
	Metrics    map[arms.Metric]Percentiles  `json:"metrics"`              // a metric that no call has is absent
	Curves     map[arms.Metric]Distribution `json:"curves,omitempty"`
	Profile    Profile                      `json:"profile"`
}

// Endings counts calls by how they ended.
type Endings struct {
	OK        int64 `json:"ok"`
	Timeout   int64 `json:"timeout"`
	Abandoned int64 `json:"abandoned"`
	Error     int64 `json:"error"`
	Lost      int64 `json:"lost"`
}

func endingsOf(n tally.Endings) Endings {
	return Endings{OK: n.OK, Timeout: n.Timeout, Abandoned: n.Abandoned, Error: n.Error, Lost: n.Lost}
}

func (e Endings) unfinished() int64 { return e.Timeout + e.Abandoned + e.Error + e.Lost }

// Funnel counts how far an arm's calls got.
type Funnel struct {
	Units      int64 `json:"units"`
	Started    int64 `json:"started"`
	FirstToken int64 `json:"first_token"`
	Finished   int64 `json:"finished"`
}

// Interval is an estimate with its limits. A null value or high means "beyond
// what was observed"; low then still says how much is certain.
type Interval struct {
	Value *float64 `json:"value"`
	Low   *float64 `json:"low"`
	High  *float64 `json:"high"`
}

// Percentiles holds p50, p90, p95 and p99 of one metric.
type Percentiles map[arms.Statistic]Percentile

// Percentile counts unfinished calls as taking at least as long as they ran.
type Percentile struct {
	Interval
	// MoreThan is the longest time seen, when the value lies beyond it.
	MoreThan *float64 `json:"more_than,omitempty"`
	// FinishedOnly is what a tool that drops unfinished calls would show.
	FinishedOnly *float64 `json:"finished_only"`
	// CallsNeeded is about how many calls the arm needs in all for an upper
	// limit, when too few calls are the reason that it has none.
	CallsNeeded int64 `json:"calls_needed,omitempty"`
}

// Distribution is a metric's cumulative curve, thinned for drawing.
type Distribution struct {
	All          []CurvePoint `json:"all"` // stops short of 1 by the unfinished share
	FinishedOnly []CurvePoint `json:"finished_only"`
}

// CurvePoint is the share of calls that took at most Value.
type CurvePoint struct {
	Value float64 `json:"value"`
	Share float64 `json:"share"`
}

// Comparison sets one arm against control.
type Comparison struct {
	Arm        string                                 `json:"arm"`
	Decision   Decision                               `json:"decision"`
	Harms      []Harm                                 `json:"harms"`
	Headline   string                                 `json:"headline"` // the decision and its reason, in a sentence
	Verdict    Verdict                                `json:"verdict"`  // on the primary measure
	Metrics    map[arms.Metric]map[arms.Statistic]Gap `json:"metrics"`
	Unfinished Interval                               `json:"unfinished"` // the arm's share less control's
	Why        Why                                    `json:"why"`
	Outlook    *Outlook                               `json:"outlook,omitempty"` // while undecided
	Pairing    *Pairing                               `json:"pairing,omitempty"` // when the data is paired

	// CutOff and Unanswered are the arm's share less control's. Score and Cost are ratios to
	// control's mean, and the limits of Score allow for calls without one. Each is absent unless measured.
	CutOff     *Interval `json:"cut_off,omitempty"`
	Unanswered *Interval `json:"unanswered,omitempty"`
	Score      *Interval `json:"score,omitempty"`
	Cost       *Interval `json:"cost,omitempty"`

	Hold      *Hold      `json:"hold,omitempty"`
	ColdCache *ColdCache `json:"cold_cache,omitempty"`
	// Failing is true when the arm is shown to finish fewer of its calls than
	// control, even if its verdict is another.
	Failing bool `json:"failing,omitempty"`
	// Withheld says why the arm cannot be called as fast as control, whatever the intervals say.
	Withheld string `json:"withheld,omitempty"`
	// Incomparable is true when it cannot be called slower either.
	Incomparable bool `json:"incomparable,omitempty"`

	// Ruled is true when a gate's rules made the decision, and Allowed holds the harms that they allow.
	Ruled   bool   `json:"-"`
	Allowed []Harm `json:"-"`
}

// Gap is an arm's statistic over control's, with its limits.
type Gap struct {
	Ratio      *float64 `json:"ratio"`
	Low        *float64 `json:"low"`
	High       *float64 `json:"high"`
	Verdict    Verdict  `json:"verdict"`
	Difference Interval `json:"difference"`
	// FinishedOnly is the ratio that finished calls alone would give.
	FinishedOnly *float64 `json:"finished_only"`
	Adjusted     bool     `json:"adjusted,omitempty"` // it compares requests of like size
	Spells       *Spells  `json:"spells,omitempty"`
}

// Verdict is the conclusion about a metric or an arm.
type Verdict string

// The verdicts. Only an arm can be Failing or Untrustworthy.
const (
	Same          Verdict = "same"
	Faster        Verdict = "faster"
	Slower        Verdict = "slower"
	Undecided     Verdict = "undecided"
	Failing       Verdict = "failing"
	Untrustworthy Verdict = "untrustworthy"
)
