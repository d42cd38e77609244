package recorder

import (
	"maps"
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
	r.Start(kept, running("open at the crash"))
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
