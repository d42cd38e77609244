package store

import (
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

func TestOnlyAChangeToTheSplitStartsAPhase(t *testing.T) {
	f := newFixture(t)
	f.save("chat", func(e *arms.Experiment) { e.Description = "first" })
	saved := f.save("chat", func(e *arms.Experiment) {
		e.Description, e.State, e.Reason, e.StateSince = "second", arms.StatePaused, "too slow", noon
		e.Arms = []arms.Arm{{Name: "a", System: new(arms.Text("\x00")), Params: map[string]json.RawMessage{"z": []byte(`{"b":1.0,"a":null}`)}}}
	})
	same(t, "id and phase", []int64{saved.ID, int64(saved.Phase)}, []int64{f.id, 2})

	directory, err := f.anotherServer().Directory(t.Context())
	must(t, err)
	same(t, "experiments", directory.Experiments, map[string]*arms.Experiment{"chat": saved})
	phases, err := f.Phases(t.Context(), f.id)
	must(t, err)
	same(t, "phases", len(phases), 2)
	same(t, "first phase", phases[0].Experiment.Description, "first")
	same(t, "second phase", phases[1].Experiment, *saved)
}

func TestPhasesPastTheLimitAreRefused(t *testing.T) {
	f := newFixture(t)
	call := finished("1", "a", "", 1)
	call.Phase = arms.MaxPhases
	f.importCalls(call)
	f.save("chat", func(e *arms.Experiment) { e.State = arms.StatePaused })
	if _, err := f.Save(t.Context(), "chat", arms.ByAdmin, editing(func(e *arms.Experiment) { e.Seed = "new" })); !isRefusal(err, "limit of 1000 phases") {
		t.Errorf("err = %v", err)
	}
}

func TestConcurrentSavesLoseNoChange(t *testing.T) {
	f := newFixture(t)
	servers := []*fixture{f, f.anotherServer()}
	var saves errgroup.Group
	for i := range 12 {
		saves.Go(func() error {
			_, err := servers[i%2].Save(t.Context(), "new", arms.ByAdmin, editing(func(e *arms.Experiment) { e.Description += "x" }))
			return err
		})
	}
	must(t, saves.Wait())
	same(t, "description", f.save("new", func(*arms.Experiment) {}).Description, strings.Repeat("x", 12))
}

func TestRevisionChangesWithExperimentsAndNothingElse(t *testing.T) {
	f := newFixture(t)
	declined, last := errors.New("declined"), ""
	for _, step := range []struct {
		name    string
		changes bool
		do      func()
	}{
		{"first look", true, func() {}},
		{"calls", false, func() { f.importCalls(finished("1", "a", "", 1)) }},
		{"edit", true, func() { f.save("chat", func(e *arms.Experiment) { e.Description = "x" }) }},
		{"declined edit", false, func() {
			_, err := f.Save(t.Context(), "chat", arms.ByAdmin, func(Stored) (*arms.Experiment, error) { return nil, declined })
			same(t, "error", err.Error(), declined.Error())
		}},
		{"creation", true, func() { f.anotherExperiment("other") }},
		{"deletion", true, func() { must(t, f.Delete(t.Context(), "other", anyVersion)) }},
	} {
		step.do()
		revision, err := f.Revision(t.Context())
		must(t, err)
		same(t, "changed by "+step.name, revision != last, step.changes)
		last = revision
	}
}

func TestDeleteLeavesNothingAndSparesOtherExperiments(t *testing.T) {
	f := newFixture(t)
	other, calls := f.anotherExperiment("other"), manyFinished("call", 10)
	calls[9].Ending, calls[8].Turn = arms.Lost, "turn"
	for _, each := range []*fixture{f, other} {
		each.writeCalls(calls...)
		each.maintainAt(calls[5].StartedAt, 1)
		each.write(Batch{Open: []arms.Call{running("open", "a", "")}, Outcomes: []arms.Outcome{{ID: "x", E2E: arms.Some(1.0)}}, Dropped: 1, Key: "k"})
		_, err := each.ClaimAlert(t.Context(), each.id, 1, "mismatch")
		must(t, err)
	}
	other.write(Batch{Outcomes: []arms.Outcome{{ID: "y", E2E: arms.Some(1.0)}}})
	f.write(Batch{Outcomes: []arms.Outcome{{ID: "y", E2E: arms.Some(1.0)}}})
	f.tally(arms.Filter{Phase: 1})
	must(t, f.Delete(t.Context(), "chat", anyVersion))

	const query = `SELECT table_name::text FROM information_schema.columns WHERE table_schema = current_schema() AND column_name = 'experiment_id'`
	tables, err := collect[string](t.Context(), f.live, query)
	must(t, err)
	same(t, "tables", len(tables), len(shardedTables)+2)
	for _, table := range tables {
		if mine, theirs := f.count(table), other.count(table); mine != 0 || theirs == 0 {
			t.Errorf("%s has %d rows of the deleted experiment and %d of the other", table, mine, theirs)
		}
	}
	_, readErr := f.Tally(t.Context(), f.id, arms.Filter{Phase: 1})
	_, phasesErr := f.Phases(t.Context(), f.id)
	for _, err := range []error{readErr, phasesErr, f.Write(t.Context(), f.id, &Batch{Calls: calls}), f.Delete(t.Context(), "chat", anyVersion)} {
		if !errors.Is(err, ErrNotFound) {
			t.Errorf("err = %v", err)
		}
	}
	same(t, "arms of a new experiment of that name", len(f.anotherExperiment("chat").tally(arms.Filter{}).Arms), 0)
}

func TestOneServerGetsEachAlert(t *testing.T) {
	f := newFixture(t)
	claim := func(phase int) int64 {
		var claims errgroup.Group
		var won atomic.Int64
		for range 6 {
			claims.Go(func() error {
				first, err := f.ClaimAlert(t.Context(), f.id, phase, "mismatch")
				if first {
					won.Add(1)
				}
				return err
			})
		}
		must(t, claims.Wait())
		return won.Load()
	}
	same(t, "claims won", []int64{claim(1), claim(1), claim(2)}, []int64{1, 0, 1})
	must(t, f.ReleaseAlert(t.Context(), f.id, 1, "mismatch"))
	same(t, "claims won after a release", []int64{claim(1), claim(2)}, []int64{1, 0})
}

func TestDistributeKeepsTheCallsAndCanBeRunAgain(t *testing.T) {
	f := (&fixture{t: t, url: testenv.DatabaseURL(t)}).anotherServer().anotherExperiment("chat")
	calls := manyFinished("call", 40)
	f.importCalls(calls[:20]...)
	if err := f.Distribute(t.Context()); isRefusal(err, "CREATE EXTENSION citus") {
		t.Skip("needs a Citus coordinator in TAILGATE_TEST_DATABASE_URL")
	} else {
		must(t, err)
	}
	must(t, f.Distribute(t.Context()))
	f.writeCalls(calls...)
	sameTally(t, "tally", f.anotherServer().tally(arms.Filter{}), foldCalls(calls...))

	const query = `
		SELECT count(*) FROM pg_dist_partition JOIN pg_class ON oid = logicalrelid
		WHERE relnamespace = current_schema()::regnamespace GROUP BY colocationid`
	groups, err := collect[int](t.Context(), f.live, query)
	must(t, err)
	same(t, "tables in each colocated group", groups, []int{len(shardedTables)})
}

func anyVersion(*arms.Experiment) error { return nil }
