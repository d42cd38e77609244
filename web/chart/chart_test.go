package chart

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func plain(n float64) string { return fmt.Sprint(n) }

func tickLabels(a Axis) (labels []string) {
	for _, label := range New(a, Bare(0, 1)).Labels {
		labels = append(labels, label.Text)
	}
	return labels
}

func TestDataAndLabelsShareOneScale(t *testing.T) {
	c := New(Log(10, 100_000, plain), Bare(0, 1))
	c.Steps("curve", Point{X: 100, Y: 0.25}, Point{X: 1000, Y: 0.9})
	c.Mark("dot", "shape-0", Point{X: 1000, Y: 0.9})
	if want := (Path{"curve", "M25 75L50 75L50 10"}); !slices.Contains(c.Paths, want) {
		t.Errorf("paths = %v, want %v among them", c.Paths, want)
	}
	if diff := cmp.Diff([]Item{{"dot", "shape-0", 50, 10}}, c.Marks); diff != "" {
		t.Error(diff)
	}
	if want := (Item{"tick-x", "1000", 50, 100}); !slices.Contains(c.Labels, want) {
		t.Errorf("labels = %v, want %v among them", c.Labels, want)
	}
}

func TestAxesHaveFewRoundTicks(t *testing.T) {
	at := time.Date(2027, 1, 2, 9, 7, 13, 0, time.UTC)
	for name, test := range map[string]struct {
		axis Axis
		want []string
	}{
		"two decades":   {Log(150, 12_000, plain), []string{"200", "500", "1000", "2000", "5000", "10000"}},
		"three decades": {Log(20, 12_000, plain), []string{"30", "100", "300", "1000", "3000", "10000"}},
		"around zero":   {Linear(-27, 45, plain), []string{"-20", "0", "20", "40"}},
		"half an hour":  {Time(at, at.Add(30*time.Minute)), []string{"09:10", "09:20", "09:30"}},
		"a week":        {Time(at, at.AddDate(0, 0, 7)), []string{"Jan 4", "Jan 6", "Jan 8"}},
	} {
		if diff := cmp.Diff(test.want, tickLabels(test.axis)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestAnEmptyRangeStillDraws(t *testing.T) {
	at := time.Unix(1e9, 0)
	for _, axis := range []Axis{Linear(0, 0, plain), Log(5, 5, plain), Time(at, at)} {
		if len(tickLabels(axis)) == 0 {
			t.Errorf("axis from %g to %g has no ticks", axis.Min, axis.Max)
		}
	}
}
