package store

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

var (
	wholePhases = []arms.Filter{{Phase: 1}, {Phase: 2}}
	allPhases   = arms.Filter{Phase: arms.AllPhases}
	// Some of these have stored tallies, some never do, and customers have or lack them by chance.
	narrowFilters = []arms.Filter{
		{Phase: 1, Tags: map[string]string{"region": "eu"}},
		{Phase: 1, Tags: map[string]string{"region": ""}},
		{Phase: 1, Tags: map[string]string{"customer": "3"}},
		{Phase: 1, Tags: map[string]string{"customer": "17"}},
		{Phase: 1, Tags: map[string]string{"region": "us", "customer": "5"}},
		{Phase: 1, Since: noon.Add(30 * time.Minute)},
		{Phase: 1, Until: noon.Add(40 * time.Minute), Source: arms.FromApp},
	}
)

func (f *fixture) checkTallies(m *model, filters ...arms.Filter) {
	f.t.Helper()
	for _, filter := range filters {
		sameTally(f.t, fmt.Sprintf("tally of %+v", filter), f.tally(filter), m.folder(filter, "").Tally())
	}
}

func (f *fixture) checkTimeline(m *model) {
	f.t.Helper()
	for _, per := range []arms.Per{arms.PerTurn, arms.PerCall} {
		timeline, err := f.Timeline(f.t.Context(), f.id, per)
		must(f.t, err)
		sameTally(f.t, "timeline", &tally.Tally{Timeline: timeline}, &tally.Tally{Timeline: m.folder(allPhases, "").Tally().Per(per).Timeline})
	}
}

// folder has joined the calls of the filter's phase.
func (m *model) folder(filter arms.Filter, by string) *tally.Folder {
	folder := tally.NewFolder()
	folder.Filter, folder.By = filter, by
	for _, c := range m.passing(arms.Filter{Phase: filter.Phase}) {
		folder.Add(&c)
	}
	return folder
}

func (f *fixture) checkBreakdown(m *model, filter arms.Filter, tag string) {
	f.t.Helper()
	byValue := m.folder(filter, tag).Segments()
	got, err := f.TallyBy(f.t.Context(), f.id, filter, tag)
	must(f.t, err)
	same(f.t, "values of "+tag, len(got), len(byValue))
	for value, want := range byValue {
		for _, view := range []*tally.Tally{want, cmp.Or(want.PerCall, want)} {
			view.Timeline = nil
			for _, arm := range view.Arms {
				arm.Detail.Tags = tally.Named[tally.TagValues]{}
			}
		}
		sameTally(f.t, tag+"="+value, got[value], want)
	}
}

func (f *fixture) checkCalls(m *model, filter arms.Filter) {
	f.t.Helper()
	got := f.calls(filter)
	slices.SortFunc(got, func(a, b arms.Call) int { return strings.Compare(a.ID, b.ID) })
	want := slices.DeleteFunc(m.passing(filter), func(c arms.Call) bool { return c.Ending == arms.Running })
	same(f.t, "ids of calls", ids(got), ids(want))
	same(f.t, "calls", fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
}

func (f *fixture) checkAll(m *model) {
	f.t.Helper()
	f.checkTallies(m, slices.Concat(wholePhases, narrowFilters)...)
	f.checkTimeline(m)
	f.checkBreakdown(m, wholePhases[0], "region")
	f.checkBreakdown(m, wholePhases[0], "customer")
	f.checkBreakdown(m, narrowFilters[5], "region")
	f.checkCalls(m, allPhases)
	f.checkCalls(m, narrowFilters[6])
}

// The servers look at random moments, so their cached tallies fall behind by varying amounts.
func TestEveryServersTallyEqualsAFoldOfTheCallsWhateverOrderRecordsComeIn(t *testing.T) {
	first := newFixture(t)
	second := first.anotherServer()
	for seed := range uint64(6) {
		t.Logf("seed %d", seed)
		one, other := first.sharedExperiment(second, fmt.Sprint("seed", seed))
		r, m := traffic{rand.New(rand.NewPCG(seed, 1)), 40 << (seed % 4)}, newModel()
		var sent []Batch
		for range 40 {
			f := pick(r, one, other)
			switch step := r.IntN(20); {
			case step < 11 || len(sent) == 0:
				sent = append(sent, r.batch())
				f.write(sent[len(sent)-1])
				m.write(sent[len(sent)-1])
			case step < 13:
				again := pick(r, sent...)
				f.write(again)
				m.write(again)
			case step < 15:
				calls := several(r, r.ended)
				f.importCalls(calls...)
				m.write(Batch{Calls: calls})
			case step < 19:
				now := noon.Add(time.Duration(r.IntN(3600)) * time.Second)
				f.loseAndFold(now)
				m.loseOverdue(now)
			default:
				must(t, f.Rebuild(t.Context(), one.id))
			}
			if r.IntN(4) == 0 {
				pick(r, one, other).checkAll(m)
			}
		}
		one.checkAll(m)
		must(t, one.Rebuild(t.Context(), one.id))
		other.checkAll(m)
	}
}

// loseAndFold is maintenance that leaves waiting outcomes alone, and folds however little is new.
func (f *fixture) loseAndFold(now time.Time) {
	f.t.Helper()
	ctx := f.t.Context()
	must(f.t, change(ctx, f.live, f.id, waitForLock, func(w *writer) error {
		_, err := w.loseOverdue(ctx, now.Add(-lostGrace))
		return err
	}))
	must(f.t, f.foldNow())
}

func (f *fixture) foldNow() error {
	ctx := f.t.Context()
	return change(ctx, f.live, f.id, waitForLock, func(w *writer) error {
		_, err := w.foldDue(ctx, time.Now().Add(foldThreshold*time.Second))
		return err
	})
}

func TestWholePhasesStayTrueWhateverRetentionRemoves(t *testing.T) {
	first := newFixture(t)
	for seed := range uint64(4) {
		t.Logf("seed %d", seed)
		f := first.anotherExperiment(fmt.Sprint("seed", seed))
		r, m := traffic{rand.New(rand.NewPCG(seed, 2)), 150}, newModel()
		removed := map[string]bool{}
		for round := range 24 {
			b := r.batch()
			f.write(b)
			b.Calls = slices.DeleteFunc(b.Calls, func(c arms.Call) bool { return removed[c.ID] })
			b.Outcomes = slices.DeleteFunc(b.Outcomes, func(o arms.Outcome) bool { return removed[o.ID] })
			m.write(b)
			if r.IntN(3) == 0 {
				must(t, f.foldNow())
			}
			if r.IntN(3) == 0 {
				f.removeBefore(noon.Add(time.Duration(round)*time.Minute), m, removed)
			}
			f.checkTallies(m, pick(r, wholePhases...), narrowFilters[5])
		}
		f.checkTimeline(m)
		f.anotherServer().checkTallies(m, wholePhases...)
		if same(t, "calls removed", f.count("removed_calls"), len(removed)); len(removed) == 0 {
			t.Fatal("nothing was removed")
		}
	}
}

func (f *fixture) removeBefore(cutoff time.Time, m *model, removed map[string]bool) {
	ctx := f.t.Context()
	must(f.t, change(ctx, f.live, f.id, waitForLock, func(w *writer) error {
		_, err := w.removeOldest(ctx, cutoff)
		return err
	}))
	for id, c := range m.calls {
		if c.Ending != arms.Running && !c.StartedAt.IsZero() && c.StartedAt.Before(cutoff) {
			removed[id] = true
		}
	}
}

func TestConcurrentServersKeepTheTallyEqualToARebuild(t *testing.T) {
	first := newFixture(t)
	servers := []*fixture{first, first.anotherServer(), first.anotherServer()}
	filters := slices.Concat(wholePhases, narrowFilters)
	var work errgroup.Group
	for i := range 2 * len(servers) {
		f, r := servers[i/2], traffic{rand.New(rand.NewPCG(uint64(i), 3)), 400}
		work.Go(func() (err error) {
			for range 50 {
				switch b := r.batch(); r.IntN(8) {
				case 0:
					err = f.maintain(t.Context(), noon.Add(time.Duration(r.IntN(3600))*time.Second), 0)
				case 1:
					_, err = f.Import(t.Context(), f.id, yielding(b.Calls, nil))
				case 2, 3, 4:
					_, err = f.Tally(t.Context(), f.id, pick(r, filters...))
				default:
					err = f.Write(t.Context(), f.id, &b)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	must(t, work.Wait())
	first.maintainAt(noon.Add(2*time.Hour), 0)

	m := newModel()
	m.write(Batch{Calls: first.calls(allPhases)})
	same(t, "rows, one for each id", first.count("calls"), len(m.calls))
	for _, f := range servers {
		f.checkTallies(m, filters...)
	}
	must(t, first.Rebuild(t.Context(), first.id))
	servers[1].checkTallies(m, filters...)
}
