package view

import (
	"slices"
	"strconv"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/web/chart"
)

const (
	marksOnALine = 4
	// Only the latest phases are named: more names would overlap.
	namedPhases = 4
)

// History follows the arms over time.
type History struct {
	Latency           []Figure
	Traffic, Timeouts Figure
}

// track reads one figure from a bucket. Where beyond is true, the figure is only known to be greater.
type track func(*report.TimelinePoint) (value *float64, beyond bool)

// History draws the report's timeline. It is nil until there are two buckets to join.
func (r *Report) History() *History {
	if r.Timeline == nil || len(r.Timeline.Arms) == 0 || len(r.Timeline.Arms[0].Points) < 2 {
		return nil
	}
	h := &History{
		Traffic: r.overTime("Traffic", "Calls started", phrase.Tokens, func(p *report.TimelinePoint) (*float64, bool) {
			return new(float64(p.Calls)), false
		}),
		Timeouts: r.overTime("Timeouts and other unfinished calls", "Share of ended calls that did not finish", phrase.Percent,
			func(p *report.TimelinePoint) (*float64, bool) { return p.Unfinished, false }),
	}
	for _, metric := range r.PrimaryFirst() {
		for _, statistic := range []arms.Statistic{arms.P95, arms.P50} {
			measure := arms.Measure{Metric: metric, Statistic: statistic}
			title := phrase.Capital(r.MeasureLabel(measure))
			if f := r.overTime(title, title+" of the calls started", phrase.Millis, latency(measure)); len(f.Legend) > 0 {
				h.Latency = append(h.Latency, f)
			}
		}
	}
	return h
}

func latency(measure arms.Measure) track {
	return func(p *report.TimelinePoint) (*float64, bool) {
		both := p.Metrics[measure.Metric]
		value := both.P95
		if measure.Statistic == arms.P50 {
			value = both.P50
		}
		if value == nil {
			return both.MoreThan, true
		}
		return value, false
	}
}

func (r *Report) overTime(title, caption string, format func(float64) string, read track) Figure {
	buckets, step := r.Timeline.Arms[0].Points, time.Duration(r.Timeline.Step*float64(time.Millisecond))
	axis := chart.Time(buckets[0].Start, buckets[len(buckets)-1].Start.Add(step))
	f := Figure{Title: title, Caption: caption + ", every " + phrase.Millis(r.Timeline.Step) + " (UTC)", Across: "From"}
	for _, bucket := range buckets {
		f.Readings = append(f.Readings, Reading{X: axis.Place(chart.Moment(bucket.Start.Add(step / 2))), Label: bucketLabel(bucket.Start, step)})
	}
	var lines []line
	top := 0.0
	for _, arm := range r.Timeline.Arms {
		l := readLine(arm, step, read)
		if l.series = SeriesOf(r.Named(arm.Name)); slices.ContainsFunc(l.spots, func(s spot) bool { return s.known }) {
			lines = append(lines, l)
			top = max(top, l.describe(&f, format))
		}
	}
	if top == 0 {
		top = 0.05 // a share that has always been zero
	}
	c := chart.New(axis, chart.Linear(0, top*1.12, format))
	r.markPhases(c, axis)
	for _, l := range lines {
		l.draw(c)
	}
	f.Chart = c
	return f
}

func bucketLabel(start time.Time, step time.Duration) string {
	if step < time.Minute {
		return start.UTC().Format(time.DateTime)
	}
	return start.UTC().Format("2006-01-02 15:04")
}

func (r *Report) markPhases(c *chart.Chart, axis chart.Axis) {
	named := 200.0
	for i, phase := range slices.Backward(r.Timeline.Phases) {
		x, label := chart.Moment(phase.StartedAt), ""
		if len(r.Timeline.Phases)-i <= namedPhases && named-axis.Place(x) > 20 {
			named, label = axis.Place(x), "phase "+strconv.Itoa(phase.Number)
		}
		c.Rule("phase", label, x)
	}
}

type line struct {
	series Series
	spots  []spot
}

type spot struct {
	chart.Point
	known, beyond bool
}

func readLine(arm report.TimelineArm, step time.Duration, read track) (l line) {
	for i := range arm.Points {
		s := spot{Point: chart.Point{X: chart.Moment(arm.Points[i].Start.Add(step / 2))}}
		if value, beyond := read(&arm.Points[i]); value != nil {
			s.Y, s.known, s.beyond = *value, true, beyond
		}
		l.spots = append(l.spots, s)
	}
	return l
}

// describe adds the line to the figure's legend and table, and returns its height.
func (l line) describe(f *Figure, format func(float64) string) (top float64) {
	f.Legend = append(f.Legend, Legend{Series: l.series})
	for i, s := range l.spots {
		text := phrase.Absent
		if s.known {
			text, top = format(s.Y), max(top, s.Y)
		}
		if s.beyond {
			text, f.Keys = "> "+text, []Key{{"beyond", "more than this: too many calls were unfinished"}}
		}
		f.Readings[i].Values = append(f.Readings[i].Values, text)
	}
	return top
}

// draw breaks the line at empty buckets. Each arm's marks fall on buckets of its own.
func (l line) draw(c *chart.Chart) {
	class, every := l.series.Class(), max(len(l.spots)/marksOnALine, 1)
	var run, marks, beyond []chart.Point
	for i, s := range append(l.spots, spot{}) {
		if !s.known {
			if len(run) == 1 {
				marks = append(marks, run[0])
			} else if len(run) > 1 {
				c.Line(class+" solid", run...)
			}
			run = nil
			continue
		}
		if run = append(run, s.Point); s.beyond {
			beyond = append(beyond, s.Point)
		} else if (i+l.series.Index)%every == every/2 {
			marks = append(marks, s.Point)
		}
	}
	c.Mark(class, l.series.Shape(), marks...)
	c.Mark(class+" beyond", "arrow-up", beyond...)
}
