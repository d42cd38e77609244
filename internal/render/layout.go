// Package render lays a report out once. A Layout decides which figures are worth
// showing and words them as Tables, which a Document prints as text or Markdown
// and the pages' templates as HTML. It computes no statistic of its own.
package render

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// Layout is a report with a method for each of its tables.
type Layout struct {
	*report.Report
	// Arms starts with control.
	Arms []*Arm
	// answersAtOnce is true when no arm reasons first, so that first_answer is just TTFT.
	answersAtOnce bool
}

// Arm is an arm with all that the report says of it.
type Arm struct {
	*report.ArmSummary
	Index      int
	Comparison *report.Comparison // nil for control
}

// Of lays a report out.
func Of(r *report.Report) *Layout {
	l := &Layout{Report: r}
	for i := range r.Arms {
		arm := &Arm{ArmSummary: &r.Arms[i], Index: i}
		if at := slices.IndexFunc(r.Comparisons, func(c report.Comparison) bool { return c.Arm == arm.Name }); at >= 0 {
			arm.Comparison = &r.Comparisons[at]
		}
		l.Arms = append(l.Arms, arm)
	}
	l.answersAtOnce = !slices.ContainsFunc(l.Arms, func(arm *Arm) bool {
		answer := arm.Metrics[arms.FirstAnswer]
		return answer != nil && !reflect.DeepEqual(arm.Metrics[arms.TTFT], answer)
	})
	return l
}

// Variants lists the arms that are compared with control.
func (l *Layout) Variants() []*Arm {
	return slices.DeleteFunc(slices.Clone(l.Arms), func(arm *Arm) bool { return arm.Comparison == nil })
}

// Ranked is Variants from best to worst, and then those that are not ranked.
func (l *Layout) Ranked() []*Arm {
	rank := func(arm *Arm) uint { return uint(slices.Index(l.Ranking, arm.Name)) }
	return slices.SortedStableFunc(slices.Values(l.Variants()), func(a, b *Arm) int { return cmp.Compare(rank(a), rank(b)) })
}

// Harms says which limits a variant breaks.
func (a *Arm) Harms() (texts []string) {
	for _, harm := range a.Comparison.Harms {
		texts = append(texts, harm.Text)
	}
	return texts
}

// Findings says why a variant differs from control.
func (a *Arm) Findings() (texts []string) {
	for _, finding := range a.Comparison.Why.Findings {
		texts = append(texts, finding.Text)
	}
	return texts
}

func (a *Arm) cell() Cell { return Cell{Text: a.Name, Arm: a} }

func (a *Arm) percentile(m arms.Measure) report.Percentile { return a.Metrics[m.Metric][m.Statistic] }

// CallCount is the number of calls in all arms.
func (l *Layout) CallCount() (calls int64) {
	for _, arm := range l.Arms {
		calls += arm.Calls
	}
	return calls
}

// Warnings lists the notes that may change the conclusion.
func (l *Layout) Warnings() []string { return l.notes(true) }

// Remarks lists the other notes.
func (l *Layout) Remarks() []string { return l.notes(false) }

func (l *Layout) notes(warnings bool) (texts []string) {
	for _, note := range l.Notes {
		if note.Warning == warnings {
			texts = append(texts, note.Text)
		}
	}
	return texts
}

// Metrics lists the metrics that any arm has. When first_answer is the same as
// TTFT only one of the two is listed: the primary one, or else TTFT.
func (l *Layout) Metrics() []arms.Metric {
	twin := arms.FirstAnswer
	if l.Primary.Metric == arms.FirstAnswer {
		twin = arms.TTFT
	}
	return slices.DeleteFunc(slices.Clone(arms.Metrics), func(metric arms.Metric) bool {
		return metric == twin && l.answersAtOnce || !slices.ContainsFunc(l.Arms, func(arm *Arm) bool { return arm.Metrics[metric] != nil })
	})
}

// PrimaryFirst is Metrics, starting with the one that decides.
func (l *Layout) PrimaryFirst() []arms.Metric {
	metrics := l.Metrics()
	if at := slices.Index(metrics, l.Primary.Metric); at > 0 {
		metrics = slices.Insert(slices.Delete(metrics, at, at+1), 0, l.Primary.Metric)
	}
	return metrics
}

var statistics = slices.Concat(arms.Percentiles, []arms.Statistic{arms.Typical})

// feltStatistics gives the middle and the tail of each time that a person waits, and the answer's usual length.
func feltStatistics(metric arms.Metric) []arms.Statistic {
	switch censoring := metric.Spec().Censoring; {
	case metric == arms.OutputTokens:
		return []arms.Statistic{arms.P50}
	case censoring == arms.FinishedOnly || censoring == arms.Uncensored:
		return nil
	}
	return []arms.Statistic{arms.P50, arms.P95}
}

// headlines lists the measures that users feel, in the order to show them. The
// primary measure is among them if any arm has it.
func (l *Layout) headlines() (measures []arms.Measure) {
	for _, metric := range l.Metrics() {
		felt := feltStatistics(metric)
		for _, statistic := range statistics {
			measure := arms.Measure{Metric: metric, Statistic: statistic}
			paired := l.Paired && !l.Shadow && statistic == arms.Typical && slices.Contains(felt, arms.P50)
			if measure == l.Primary || paired || slices.Contains(felt, statistic) {
				measures = append(measures, measure)
			}
		}
	}
	return measures
}

func (l *Layout) shownAs(metric arms.Metric) arms.Metric {
	if metric == arms.FirstAnswer && l.answersAtOnce {
		return arms.TTFT
	}
	return metric
}

// MetricLabel names a metric inside a sentence; first_answer is "TTFT" when the two are the same.
func (l *Layout) MetricLabel(metric arms.Metric) string { return phrase.MetricLabel(l.shownAs(metric)) }

// MeasureLabel is MetricLabel for a measure: "total time p95".
func (l *Layout) MeasureLabel(measure arms.Measure) string {
	measure.Metric = l.shownAs(measure.Metric)
	return phrase.MeasureLabel(measure)
}

func (l *Layout) measureHead(measure arms.Measure) Cell {
	head := label(l.MeasureLabel(measure), string(l.shownAs(measure.Metric)))
	if head.Primary = measure == l.Primary; measure.Statistic == arms.Typical {
		head.Term = "typical"
	}
	return head
}

// Mismatch reports whether the counts show a mismatch of any kind.
func (l *Layout) Mismatch() bool { return cmp.Or(l.SRM.Diagnosis, report.Healthy) != report.Healthy }

// Diagnosis names the cause of the mismatch inside a sentence.
func (l *Layout) Diagnosis() string { return diagnosisLabel(l.SRM.Diagnosis) }
