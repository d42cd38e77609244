package main

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/render"
)

// samples are one figure's rounds.
type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s samples) text(unit string) string {
	if len(s) == 0 {
		return ""
	}
	if m := s.median(); m < 100 {
		return fmt.Sprintf("%.3g %s", m, unit)
	}
	return fmt.Sprintf("%.0f %s", s.median(), unit)
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }

// target is a figure and what is required of it. At most one limit is set.
type target struct {
	work, unit, against string
	costAtMost          float64 // ours over the baseline's
	speedupAtLeast      float64 // the baseline's over ours
	under               float64 // ours
}

type result struct {
	target
	ours, baseline, postgres samples
}

// targets keeps results in the order of their first round.
type targets []*result

func (ts *targets) of(t target) *result {
	i := slices.IndexFunc(*ts, func(r *result) bool { return r.target == t })
	if i < 0 {
		i, *ts = len(*ts), append(*ts, &result{target: t})
	}
	return (*ts)[i]
}

// add takes one round's figure, and its baseline if it has one.
func (ts *targets) add(t target, ours float64, baseline ...float64) *result {
	r := ts.of(t)
	r.ours, r.baseline = append(r.ours, ours), append(r.baseline, baseline...)
	return r
}

// judge gives no ratio where noise has put a difference of timings below zero.
func (r *result) judge() (ratio, required, verdict string) {
	var met bool
	ours := r.ours.median()
	switch {
	case r.under > 0:
		required, met = fmt.Sprintf("under %g", r.under), ours < r.under
	case r.costAtMost > 0:
		baseline := r.baseline.median()
		if ours < 0 || baseline <= 0 {
			return "", fmt.Sprintf("at most %.2gx", r.costAtMost), "too noisy"
		}
		ratio, required, met = fmt.Sprintf("%.2fx", ours/baseline), fmt.Sprintf("at most %.2gx", r.costAtMost), ours <= r.costAtMost*baseline
	default:
		speedup := r.baseline.median() / ours
		ratio, required, met = fmt.Sprintf("%.2fx as fast", speedup), fmt.Sprintf("at least %gx", r.speedupAtLeast), speedup >= r.speedupAtLeast
	}
	if met {
		return ratio, required, "yes"
	}
	return ratio, required, "NO"
}

func (ts targets) table() render.Table {
	table := render.NewTable("lrrlrllr", "Work", "Tailgate", "Baseline", "Which is", "Ratio", "Required", "Met", "Postgres's CPU")
	for _, r := range ts {
		ratio, required, verdict := r.judge()
		table.Add(r.work, r.ours.text(r.unit), r.baseline.text(r.unit), r.against, ratio, required, verdict, r.postgres.text(r.unit))
	}
	return table
}

// timing is one job's milliseconds at its usual size, and at ten times that.
type timing struct {
	job, usual string
	times      [2]samples
}

type growth []*timing

func (g *growth) add(job, usual string, tenfold bool, took time.Duration) {
	i := slices.IndexFunc(*g, func(t *timing) bool { return t.job == job })
	if i < 0 {
		i, *g = len(*g), append(*g, &timing{job: job, usual: usual})
	}
	times := &(*g)[i].times[0]
	if tenfold {
		times = &(*g)[i].times[1]
	}
	*times = append(*times, ms(took))
}

func (g growth) table() render.Table {
	table := render.NewTable("llr", "Job", "Usual size", "Time", "At ten times the size", "Growth")
	for _, t := range g {
		factor := ""
		if len(t.times[1]) > 0 {
			factor = fmt.Sprintf("%.1fx", t.times[1].median()/t.times[0].median())
		}
		table.Add(t.job, t.usual, t.times[0].text("ms"), t.times[1].text("ms"), factor)
	}
	return table
}

func printTables(tables ...render.Table) error {
	document := render.NewMarkdown()
	for _, table := range tables {
		if len(table.Rows) > 0 {
			document.Table(table)
		}
	}
	_, err := document.WriteTo(os.Stdout)
	return err
}

func count(n int) string { return phrase.Count(int64(n)) }
