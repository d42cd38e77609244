package tally

import (
	"maps"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
)

// A Layer is the records that are summed together. A tally over turns is Single and
// Turns, and one over calls is Single and Members, so an app that makes only plain
// calls has one layer. The values are stored.
type Layer int

// The layers.
const (
	Single  Layer = iota // calls that are a turn by themselves
	Members              // the other calls
	Turns                // the turns that those make
	layers
)

// Assigned reports whether a record of this layer may show that a unit was assigned. Without
// a unit, each turn counts as one.
func (l Layer) Assigned(c *arms.Call) bool { return l == Single || (l == Members) == (c.Unit != "") }

// Layers holds a tally, without units, for each layer that has records.
type Layers [layers]*Tally

// Of returns a layer's tally, made if missing.
func (l *Layers) Of(layer Layer, withTimeline bool) *Tally {
	if l[layer] == nil {
		if l[layer] = New(); withTimeline {
			l[layer].Timeline = NewTimeline()
		}
	}
	return l[layer]
}

// Merge adds the other's records, and shares no memory with it.
func (l *Layers) Merge(other *Layers) {
	for layer, t := range other {
		if t != nil {
			l.Of(Layer(layer), t.Timeline != nil).Merge(t)
		}
	}
}

// Arms returns the arms of every layer.
func (l *Layers) Arms() (all []*Arm) {
	for _, t := range l {
		if t != nil {
			all = slices.AppendSeq(all, maps.Values(t.Arms))
		}
	}
	return all
}

// Tally returns the tally over turns. If there is one layer, it is that one itself.
func (l *Layers) Tally(withTimeline bool) *Tally {
	single := l.Of(Single, withTimeline)
	if l[Members] == nil && l[Turns] == nil {
		return single
	}
	var views Layers
	for _, layer := range []Layer{Members, Turns} {
		views.Of(layer, withTimeline).Merge(single)
		views[layer].Merge(l[layer])
	}
	views[Turns].PerCall = views[Members]
	return views[Turns]
}

// Per returns the tally over turns, which is t, or over calls.
func (t *Tally) Per(per arms.Per) *Tally {
	if per != arms.PerCall || t.PerCall == nil {
		return t
	}
	calls := *t
	calls.Arms, calls.Timeline, calls.Pairs, calls.PerCall = t.PerCall.Arms, t.PerCall.Timeline, t.PerCall.Pairs, nil
	calls.Phases = t.PerCall.Phases
	return &calls
}

// Add folds in the record of a turn or, with no sums, of a call. It leaves units alone.
func (t *Tally) Add(c *arms.Call, sums *arms.TurnSums) {
	arm := t.Arm(c.Arm)
	if sums.Mixed {
		arm.Mixed++
		return
	}
	arm.Add(c)
	if sums.ExtraCalls > 0 && c.Compared() {
		arm.addTurn(c, sums)
	}
	if t.Timeline != nil {
		t.Timeline.Add(c)
	}
	if t.Pairs != nil {
		t.Pairs.Add(c)
	}
}

// Merge adds the records of another tally, which may be nil. Units do not add up, and are left alone.
func (t *Tally) Merge(other *Tally) {
	if other == nil {
		return
	}
	for name, arm := range other.Arms {
		t.Arm(name).Merge(arm)
	}
	if t.Timeline != nil {
		t.Timeline.Merge(other.Timeline)
	}
	if other.Pairs != nil {
		if t.Pairs == nil {
			t.Pairs = NewPairs()
		}
		for name, shards := range other.Pairs.arms {
			into := t.Pairs.arm(name)
			for i := range shards {
				into[i] = append(into[i], shards[i]...)
			}
		}
	}
}

func (a *Arm) addTurn(c *arms.Call, sums *arms.TurnSums) {
	a.ExtraCalls += int64(sums.ExtraCalls)
	a.AtLimit += oneIf(sums.AtLimit)
	if c.Ending != arms.OK || !c.Total.Known {
		return
	}
	group, series := groupOf(c)%seriesGroups, &a.Detail.series
	tools, retries := onGrid(sums.ToolMs, timeGrid), onGrid(sums.RetryMs, timeGrid)
	series[Rounds].add(group, float64(sums.ExtraCalls-sums.Retries), 0)
	series[CallTime].add(group, -tools-retries, 0)
	series[ToolTime].add(group, tools, 0)
	series[RetryTime].add(group, retries, 0)
}

// ofTurns completes a quantity that is stored as what turns have beyond a single call,
// which is nothing for single calls, whenever they were tallied.
func (d *Detail) ofTurns(q Quantity) (whole Series) {
	over := d.series[TotalTime].groups
	if q == Unanswered {
		over = d.series[Finished].groups
	}
	for g := 0; over != nil && g < seriesGroups; g++ {
		switch r := over[g]; q {
		case Unanswered:
			whole.add(g, 0, r.Sum)
		case Rounds:
			whole.add(g, r.Base, r.Base)
		case CallTime:
			whole.add(g, r.Sum, r.Base)
		default:
			whole.add(g, 0, r.Base)
		}
	}
	whole.merge(&d.series[q])
	return whole
}
