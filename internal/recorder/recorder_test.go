package recorder

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/store"
)

type endings = map[string]arms.Ending

// scenario runs on a fake clock.
func scenario(t *testing.T, test func(t *testing.T, dir string, db *fakeStore)) {
	synctest.Test(t, func(t *testing.T) { test(t, filepath.Join(t.TempDir(), "journal"), newFakeStore()) })
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestACrashLeavesOneRecordOfEachCall(t *testing.T) {
	scenario(t, func(t *testing.T, dir string, db *fakeStore) {
		r := mustOpen(t, dir, db, defaults)
		start(r, experiment, running("long")).Token(arms.Some(80.0), arms.Some(95.0))
		slow := running("slow")
		call := start(r, experiment, slow)
		proxy(r, experiment, "stored")
		pass(time.Minute) // the segment with those starts is long gone
		call.End(finish(slow))
		proxy(r, experiment, "journalled")
		start(r, experiment, running("young"))
		must(t, r.Record(experiment, &store.Batch{Open: []arms.Call{*running("the app's own")}}))
		crash(r)

		db.fail(down) // and again, before anything could be stored
		r = mustOpen(t, dir, db, defaults)
		pass(time.Minute)
		if pending := r.Stats().Pending; pending != 5 {
			t.Errorf("%d records are pending, want 5", pending)
		}
		crash(r)

		db.fail(nil)
		r = mustOpen(t, dir, db, defaults)
		flush(t, r)
		db.expect(t, 0, endings{"long": arms.Lost, "young": arms.Lost, "slow": arms.OK, "stored": arms.OK, "journalled": arms.OK})
		if long := db.calls["long"]; long.TTFT != arms.Some(80.0) || !long.Noted || !db.calls["slow"].Noted {
			t.Errorf("the lost call is %+v", long)
		}
		if left := r.Stats(); left != (Stats{}) {
			t.Errorf("left over: %+v", left)
		}
	})
}

func TestRunningCallsAreStoredOnlyWhenTheyChange(t *testing.T) {
	scenario(t, func(t *testing.T, dir string, db *fakeStore) {
		r := mustOpen(t, dir, db, defaults)
		call := start(r, experiment, running("long"))
		pass(time.Second)
		if opened := db.starts(); len(opened) != 1 || opened[0].Ending != arms.Running {
			t.Fatalf("after a second the store has %+v", opened)
		}
		pass(10*time.Minute - time.Second)
		writes := len(db.starts())
		if ran := db.starts()[writes-1].Total.Value; writes > 60 || ran < 600_000/1.1 || ran > 600_000 {
			t.Errorf("in ten minutes it was stored %d times, last as %g ms long", writes, ran)
		}
		for _, id := range numbered(10) {
			proxy(r, experiment, id)
			call.Token(arms.Some(1500.0), arms.Maybe[float64]{})
			pass(time.Second)
		}
		if later := db.starts()[writes:]; len(later) != 1 || later[0].TTFT != arms.Some(1500.0) || r.Stats().InFlight != 1 {
			t.Errorf("after its first token the store got %+v", later)
		}
	})
}

func heapBytes() int64 {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return int64(memory.HeapAlloc)
}

func TestCallsWaitOutADatabaseFault(t *testing.T) {
	for name, fault := range map[string]func(context.Context, int64, *store.Batch) error{"down": down, "hung": hung} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, dir string, db *fakeStore) {
				const calls = 200_000
				db.fail(fault)
				r := mustOpen(t, dir, db, defaults)
				proxy(r, experiment, "first")
				pass(time.Second)
				began, before := time.Now(), heapBytes()
				proxy(r, experiment, numbered(calls-1)...)
				if waited := time.Since(began); waited > 0 || r.Stats().Pending != calls {
					t.Errorf("calls waited %v, with %+v", waited, r.Stats())
				}
				ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
				defer cancel()
				if err := r.Flush(ctx); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("Flush gave %v", err)
				}
				if held := heapBytes() - before; held > 50<<20 {
					t.Errorf("waiting takes %d MiB", held>>20) // all the calls would take over 100
				}
				db.fail(nil)
				if flush(t, r); len(db.calls) != calls {
					t.Errorf("stored %d calls", len(db.calls))
				}
			})
		})
	}
}

func TestAnExperimentThatIsStuckHoldsUpNoOther(t *testing.T) {
	scenario(t, func(t *testing.T, dir string, db *fakeStore) {
		const importing = experiment + 1
		db.fail(func(ctx context.Context, id int64, b *store.Batch) error {
			if id == importing {
				return hung(ctx, id, b)
			}
			return nil
		})
		r := mustOpen(t, dir, db, defaults)
		for i, id := range numbered(300) {
			proxy(r, importing, "waiting "+id)
			proxy(r, experiment, id)
			if pass(time.Second); len(db.calls) != i+1 {
				t.Fatalf("after %d seconds %d calls are stored", i+1, len(db.calls))
			}
		}
		crash(r)
		db.fail(nil)
		if flush(t, mustOpen(t, dir, db, defaults)); len(db.calls) != 600 {
			t.Errorf("%d calls are stored, want 600", len(db.calls))
		}
	})
}

func TestCloseKeepsWhatItCannotStore(t *testing.T) {
	scenario(t, func(t *testing.T, dir string, db *fakeStore) {
		db.fail(down)
		var log bytes.Buffer
		r, err := open(dir, db, slog.New(slog.NewTextHandler(&log, nil)), defaults)
		must(t, err)
		proxy(r, experiment, "a")
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		if must(t, r.Close(ctx)); !strings.Contains(log.String(), "1 records are not stored yet") {
			t.Errorf("Close logged %s", &log)
		}
		db.fail(nil)
		r = mustOpen(t, dir, db, defaults)
		proxy(r, experiment, "b")
		must(t, r.Close(t.Context()))
		db.expect(t, 0, endings{"a": arms.OK, "b": arms.OK})
	})
}

func TestReportedRecordsArriveAsTheyWere(t *testing.T) {
	scenario(t, func(t *testing.T, dir string, db *fakeStore) {
		r := mustOpen(t, dir, db, defaults)
		sent := store.Batch{
			Open: []arms.Call{*running("a")}, Calls: []arms.Call{*finish(running("b"))},
			Outcomes: []arms.Outcome{{ID: "b", E2E: arms.Some(2.5), Score: arms.Some(0.0), Stages: map[string]float64{"retrieval": 40}}},
		}
		must(t, r.Record(experiment, &sent))
		flush(t, r)
		if diff := cmp.Diff(sent, store.Batch{Open: db.opened, Calls: []arms.Call{db.calls["b"]}, Outcomes: db.outcomes}); diff != "" {
			t.Error(diff)
		}
	})
}

func TestDamageIsSkippedAndCountedOnce(t *testing.T) {
	scenario(t, func(t *testing.T, dir string, db *fakeStore) {
		r := mustOpen(t, dir, db, defaults)
		proxy(r, experiment, "before", "corrupt", "after", "torn")
		crash(r)
		segments, _ := filepath.Glob(filepath.Join(dir, "*.log"))
		rewrite(t, segments[0], func(data []byte) []byte {
			data[bytes.LastIndex(data, []byte("corrupt"))] ^= 1
			return data[:len(data)-3]
		})

		db.fail(func(_ context.Context, id int64, b *store.Batch) error { db.keep(id, b); return errDown }) // the answer is lost
		r = mustOpen(t, dir, db, defaults)
		pass(5 * time.Second)
		crash(r)
		db.fail(nil)
		flush(t, mustOpen(t, dir, db, defaults))
		db.expect(t, 2, endings{"before": arms.OK, "corrupt": arms.Lost, "after": arms.OK, "torn": arms.Lost})
	})
}

func TestAFullJournalCountsWhatItDropsEvenOverACrash(t *testing.T) {
	scenario(t, func(t *testing.T, dir string, db *fakeStore) {
		const calls = 1000
		small := defaults
		small.journalBytes = 64 << 10
		db.fail(down)
		r := mustOpen(t, dir, db, small)
		for _, id := range numbered(calls) {
			proxy(r, experiment, id)
			pass(10 * time.Millisecond)
		}
		if err := r.Record(experiment, &store.Batch{Calls: []arms.Call{*finish(running("refused"))}}); !errors.Is(err, ErrFull) {
			t.Errorf("Record gave %v", err)
		}
		pass(time.Second)
		full := r.Stats()
		crash(r)

		db.fail(nil)
		r = mustOpen(t, dir, db, small)
		flush(t, r)
		finished := int64(0)
		for _, c := range db.calls {
			if c.Ending == arms.OK {
				finished++
			}
		}
		if full.Dropped == 0 || full.Bytes > small.dropNoteBytes() || db.dropped() != full.Dropped || finished+full.Dropped != calls {
			t.Errorf("%d calls are stored and %d counted as dropped, after %+v", finished, db.dropped(), full)
		}
	})
}

func TestCallsAreStoredOrCountedWhenTheDiskTakesNothing(t *testing.T) {
	scenario(t, func(t *testing.T, dir string, db *fakeStore) {
		small := defaults
		small.maxUnwritten = 1
		r := mustOpen(t, dir, db, small)
		must(t, os.Rename(dir, dir+".away"))
		proxy(r, experiment, "from memory", "a", "b")
		if err := r.Record(experiment, &store.Batch{Open: []arms.Call{*running("refused")}}); !errors.Is(err, ErrFull) {
			t.Errorf("Record gave %v", err)
		}
		flush(t, r)
		db.expect(t, 2, endings{"from memory": arms.OK})

		long := running("stored while running")
		call := start(r, experiment, long)
		flush(t, r)
		call.End(finish(long))
		proxy(r, experiment, "c")
		must(t, os.Rename(dir+".away", dir))
		proxy(r, experiment, "d")
		flush(t, r)
		db.expect(t, 3, endings{"from memory": arms.OK, "stored while running": arms.OK, "d": arms.OK})
	})
}

func TestARecordThatPanicsTheStoreBlocksNoOther(t *testing.T) {
	scenario(t, func(t *testing.T, dir string, db *fakeStore) {
		db.fail(func(_ context.Context, _ int64, b *store.Batch) error {
			if holds(b, "poison") {
				panic("index out of range")
			}
			return nil
		})
		r := mustOpen(t, dir, db, defaults)
		start(r, experiment, running("open"))
		proxy(r, experiment, "a", "b", "poison", "c")
		must(t, r.Record(experiment, &store.Batch{Outcomes: []arms.Outcome{{ID: "a", Score: arms.Some(1.0)}}}))
		flush(t, r)
		db.expect(t, 1, endings{"a": arms.OK, "b": arms.OK, "c": arms.OK})
		if len(db.opened) != 1 || len(db.outcomes) != 1 {
			t.Errorf("stored %d starts and %d outcomes, want one of each", len(db.opened), len(db.outcomes))
		}
	})
}

func TestRecordsThatABugRefusedAreStoredOnceItIsFixed(t *testing.T) {
	scenario(t, func(t *testing.T, dir string, db *fakeStore) {
		bug := func(ids ...string) func(context.Context, int64, *store.Batch) error {
			return func(_ context.Context, _ int64, b *store.Batch) error {
				if slices.ContainsFunc(ids, func(id string) bool { return holds(b, id) }) {
					panic("index out of range")
				}
				return nil
			}
		}
		db.fail(bug("a", "b", "c"))
		r := mustOpen(t, dir, db, defaults)
		proxy(r, experiment, "a", "b", "c")
		flush(t, r)
		db.expect(t, 3, endings{})
		restart := func(fault func(context.Context, int64, *store.Batch) error) {
			crash(r)
			db.fail(fault)
			r = mustOpen(t, dir, db, defaults)
			pass(time.Minute)
		}
		restart(down)
		restart(bug("b"))
		db.expect(t, 1, endings{"a": arms.OK, "c": arms.OK})
		restart(nil)
		db.expect(t, 0, endings{"a": arms.OK, "b": arms.OK, "c": arms.OK})
		if left := r.refused.bytes.Load(); left != 0 {
			t.Errorf("%d bytes are still set aside", left)
		}
	})
}

type discard struct{ Store }

func (discard) Write(context.Context, int64, *store.Batch) error { return nil }

// With -cpu 1 the time includes delivery, up to the store.
func BenchmarkStartAndEnd(b *testing.B) {
	r := mustOpen(b, b.TempDir(), discard{}, defaults)
	started := running(arms.NewCallID())
	ended := finish(running(started.ID))
	b.ReportAllocs()
	b.ResetTimer()
	for range b.N {
		start(r, experiment, started).End(ended)
	}
	flush(b, r)
}

func TestRecordsForAMissingExperimentAreStoredOnceItTurnsUp(t *testing.T) {
	scenario(t, func(t *testing.T, dir string, db *fakeStore) {
		db.fail(func(context.Context, int64, *store.Batch) error { return store.ErrNotFound })
		r := mustOpen(t, dir, db, defaults)
		proxy(r, experiment, "during the restore")
		flush(t, r)
		db.fail(nil)
		proxy(r, experiment, "after it")
		pass(2 * time.Second)
		db.expect(t, 0, endings{"during the restore": arms.OK, "after it": arms.OK})
	})
}

func TestOnlyAnExperimentWhoseRecordsWaitIsStale(t *testing.T) {
	scenario(t, func(t *testing.T, dir string, db *fakeStore) {
		const importing = experiment + 1
		db.fail(func(ctx context.Context, id int64, b *store.Batch) error {
			if id == importing {
				return hung(ctx, id, b)
			}
			return nil
		})
		r, began := mustOpen(t, dir, db, defaults), time.Now()
		proxy(r, importing, "waiting")
		r.CatchUp(t.Context(), importing)
		if since, stale := r.Stale(importing); !stale || !since.Equal(began) || time.Since(began) > StaleAfter+time.Second {
			t.Errorf("after %v it is stale: %t, since %v", time.Since(began), stale, since)
		}
		proxy(r, experiment, "stored")
		r.CatchUp(t.Context(), experiment)
		if _, stale := r.Stale(experiment); stale {
			t.Error("the other experiment is stale")
		}
		db.expect(t, 0, endings{"stored": arms.OK})
	})
}
