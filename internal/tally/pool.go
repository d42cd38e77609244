package tally

import (
	"cmp"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/stats"
)

// weighted is one phase of a pooled arm, with what each of its calls counts for.
type weighted struct {
	*Arm
	weight float64
}

func (a *Arm) parts() []weighted {
	if a.pooled != nil {
		return a.pooled
	}
	return []weighted{{a, 1}}
}

// Pool joins the tallies of phases, oldest first, so that each of the named arms has the same mix
// of them. Whatever changed between phases then falls on all arms alike. It returns nil if no
// phase has calls in all those arms. Any other arm keeps its last phase.
//
// A pooled arm's counts are plain sums. Its samples, its Detail, and what Weighted and
// WeightedAttempts return are weighted, to a total of what the calls are then worth.
// It shares the phases' memory, and is only to be read.
func Pool(phases []*Tally, names []string) *Tally {
	last := phases[len(phases)-1]
	pool := New()
	pool.Phases, pool.JoinedSince = phases, last.JoinedSince
	shares, total, perCall := make([]float64, len(phases)), 0.0, false
	for i, phase := range phases {
		for _, name := range names {
			pool.Units[name] += phase.Units[name]
		}
		shares[i] = phase.Weight(names)
		total, perCall = total+shares[i], perCall || phase.PerCall != nil
		pool.Crossovers, pool.Dropped = pool.Crossovers+phase.Crossovers, pool.Dropped+phase.Dropped
		if phase.Timeline != nil {
			pool.Timeline = cmp.Or(pool.Timeline, NewTimeline())
			pool.Timeline.Merge(phase.Timeline)
		}
	}
	if total == 0 {
		return nil
	}
	for _, name := range names {
		pool.Arms[name] = poolArm(phases, name, shares)
	}
	for name, arm := range last.Arms {
		if pool.Arms[name] == nil {
			pool.Arms[name], pool.Units[name] = arm, last.Units[name]
		}
	}
	if perCall {
		calls := make([]*Tally, len(phases))
		for i, phase := range phases {
			calls[i] = phase.Per(arms.PerCall)
		}
		pool.PerCall = Pool(calls, names)
	}
	return pool
}

var noCalls Arm

// Weight is what a phase counts for in a comparison of the named arms: the inverse of
// its variance, for calls of unit variance. It is 0 if one of them has no calls.
func (t *Tally) Weight(names []string) float64 {
	var variance float64
	for _, name := range names {
		variance += 1 / float64(cmp.Or(t.Arms[name], &noCalls).Calls)
	}
	return 1 / variance
}

func poolArm(phases []*Tally, name string, shares []float64) *Arm {
	pool := NewArm()
	var sum, squares float64
	for i, phase := range phases {
		arm := cmp.Or(phase.Arms[name], &noCalls)
		weight := shares[i] / float64(max(arm.Calls, 1))
		pool.pooled = append(pool.pooled, weighted{arm, weight})
		sum, squares = sum+shares[i], squares+shares[i]*weight
		pool.Merge(arm)
	}
	pool.Detail = Detail{}
	for i := range pool.pooled {
		part := &pool.pooled[i]
		part.weight *= sum / squares // the total is then Kish's effective size
		var detail Detail
		mergeFields(&detail, &part.Detail)
		detail.scale(part.weight)
		mergeFields(&pool.Detail, &detail)
	}
	return pool
}

// scale leaves the tags alone, which are counts.
func (d *Detail) scale(weight float64) {
	for q := range d.series {
		d.series[q].scale(weight)
	}
	for _, stage := range d.Stages.All() {
		stage.scale(weight)
	}
	for _, trend := range []*Trend{&d.Prompt, &d.Queue, &d.Uncached, &d.Length} {
		for _, s := range trend.series() {
			s.scale(weight)
		}
		for i, band := range trend.Bands {
			trend.Bands[i] = Band{weight * band.Calls, weight * band.X, weight * band.Y}
		}
	}
	for key, bin := range d.Scores.bins {
		bin.Calls, bin.Sum = weight*bin.Calls, weight*bin.Sum
		if d.Scores.bins[key] = bin; weight == 0 {
			delete(d.Scores.bins, key)
		}
	}
}

func (s *Series) scale(weight float64) {
	for g := 0; s.groups != nil && g < seriesGroups; g++ {
		s.groups[g] = Ratio{weight * s.groups[g].Sum, weight * s.groups[g].Base}
	}
}

// Weighted returns the share of the arm's calls that a count makes up, given its design effect.
func (a *Arm) Weighted(count func(*Arm) int64, effect float64) stats.Rate {
	var hits, calls float64
	for _, part := range a.parts() {
		hits, calls = hits+part.weight*float64(count(part.Arm)), calls+part.weight*float64(part.Calls)
	}
	return stats.RateWithEffect(hits, calls, effect)
}

// WeightedAttempts returns the arm's first attempts, and its retries too if asked.
func (a *Arm) WeightedAttempts(retries bool) *Attempts {
	sum := new(Attempts)
	for _, part := range a.parts() {
		if sum.addTimes(&part.First, part.weight); retries {
			sum.addTimes(&part.Retries, part.weight)
		}
	}
	return sum
}

func (a *Attempts) addTimes(other *Attempts, weight float64) {
	a.Started.AddTimes(&other.Started, weight)
	a.Ended.AddTimes(&other.Ended, weight)
	a.Unfinished.AddTimes(&other.Unfinished, weight)
}

// Block is an arm's calls of one phase in one stretch of time.
type Block struct {
	*Bucket
	Start  time.Time
	Weight float64 // of each call
}

// Blocks cuts an arm's calls, phase by phase, into stretches of an hour where there are enough
// of those, or longer ones as the timeline has them. It returns none for a run of under half an hour.
func (t *Tally) Blocks(arm string) (phases [][]Block, length time.Duration) {
	const shortest, longEnough = 5 * 60, 60 * 60
	whole := t.Timeline
	if whole == nil || t.Arms[arm] == nil {
		return nil, 0
	}
	step := whole.step
	for next := nextStep(step); step < longEnough && whole.last*whole.step/next-whole.first*whole.step/next+1 >= stats.FewestBlocks; next = nextStep(step) {
		step = next
	}
	if step < shortest {
		return nil, 0
	}
	parts := t.Arms[arm].parts()
	for i, part := range parts {
		joined := &Timeline{step: step, arms: map[string]map[int64]*Bucket{}}
		from := whole
		if t.Phases != nil {
			from = t.Phases[len(t.Phases)-len(parts)+i].Timeline
		}
		if from != nil && from.step == step {
			joined = from
		} else if from != nil {
			joined.Merge(&Timeline{step: from.step, arms: map[string]map[int64]*Bucket{arm: from.arms[arm]}})
		}
		var blocks []Block
		for start, bucket := range joined.Buckets(arm) {
			if bucket.Calls() > 0 {
				blocks = append(blocks, Block{bucket, start, part.weight})
			}
		}
		phases = append(phases, blocks)
	}
	return phases, time.Duration(step) * time.Second
}

// SplitChanges returns the moments at which the arms' shares of the calls change.
func (t *Tally) SplitChanges() (moments []time.Time) {
	if t.Timeline == nil || t.Pairs != nil {
		return nil
	}
	var calls [][]float64
	effect := 1.0
	for _, name := range t.Timeline.Arms() {
		var counts []float64
		for _, bucket := range t.Timeline.Buckets(name) {
			counts = append(counts, float64(bucket.Calls()))
		}
		calls, effect = append(calls, counts), max(effect, t.Arms[name].First.Started.Clumping())
	}
	for _, i := range stats.SplitChanges(calls, effect) {
		moments = append(moments, time.Unix((t.Timeline.first+int64(i))*t.Timeline.step, 0).UTC())
	}
	return moments
}
