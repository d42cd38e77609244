package main

import (
	"cmp"
	"iter"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// sizedWorld has repeat users whose log time is the sum of normal parts with these variances: the
// request's size, 0.108 between users and 0.108 within, the user's own 0.036, and noise 0.108.
// Calls time out at about p99, and users wait 30 s on average.
type sizedWorld struct {
	calls  int
	shares []float64 // the variant's, in each phase
	ratio  float64
	hours  float64 // that it lasts; a day if zero

	unsized, irrelevant bool // calls have no size or date; or a size that has no effect
	// In a chat, requests grow with what the user has written, and times also with the earlier answers.
	chat          bool
	answers, more float64 // the variant's answers are so much longer, and its conversations
	drift         float64 // of every arm's log time in later phases
	spells        bool    // each arm has six a day, of ten minutes at 2.5 times
	trap          bool    // the variant is four times slower on the hardest tenth
	asFile        bool    // the phases are not marked
}

const sizedTimeoutMs, sizedPatienceMs = 9000, 30_000

type sizedDraw struct {
	unit, arm, phase int
	bytes, ms, hour  float64
}

// draws yields calls without end. Users come one after another, and make their calls at once.
func (w *sizedWorld) draws(rng *rand.Rand) iter.Seq2[int, sizedDraw] {
	const between, own = 0.32863, 0.18974 // the square roots of 0.108 and 0.036
	hours := cmp.Or(w.hours, 24)
	var slow [2]map[int]bool // by the minute
	for arm := 0; w.spells && arm < 2; arm++ {
		slow[arm] = map[int]bool{}
		for start := 240*rng.ExpFloat64() - 10; start < 60*hours; start += 240 * rng.ExpFloat64() {
			for minute := range 10 {
				slow[arm][int(start)+minute] = true
			}
		}
	}
	return func(yield func(int, sizedDraw) bool) {
		for made, unit := 0, rng.IntN(1e9); ; unit++ {
			progress := float64(made) / float64(w.calls)
			d := sizedDraw{unit: unit, phase: min(int(progress*float64(len(w.shares))), len(w.shares)-1), hour: progress * hours}
			if rng.Float64() < w.shares[d.phase] {
				d.arm = 1
			}
			variant := float64(d.arm)
			size, effect, other := between*rng.NormFloat64(), own*rng.NormFloat64(), between*rng.NormFloat64()
			for turn := range int(math.Ceil((1 + w.more*variant) * math.Exp(1+rng.NormFloat64()))) {
				prompt := size + between*rng.NormFloat64()
				d.bytes = 4000 * math.Exp(prompt)
				if w.irrelevant {
					d.bytes = 4000 * math.Exp(other+between*rng.NormFloat64())
				}
				if w.chat {
					earlier := float64(min(turn, 20))
					d.bytes *= 1 + 0.05*earlier
					prompt += math.Log1p(0.05*earlier+0.1*earlier*(1+w.answers*variant)) - 0.7
				}
				logTime := prompt + effect + between*rng.NormFloat64()
				d.ms = medianMs * math.Exp(logTime+w.drift*float64(min(d.phase, 1))) * (1 + (cmp.Or(w.ratio, 1)-1)*variant)
				if w.trap && d.arm == 1 && logTime > 0.769 {
					d.ms *= 4
				}
				if slow[d.arm][int(60*d.hour)] {
					d.ms *= 2.5
				}
				if made++; !yield(made, d) {
					return
				}
			}
		}
	}
}

func (w *sizedWorld) call(rng *rand.Rand, d *sizedDraw) arms.Call {
	c := arms.Call{
		Arm: "AB"[d.arm : d.arm+1], Unit: strconv.Itoa(d.unit), Ending: arms.OK, Total: arms.Some(d.ms), Noted: true,
	}
	if !w.unsized {
		c.StartedAt, c.RequestBytes = time.Unix(1_800_000_000+int64(3600*d.hour), 0), arms.Some(int64(d.bytes))
	}
	if patience := sizedPatienceMs * rng.ExpFloat64(); patience < min(d.ms, sizedTimeoutMs) {
		c.Ending, c.Total.Value = arms.Abandoned, patience
	} else if d.ms > sizedTimeoutMs {
		c.Ending, c.Total.Value = arms.Timeout, sizedTimeoutMs
	}
	return c
}

// inputs runs the experiment, and reads it at the end or, if live, also after each further 15% of calls.
// It yields the calls so far, and what a report on them is built from.
func (w *sizedWorld) inputs(rng *rand.Rand, how report.Look) iter.Seq2[int, report.Input] {
	return func(yield func(int, report.Input) bool) {
		var folders []*tally.Folder
		var kept []arms.Call
		next := map[report.Look]int{report.Live: min(1000, w.calls), report.Once: w.calls}[how]
		for made, d := range w.draws(rng) {
			if len(folders) == 0 || d.phase == len(folders) && !w.asFile {
				folders = append(folders, tally.NewFolder())
			}
			c := w.call(rng, &d)
			if folders[len(folders)-1].Add(&c); w.asFile {
				kept = append(kept, c)
			}
			if made < next {
				continue
			}
			if !yield(made, w.input(folders, kept, how)) || made == w.calls {
				return
			}
			next = min(next+next*15/100, w.calls)
		}
	}
}

func (w *sizedWorld) input(folders []*tally.Folder, kept []arms.Call, how report.Look) report.Input {
	var periods []report.Period
	for i, folder := range folders {
		e := world{weights: []float64{1 - w.shares[i], w.shares[i]}, statistic: arms.P95}.experiment()
		e.Phase, e.Observational = i+1, w.asFile
		periods = append(periods, report.Period{Experiment: e, Tally: folder.Tally()})
	}
	last := periods[len(periods)-1]
	in := report.Input{Experiment: last.Experiment, Tally: last.Tally, Earlier: periods[:len(periods)-1], Look: how}
	if !w.asFile {
		return in
	}
	periods = nil
	for _, end := range append(report.PeriodStarts(in.Tally), time.Unix(1<<40, 0)) {
		folder := tally.NewFolder()
		for ; len(kept) > 0 && kept[0].StartedAt.Before(end); kept = kept[1:] {
			folder.Add(&kept[0])
		}
		periods = append(periods, report.Period{Experiment: in.Experiment, Tally: folder.Tally()})
	}
	in.SetPeriods(periods)
	return in
}

// as makes a case of the world, which happens if the test passes at any look.
func (w sizedWorld) as(name string, least, most float64, how report.Look, test func(*report.Report) bool) Case {
	if w.shares == nil {
		w.shares = []float64{0.5}
	}
	return caseOf(name, least, most, w.calls, func(rng *rand.Rand) bool {
		for _, in := range w.inputs(rng, how) {
			if test(report.Build(in)) {
				return true
			}
		}
		return false
	})
}

// caseOf makes a case of one trial that draws about that many calls. They stand for its cost in the tests.
func caseOf(name string, least, most float64, calls int, trial func(*rand.Rand) bool) Case {
	own := func(rng *rand.Rand) iter.Seq[*look] {
		return func(yield func(*look) bool) {
			if trial(rng) {
				yield(new(look))
			}
		}
	}
	return Case{name, least, most, world{units: 2 * calls, own: own}, 0, func(*look) [methods]bool { return [methods]bool{Tailgate: true} }}
}
