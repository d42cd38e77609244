// Package gate holds a report to rules, and turns the result into an exit code.
// It reads nothing but the report, so a server's JSON serves as well as a file.
package gate

import (
	"cmp"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// Outcome is what the evidence says of one rule, or of a whole gate.
type Outcome string

// The outcomes. Only a whole gate can be Untrustworthy.
const (
	Pass      Outcome = "pass"
	Undecided Outcome = "undecided"
	// NoData is a rule with nothing to judge. Unlike Undecided, it never passes.
	NoData        Outcome = "no_data"
	Fail          Outcome = "fail"
	Untrustworthy Outcome = "untrustworthy"
)

// byGravity lists the outcomes so that a later one overrules an earlier one.
var byGravity = []Outcome{Pass, Undecided, NoData, Fail, Untrustworthy}

func compareGravity(a, b Outcome) int {
	return cmp.Compare(slices.Index(byGravity, a), slices.Index(byGravity, b))
}

// Options adjusts a gate.
type Options struct {
	// UndecidedPasses makes too little evidence exit 0. No evidence still does not.
	UndecidedPasses bool
	// Statistic replaces the primary measure's in the rule that applies when none is given.
	Statistic arms.Statistic
	// Arms limits the gate to these arms. Empty means all but control.
	Arms []string
}

// Finding is one rule applied to one arm.
type Finding struct {
	Arm  string    `json:"arm"`
	Rule arms.Rule `json:"rule"`
	// Implied marks a rule that the gate added. It can fail a gate, but need not be shown to hold.
	Implied bool `json:"implied"`
	// Where names the segment that was judged, as in "region=eu". It too can only fail a gate.
	Where   string  `json:"where,omitempty"`
	Outcome Outcome `json:"outcome"`
	// Interval is the measured figure, in the unit of the rule's limit.
	report.Interval
	// MoreCalls is about how many more calls each arm needs, when the rule is
	// undecided and more calls can help.
	MoreCalls int64  `json:"more_calls,omitempty"`
	Text      string `json:"text"`

	// noun is what MoreCalls counts: "call" or "turn".
	noun string
	// leaning marks an undecided rule that more calls would probably break.
	leaning bool
	// inTail marks an outcome that blow-ups decided, and not the interval.
	inTail bool
	// held marks an implied or a segment's rule that counts although it is not broken, since it cannot be judged.
	held bool
}

// counts reports whether the finding bears on the gate's outcome.
func (f *Finding) counts() bool { return !f.Implied && f.Where == "" || f.Outcome == Fail || f.held }

// Result is a gate's verdict.
type Result struct {
	Outcome         Outcome   `json:"outcome"`
	Summary         string    `json:"summary"`
	UndecidedPasses bool      `json:"undecided_passes"`
	Findings        []Finding `json:"findings"`
	// Unchanged names the arms that passed unmeasured, being the same as their baseline.
	Unchanged []string `json:"unchanged,omitempty"`
	// Reports holds what was judged, the gravest first. Only a replay against a
	// baseline has more than one, or none.
	Reports []*report.Report `json:"-"`

	fault   string                     // why the data cannot be trusted
	rulings []map[string]report.Ruling // by arm, for each of the Reports
}

// Shown returns the Reports as the gate's rules decide them, for people to read beside its outcome.
func (r *Result) Shown() []*report.Report {
	shown := make([]*report.Report, len(r.Reports))
	for i, judged := range r.Reports {
		shown[i] = judged.Under(r.rulings[i])
	}
	return shown
}

// Evaluate holds each arm to the rules, or with none to the report's margin on
// its primary measure, and to the implied rules that those leave open.
func Evaluate(r *report.Report, rules []arms.Rule, opts Options) *Result {
	if len(rules) == 0 {
		rules = []arms.Rule{r.WithinMargin(arms.Measure{Metric: r.Primary.Metric, Statistic: cmp.Or(opts.Statistic, r.Primary.Statistic)})}
	}
	result := &Result{Outcome: Pass, UndecidedPasses: opts.UndecidedPasses, Findings: []Finding{}, Reports: []*report.Report{r}}
	for _, arm := range candidates(r, rules, opts.Arms) {
		for _, finding := range slices.Concat(arm.judgeAll(rules), arm.held(rules)) {
			result.add(finding)
		}
	}
	if r.Breakdown != nil {
		result.addSegments(r.Breakdown, rules, opts.Arms)
	}
	switch {
	case r.SRM.Diagnosis.Untrustworthy():
		result.Outcome, result.fault = Untrustworthy, r.SRM.Finding
	case r.Decision == report.DecisionBroken:
		result.Outcome, result.fault = Untrustworthy, r.Headline
	}
	result.Summary, result.rulings = result.summarise(), []map[string]report.Ruling{result.byArm()}
	return result
}

// addSegments adds the rules that are broken within one value of a tag. A segment
// need not be shown to keep them, or the smallest would hold the gate for ever.
func (r *Result) addSegments(b *report.Breakdown, rules []arms.Rule, names []string) {
	if len(b.Segments) == 0 && len(r.Findings) > 0 { // a misspelt tag must not pass for segments that keep the rules
		first := r.Findings[0]
		r.add(Finding{Arm: first.Arm, Rule: first.Rule, Where: b.Tag + "=*", Outcome: NoData, held: true,
			Text: "No segment can be judged: no call has the tag " + b.Tag + "."})
	}
	for _, segment := range b.Segments {
		if segment.Report == nil { // from a server of the first release
			continue
		}
		where := b.Tag + "=" + segment.Label()
		if segment.Report.Decision == report.DecisionBroken {
			r.Outcome, r.fault = Untrustworthy, "Where "+where+": "+segment.Report.Headline
		}
		for _, arm := range candidates(segment.Report, rules, names) {
			for _, f := range arm.judgeAll(rules) {
				if f.Where, f.Text = where, "Where "+where+", "+f.Text; f.Outcome == Fail {
					r.add(f)
				}
			}
		}
	}
}

func (r *Result) byArm() map[string]report.Ruling {
	rulings := map[string]report.Ruling{}
	for _, f := range r.counted() {
		ruling, seen := rulings[f.Arm]
		ruling.Kept = (ruling.Kept || !seen) && f.Outcome == Pass && r.Outcome != Untrustworthy
		if f.Outcome == Fail {
			ruling.Harms = append(ruling.Harms, report.Harm{
				Measure: f.Rule.On(), Interval: f.Interval, Limit: f.Rule.Limit, Rule: f.Rule, InTail: f.inTail, Where: f.Where, Text: f.Text,
			})
		}
		rulings[f.Arm] = ruling
	}
	return rulings
}

func (r *Result) add(finding Finding) {
	r.Findings = append(r.Findings, finding)
	if finding.counts() && compareGravity(finding.Outcome, r.Outcome) > 0 {
		r.Outcome = finding.Outcome
	}
}

// Broken returns those of the rules that an arm is shown to break.
func Broken(r *report.Report, rules []arms.Rule) []Finding {
	var broken []Finding
	for _, arm := range candidates(r, rules, nil) {
		for _, rule := range rules {
			if finding := arm.judge(rule, false); finding.Outcome == Fail {
				broken = append(broken, finding)
			}
		}
	}
	return broken
}

// Combine joins the gates of arms that were each measured against a baseline of
// their own, and the names of those that needed no measuring.
func Combine(results []*Result, unchanged []string) *Result {
	all := &Result{Outcome: Pass, Findings: []Finding{}, Unchanged: unchanged}
	gravestFirst := func(a, b *Result) int { return compareGravity(b.Outcome, a.Outcome) }
	for i, result := range slices.SortedStableFunc(slices.Values(results), gravestFirst) {
		if i == 0 {
			all.Outcome, all.UndecidedPasses, all.fault = result.Outcome, result.UndecidedPasses, result.fault
		}
		all.Findings = append(all.Findings, result.Findings...)
		all.Reports, all.rulings = append(all.Reports, result.Reports...), append(all.rulings, result.rulings...)
	}
	if len(results)+len(unchanged) == 0 {
		all.Outcome = NoData
	}
	all.Summary = all.summarise()
	return all
}

// Certain reports whether more calls would be wasted: a rule is broken, or all
// hold and no implied rule is on its way to breaking.
func (r *Result) Certain() bool {
	return r.Outcome == Fail || r.Outcome == Pass && !slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.leaning })
}

// MoreCalls is about how many more calls an arm the furthest undecided rule needs.
func (r *Result) MoreCalls() (most int64) {
	for _, f := range r.counted() {
		most = max(most, f.MoreCalls)
	}
	return most
}

// ExitCode is 0 for a pass, 1 for a broken rule, 3 for too little evidence or
// none, and 4 for data that cannot be trusted.
func (r *Result) ExitCode() int {
	switch {
	case r.passes(r.Outcome):
		return 0
	case r.Outcome == Fail:
		return 1
	case r.Outcome == Untrustworthy:
		return 4
	}
	return 3
}

func (r *Result) passes(outcome Outcome) bool {
	return outcome == Pass || outcome == Undecided && r.UndecidedPasses
}
