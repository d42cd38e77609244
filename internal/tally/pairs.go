package tally

import (
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/stats"
)

const (
	// pairShards splits an arm's calls by unit, so that no list is long enough
	// for growing or sorting it to leave the processor's cache.
	pairShards = 256
	// A value is kept as 16 of a float32's bits: to within 0.05%, from 2^-20 to beyond any limit.
	droppedBits = 13
	lowestCode  = (127 - 20) << (23 - droppedBits)
)

// pairedCall is what pairing needs of a call.
type pairedCall struct {
	unit     uint32                       // with the shard, 40 bits of the unit's hash
	values   [metricCount]uint16          // 0 when the call has no such value
	censored [(metricCount + 7) / 8]uint8 // a bit for each metric
	finished bool
}

func pairedCallOf(c *arms.Call, unit uint32) pairedCall {
	kept := pairedCall{unit: unit, finished: c.Ending == arms.OK}
	for m := range arms.MetricTable {
		r := read(c, &arms.MetricTable[m])
		if r.Known && r.Value > 0 {
			rounded := (math.Float32bits(float32(r.Value)) + 1<<(droppedBits-1)) >> droppedBits
			kept.values[m] = uint16(min(max(int(rounded)-lowestCode, 1), math.MaxUint16))
		}
		if r.kind.censored() {
			kept.censored[m/8] |= 1 << (m % 8)
		}
	}
	return kept
}

func (c *pairedCall) timing(metric int) stats.Timing {
	value := math.Float32frombits((uint32(c.values[metric]) + lowestCode) << droppedBits)
	return stats.Timing{
		Log: math.Log(float64(value)), Known: c.values[metric] != 0,
		Censored: c.censored[metric/8]>>(metric%8)&1 == 1, Finished: c.finished,
	}
}

// Pairs keeps each unit's calls in each arm, so that they can be set side by side.
type Pairs struct {
	arms map[string]*[pairShards][]pairedCall
}

// NewPairs returns an empty Pairs.
func NewPairs() *Pairs { return &Pairs{arms: map[string]*[pairShards][]pairedCall{}} }

func (p *Pairs) arm(name string) *[pairShards][]pairedCall {
	shards := p.arms[name]
	if shards == nil {
		shards = new([pairShards][]pairedCall)
		p.arms[strings.Clone(name)] = shards
	}
	return shards
}

// Add keeps a call, if it is a compared, ended first attempt with a unit.
func (p *Pairs) Add(c *arms.Call) {
	if c.Unit == "" || !CountsAsUnit(c) || c.Ending == arms.Running {
		return
	}
	hash := uint64(UnitHash(c.Unit))
	shard := &p.arm(c.Arm)[hash%pairShards]
	*shard = append(*shard, pairedCallOf(c, uint32(hash>>32)))
}

// Matched is the calls of two arms side by side, unit by unit.
type Matched struct {
	pairs []matchedPair
	Units int64
}

type matchedPair struct{ control, arm *pairedCall }

// Match pairs a unit's first call in control with its first in the arm, its
// second with its second, and so on. Calls without a partner are left out.
func (p *Pairs) Match(control, arm string) *Matched {
	matched := &Matched{}
	lefts, rights := p.arms[control], p.arms[arm]
	if lefts == nil || rights == nil {
		return matched
	}
	most := 0
	for i := range pairShards {
		most += min(len(lefts[i]), len(rights[i]))
	}
	matched.pairs = make([]matchedPair, 0, most)
	var leftKeys, rightKeys []uint64
	for i := range pairShards {
		leftKeys, rightKeys = byUnit(leftKeys, lefts[i]), byUnit(rightKeys, rights[i])
		matched.join(lefts[i], rights[i], leftKeys, rightKeys)
	}
	return matched
}

// byUnit returns sorted keys that hold a call's unit above its index.
func byUnit(keys []uint64, calls []pairedCall) []uint64 {
	keys = keys[:0]
	for i := range calls {
		keys = append(keys, uint64(calls[i].unit)<<32|uint64(i))
	}
	slices.Sort(keys)
	return keys
}

func (m *Matched) join(lefts, rights []pairedCall, leftKeys, rightKeys []uint64) {
	start := len(m.pairs)
	for len(leftKeys) > 0 && len(rightKeys) > 0 {
		left, right := &lefts[uint32(leftKeys[0])], &rights[uint32(rightKeys[0])]
		if left.unit == right.unit {
			if len(m.pairs) == start || m.pairs[len(m.pairs)-1].arm.unit != left.unit {
				m.Units++
			}
			m.pairs = append(m.pairs, matchedPair{left, right})
		}
		if left.unit <= right.unit {
			leftKeys = leftKeys[1:]
		}
		if right.unit <= left.unit {
			rightKeys = rightKeys[1:]
		}
	}
}

// Len returns the number of pairs.
func (m *Matched) Len() int64 { return int64(len(m.pairs)) }

// Of yields each unit's pairs for a metric, in a slice that it reuses.
func (m *Matched) Of(metric arms.Metric) iter.Seq[[]stats.Pair] {
	index := metric.Index()
	return func(yield func([]stats.Pair) bool) {
		var unit []stats.Pair
		for i, pair := range m.pairs {
			unit = append(unit, stats.Pair{Control: pair.control.timing(index), Arm: pair.arm.timing(index)})
			if i+1 < len(m.pairs) && m.pairs[i+1].arm.unit == pair.arm.unit {
				continue
			}
			if !yield(unit) {
				return
			}
			unit = unit[:0]
		}
	}
}
