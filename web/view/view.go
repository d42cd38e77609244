// Package view arranges a report for the templates, as tables and charts. It
// words and places the report's figures, and computes no statistic of its own.
package view

import (
	"fmt"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/render"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// Report is a report with a method for each part of the page.
type Report struct {
	*report.Report
	entries []entry
}

// entry is an arm with all that the report says of it.
type entry struct {
	*report.Arm
	series     Series
	comparison *report.Comparison // nil for control
}

// Of wraps a report.
func Of(r *report.Report) *Report {
	v := &Report{Report: r}
	for i := range r.Arms {
		e := entry{Arm: &r.Arms[i], series: NewSeries(i, r.Arms[i].Name)}
		if at := slices.IndexFunc(r.Comparisons, func(c report.Comparison) bool { return c.Arm == e.Name }); at >= 0 {
			e.comparison = &r.Comparisons[at]
		}
		v.entries = append(v.entries, e)
	}
	return v
}

// CallCount is the number of calls in all arms.
func (r *Report) CallCount() (calls int64) {
	for _, arm := range r.entries {
		calls += arm.Calls
	}
	return calls
}

func (r *Report) variants() []entry {
	return slices.DeleteFunc(slices.Clone(r.entries), func(e entry) bool { return e.comparison == nil })
}

// seriesOf gives an arm that only earlier phases had a style after the report's own.
func (r *Report) seriesOf(name string, position int) Series {
	if at := slices.IndexFunc(r.entries, func(e entry) bool { return e.Name == name }); at >= 0 {
		return r.entries[at].series
	}
	return NewSeries(len(r.entries)+position, name)
}

// metrics lists those that some arm has, the primary one first.
func (r *Report) metrics() []arms.Metric {
	metrics := render.Metrics(r.Report)
	if at := slices.Index(metrics, r.Primary.Metric); at > 0 {
		metrics = slices.Insert(slices.Delete(metrics, at, at+1), 0, r.Primary.Metric)
	}
	return metrics
}

func (r *Report) metricTitle(metric arms.Metric) string {
	return phrase.Capital(render.MetricLabel(r.Report, metric))
}

func (r *Report) measureTitle(measure arms.Measure) string {
	return phrase.Capital(render.MeasureLabel(r.Report, measure))
}

func (e entry) percentile(m arms.Measure) (report.Percentile, bool) {
	p, ok := e.Metrics[m.Metric][m.Statistic]
	return p, ok
}

func (e entry) gap(m arms.Measure) (report.Gap, bool) {
	if e.comparison == nil {
		return report.Gap{}, false
	}
	gap, ok := e.comparison.Metrics[m.Metric][m.Statistic]
	return gap, ok
}

// Series is how an arm looks everywhere on a page: a colour and a shape.
type Series struct {
	Name  string
	Index int
}

// The style sheet has this many colours, and the page this many shapes.
const (
	colours = 10
	shapes  = 8
)

// NewSeries returns the look of the arm at that index.
func NewSeries(index int, name string) Series { return Series{name, index} }

// Class is the CSS class list of what is drawn for the arm.
func (s Series) Class() string { return fmt.Sprintf("series s%d c%d", s.Index, s.Index%colours) }

// Shape is the id of the arm's symbol.
func (s Series) Shape() string { return fmt.Sprintf("shape-%d", s.Index%shapes) }
