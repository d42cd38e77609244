package main

import (
	"cmp"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

const (
	medianMs = 2000
	// spread is the standard deviation of log time. Half its square is the unit's, and half the call's.
	spread = math.Sqrt2 / 2
)

// world describes an experiment. What is left zero is the plain case: two even
// arms of repeat users, with lognormal times and no faults.
type world struct {
	units     int
	weights   []float64
	metric    arms.Metric // of the primary measure
	statistic arms.Statistic
	ratio     float64 // of every other arm's times to control's

	calls  func(rng *rand.Rand, unit, arm int) int
	time   func(d *draw) float64 // before the ratio
	fate   func(rng *rand.Rand, d *draw)
	record record
	// own, if set, makes the looks in place of all else.
	own func(*rand.Rand) iter.Seq[*look]

	noted     bool // calls are recorded at their start
	inTurn    bool // units go to the arms in turn, and not at random
	paired    bool // every unit is in every arm
	returning bool // a unit's calls are spread over the whole experiment
}

// draw is one simulated call.
type draw struct {
	unit, arm int
	hardness  float64 // standard normal, and shared in part by a unit's calls
	when      float64 // the unit's place in the experiment, from 0 to 1
	ms        float64
	ending    arms.Ending // empty if the call was never recorded
}

func repeatUser(rng *rand.Rand, _, _ int) int { return int(math.Ceil(math.Exp(1 + rng.NormFloat64()))) }
func lognormal(d *draw) float64               { return timeAt(d.hardness) }
func timeAt(hardness float64) float64         { return medianMs * math.Exp(spread*hardness) }

func (w world) withDefaults() world {
	if w.weights == nil {
		w.weights = []float64{0.5, 0.5}
	}
	if w.calls == nil {
		w.calls = repeatUser
	}
	if w.time == nil {
		w.time = lognormal
	}
	w.statistic, w.ratio = cmp.Or(w.statistic, arms.P95), cmp.Or(w.ratio, 1)
	return w
}

// draws returns the recorded calls in order of arrival.
func (w world) draws(rng *rand.Rand) []draw {
	draws := make([]draw, 0, 6*w.units)
	for unit := range w.units {
		effect := rng.NormFloat64()
		for arm, last := w.armsOf(rng, unit); arm <= last; arm++ {
			for range w.calls(rng, unit, arm) {
				draws = append(draws, draw{
					unit: unit, arm: arm, ending: arms.OK,
					hardness: (effect + rng.NormFloat64()) / math.Sqrt2, when: float64(unit) / float64(w.units),
				})
				w.play(rng, &draws[len(draws)-1])
			}
		}
	}
	if w.returning {
		rng.Shuffle(len(draws), func(i, j int) { draws[i], draws[j] = draws[j], draws[i] })
	}
	return slices.DeleteFunc(draws, func(d draw) bool { return d.ending == "" })
}

func (w world) armsOf(rng *rand.Rand, unit int) (first, last int) {
	switch {
	case w.paired:
		return 0, len(w.weights) - 1
	case w.inTurn:
		return unit % len(w.weights), unit % len(w.weights)
	}
	for point := rng.Float64(); first < len(w.weights)-1 && point >= w.weights[first]; first++ {
		point -= w.weights[first]
	}
	return first, first
}

func (w world) play(rng *rand.Rand, d *draw) {
	if d.ms = w.time(d); d.arm > 0 {
		d.ms *= w.ratio
	}
	if w.fate != nil {
		w.fate(rng, d)
	}
}

// look is the data at one reading, and the report on it.
type look struct {
	world
	draws []draw
	*report.Report
	usualSettled bool // it has happened to both usual methods, so they need no more looks
}

// looks runs the experiment once, and reads it that many times at even steps.
func (w world) looks(rng *rand.Rand, how report.Look, count int) iter.Seq[*look] {
	if w.own != nil {
		return w.own(rng)
	}
	w = w.withDefaults()
	return func(yield func(*look) bool) {
		experiment, draws, folder := w.experiment(), w.draws(rng), tally.NewFolder()
		if w.paired {
			folder.KeepPairs()
		}
		// Fresh names put the units in different groups in each run.
		units, firstName := make([]string, w.units), rng.IntN(1e9)
		for unit := range units {
			units[unit] = strconv.Itoa(firstName + unit)
		}
		var call arms.Call
		for i := range count {
			seen := draws[:len(draws)*(i+1)/count]
			for j := len(draws) * i / count; j < len(seen); j++ {
				d := &seen[j]
				call = arms.Call{Arm: experiment.Arms[d.arm].Name, Unit: units[d.unit], Ending: d.ending, Total: arms.Some(d.ms), Noted: w.noted}
				w.add(folder, rng, d, &call)
			}
			if !yield(&look{world: w, draws: seen, Report: report.Build(report.Input{Experiment: experiment, Tally: folder.Tally(), Look: how})}) {
				return
			}
		}
	}
}

func (w *world) add(folder *tally.Folder, rng *rand.Rand, d *draw, call *arms.Call) {
	if w.record != nil {
		if earlier := w.record(rng, d, call); earlier != nil {
			folder.AddWhole(append(earlier, call))
			return
		}
	}
	folder.Add(call)
}

func (w world) experiment() *arms.Experiment {
	e := &arms.Experiment{Name: "calibration", Primary: arms.Measure{Metric: cmp.Or(w.metric, arms.Total), Statistic: w.statistic}}
	for i := range w.weights {
		e.Arms = append(e.Arms, arms.Arm{Name: string(rune('A' + i)), Weight: &w.weights[i]})
	}
	e.SetDefaults()
	return e
}
