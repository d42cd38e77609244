package ingest

import (
	"log/slog"
	"os"
	"sync"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/callfile"
	"github.com/tailgate-ab/tailgate/internal/live"
	"github.com/tailgate-ab/tailgate/internal/recorder"
	"github.com/tailgate-ab/tailgate/internal/store"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.Main(m)) }

func TestAStartIsFoundWhileAnotherExperimentIsHeldUp(t *testing.T) {
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := store.Open(ctx, testenv.DatabaseURL(t))
	must(err)
	defer db.Close()
	calls, err := recorder.Open(t.TempDir(), db, slog.New(slog.DiscardHandler))
	must(err)
	defer func() { must(calls.Close(ctx)) }()
	catalog := live.NewCatalog(db, nil)
	start := func(name string) (*arms.Experiment, string) {
		saved, err := catalog.Create(ctx, &arms.Experiment{Name: name, Arms: []arms.Arm{{Name: "control"}}}, live.Edit{By: arms.ByAdmin})
		must(err)
		id, _, err := New(catalog, db, calls).Start(&saved.Experiment, Start{})
		must(err)
		return &saved.Experiment, id
	}

	other, _ := start("other")
	locked, release := make(chan struct{}), make(chan struct{})
	var importing sync.WaitGroup
	importing.Go(func() {
		_, _ = db.Import(ctx, other.ID, func(func(*arms.Call, error) bool) { close(locked); <-release })
	})
	defer importing.Wait()
	defer close(release)
	<-locked
	_, _, err = New(catalog, db, calls).Start(other, Start{})
	must(err)

	// A new service remembers no start, as after a restart.
	own, id := start("own")
	record := &callfile.Record{Line: 1, Call: arms.Call{ID: id, Total: arms.Some(100.0)}}
	receipt, err := New(catalog, db, calls).Calls(ctx, nil, own, rowsOf([]*callfile.Record{record}))
	if must(err); receipt.Accepted != 1 {
		t.Errorf("%+v", receipt)
	}
}
