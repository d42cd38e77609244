package recorder

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/store"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

func create(t *testing.T, db *store.Store, name string) int64 {
	t.Helper()
	saved, err := db.Save(t.Context(), name, arms.ByAdmin, func(store.Stored) (*arms.Experiment, error) {
		e := &arms.Experiment{Name: name, Arms: []arms.Arm{{Name: "control"}, {Name: "concise"}}}
		e.SetDefaults()
		e.State = arms.StateRunning
		return e, nil
	})
	must(t, err)
	return saved.ID
}

func TestPostgresGetsAllThatItCanTake(t *testing.T) {
	db, err := store.Open(t.Context(), testenv.DatabaseURL(t))
	must(t, err)
	t.Cleanup(db.Close)
	kept, deleted := create(t, db, "kept"), create(t, db, "deleted")
	must(t, db.Delete(t.Context(), "deleted", func(*arms.Experiment) error { return nil }))

	dir := t.TempDir()
	r := mustOpen(t, dir, db, defaults)
	start(r, kept, running("open at the crash"))
	flush(t, r)
	proxy(r, deleted, "discarded")
	proxy(r, kept, "before")
	must(t, r.Record(kept, &store.Batch{Calls: []arms.Call{*finish(running("Postgres refuses \x00"))}}))
	proxy(r, kept, "after")
	crash(r)
	flush(t, mustOpen(t, dir, db, defaults))

	got := endings{}
	for c, err := range db.Calls(t.Context(), kept, arms.Filter{}) {
		must(t, err)
		got[c.ID] = c.Ending
	}
	sum, err := db.Tally(t.Context(), kept, arms.Filter{})
	must(t, err)
	if want := (endings{"open at the crash": arms.Lost, "before": arms.OK, "after": arms.OK}); !maps.Equal(got, want) || sum.Dropped != 1 {
		t.Errorf("stored %v and dropped %d, want %v and 1", got, sum.Dropped, want)
	}
}

func TestEachExperimentGetsItsPartOfACallAcrossACrash(t *testing.T) {
	db, err := store.Open(t.Context(), testenv.DatabaseURL(t))
	must(t, err)
	t.Cleanup(db.Close)
	planner, answerer, idle := create(t, db, "planner"), create(t, db, "answerer"), create(t, db, "idle")
	dir := t.TempDir()
	r := mustOpen(t, dir, db, defaults)
	begin := func(id, turn string, matching int64) (*RunningCall, *arms.Call) {
		c, parts := running(id), []arms.Part{}
		for _, e := range []int64{planner, answerer, idle} {
			part := arms.Part{Experiment: e, Phase: 1, Arm: "control", Flags: arms.Unmatched}
			if e == matching {
				part.Arm, part.Flags = "concise", 0
			}
			parts = append(parts, part)
		}
		c.Turn = turn
		return r.Start(c, parts), c
	}
	for _, step := range []struct {
		id, turn string
		matching int64
	}{{"plan", "one", planner}, {"answer", "one", answerer}, {"in no turn", "", 0}} {
		call, c := begin(step.id, step.turn, step.matching)
		call.End(finish(c))
	}
	flush(t, r)
	call, c := begin("journalled", "two", planner)
	call.End(finish(c))
	crash(r)
	r = mustOpen(t, dir, db, defaults)
	flush(t, r)
	begin("cut", "three", answerer)
	crash(r)
	flush(t, mustOpen(t, dir, db, defaults))

	for id, want := range map[int64][]string{
		planner:  {"answer control ok", "cut control lost", "journalled concise ok", "plan concise ok"},
		answerer: {"answer concise ok", "cut concise lost", "plan control ok"},
		idle:     {"cut control lost"},
	} {
		var got []string
		for c, err := range db.Calls(t.Context(), id, arms.Filter{}) {
			must(t, err)
			if got = append(got, fmt.Sprint(c.ID, " ", c.Arm, " ", c.Ending)); (c.Arm == "control") != (c.Flags == arms.Unmatched) {
				t.Errorf("%+v", c)
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("stored %q, want %q", got, want)
		}
	}
}
