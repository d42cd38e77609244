package live_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/live"
	"github.com/tailgate-ab/tailgate/internal/store"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

var byAdmin = live.Edit{By: arms.ByAdmin}

func openStore(t *testing.T, url string) *store.Store {
	db := must(store.Open(t.Context(), url))
	t.Cleanup(db.Close)
	return db
}

func seeded(name, seed string) *arms.Experiment {
	return &arms.Experiment{Name: name, Seed: seed, Arms: []arms.Arm{{Name: "a", Weight: new(1.0)}, {Name: "b", Weight: new(0.0)}}}
}

func TestARefreshNeverUndoesAChangeMadeMeanwhile(t *testing.T) {
	catalog := live.NewCatalog(openStore(t, testenv.DatabaseURL(t)), nil)
	var done atomic.Bool
	var refreshing errgroup.Group
	for range 2 {
		refreshing.Go(func() (err error) {
			for err == nil && !done.Load() {
				err = catalog.Refresh(t.Context())
			}
			return err
		})
	}
	for i := range 40 {
		saved := must(catalog.Put(t.Context(), seeded("bot", fmt.Sprint(i)), byAdmin))
		if err := catalog.Refresh(t.Context()); err != nil || catalog.Get("bot") == nil || catalog.Get("bot").Version != saved.Version {
			t.Errorf("after version %d it has %+v, and %v", saved.Version, catalog.Get("bot"), err)
		}
	}
	done.Store(true)
	if err := refreshing.Wait(); err != nil {
		t.Error(err)
	}
}

func TestTheFileHoldsAllThatServingNeeds(t *testing.T) {
	path := filepath.Join(t.TempDir(), "experiments.json")
	first := live.NewCatalog(openStore(t, testenv.DatabaseURL(t)), nil)
	must(first.Recall(path))
	for _, seed := range []string{"one", "two"} {
		must(first.Put(t.Context(), seeded("bot", seed), byAdmin))
	}
	if err := first.Refresh(t.Context()); err != nil {
		t.Fatal(err)
	}

	second := live.NewCatalog(nil, nil) // it has no database to ask
	if !must(second.Recall(path)) || second.LinkKey() != first.LinkKey() || second.LinkKey() == [32]byte{} {
		t.Fatal("the key for joining turns is not the same")
	}
	was, is := first.Get("bot"), second.Get("bot")
	phases := must(second.Phases(t.Context(), is))
	if is.Status != was.Status || len(was.Changes(is)) > 0 || phases[0].Experiment.Seed != "one" || phases[0].Experiment.ID != was.ID {
		t.Errorf("it knows %+v with the phases %+v, want %+v", is, phases, was)
	}
	if mode := must(os.Stat(path)).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the file's mode is %v", mode)
	}
}

func TestOfTwoClashingExperimentsSavedAtOnceOnlyOneIsMade(t *testing.T) {
	url := testenv.DatabaseURL(t)
	providers := arms.Providers{"p": {URL: "http://127.0.0.1:1"}}
	servers := []*live.Catalog{live.NewCatalog(openStore(t, url), providers), live.NewCatalog(openStore(t, url), providers)}
	for round := range 10 {
		var saves errgroup.Group
		var errs [2]error
		for i, server := range servers {
			saves.Go(func() error {
				_, errs[i] = server.Put(t.Context(), &arms.Experiment{
					Name: fmt.Sprintf("e%d-%d", round, i), App: fmt.Sprint("app", round), Provider: "p", Arms: []arms.Arm{{Name: "a"}, {Name: "b", Model: "m"}},
				}, byAdmin)
				return errs[i]
			})
		}
		if saves.Wait() == nil || errs[0] != nil && errs[1] != nil {
			t.Fatalf("round %d: %v", round, errs)
		}
	}
}
