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

// measure names a figure. Its ratio to a baseline is a cost, unless it is a speed.
type measure struct {
	work, unit, against string
	speed               bool
}

func race(work, against string) measure { return measure{work, "ms", against, true} }

type figure struct {
	measure
	ours, baseline, postgres samples
}

// figures are in the order of their first round.
type figures []*figure

// add takes one round's figure, and its baseline if it has one.
func (fs *figures) add(m measure, ours float64, baseline ...float64) *figure {
	i := slices.IndexFunc(*fs, func(f *figure) bool { return f.measure == m })
	if i < 0 {
		i, *fs = len(*fs), append(*fs, &figure{measure: m})
	}
	f := (*fs)[i]
	f.ours, f.baseline = append(f.ours, ours), append(f.baseline, baseline...)
	return f
}

func (f *figure) ratio() string {
	switch {
	case len(f.baseline) == 0:
		return ""
	case f.ours.median() < 0 || f.baseline.median() <= 0: // noise can put a difference of timings there
		return "too noisy"
	case f.speed:
		return fmt.Sprintf("%.2fx as fast", f.baseline.median()/f.ours.median())
	}
	return fmt.Sprintf("%.2fx", f.ours.median()/f.baseline.median())
}

func (fs figures) table() render.Table {
	table := render.NewTable("lrrlrr", "Work", "Tailgate", "Baseline", "Which is", "Ratio", "Postgres's CPU")
	for _, f := range fs {
		table.Add(f.work, f.ours.text(f.unit), f.baseline.text(f.unit), f.against, f.ratio(), f.postgres.text(f.unit))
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
