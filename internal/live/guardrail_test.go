package live_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/config"
	"github.com/tailgate-ab/tailgate/internal/live"
	"github.com/tailgate-ab/tailgate/internal/recorder"
	"github.com/tailgate-ab/tailgate/internal/store"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.Main(m)) }

// fleet is several servers' watchers on one database and one webhook.
type fleet struct {
	t          *testing.T
	watchers   []*live.Watcher
	experiment *arms.Experiment

	mu       sync.Mutex
	down     bool
	messages []string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFleet(t *testing.T, guardrails string) *fleet {
	f := &fleet{t: t}
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.down {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		f.messages = append(f.messages, gjson.GetBytes(must(io.ReadAll(r.Body)), "text").Str)
	}))
	t.Cleanup(hook.Close)
	db := must(store.Open(t.Context(), testenv.DatabaseURL(t)))
	t.Cleanup(db.Close)
	for range 3 {
		experiments := live.NewCatalog(db, nil)
		calls := must(recorder.Open(t.TempDir(), db, slog.New(slog.DiscardHandler)))
		t.Cleanup(func() { _ = calls.Close(context.Background()) })
		f.watchers = append(f.watchers, &live.Watcher{
			Catalog: experiments, Store: db, Reporter: live.NewReporter(experiments, db, calls), Log: slog.New(slog.DiscardHandler),
			Webhook: &live.Webhook{URL: hook.URL, PublicURL: "https://tailgate.example"},
		})
	}
	text := "experiments: [{name: bot, guardrails: [" + guardrails + "], arms: [{name: control}, {name: <!channel>}]}]"
	wanted := &must(config.Read(config.DefaultPath, func(string) ([]byte, error) { return []byte(text), nil })).Experiments[0]
	f.experiment = &must(f.watchers[0].Catalog.Put(t.Context(), wanted, live.Edit{By: arms.ByAdmin})).Experiment
	return f
}

// record stores 2,000 calls, of which the variant's are changed.
func (f *fleet) record(change func(i int, call *arms.Call)) {
	var batch store.Batch
	for i := range 2000 {
		call := arms.Call{ID: arms.NewCallID(), StartedAt: time.Now(), Phase: 1, Arm: f.experiment.Arms[i%2].Name, Ending: arms.OK, Noted: true, Total: arms.Some(1000 + float64(i/2%100))}
		if i%2 == 1 {
			change(i/2, &call)
		}
		batch.Calls = append(batch.Calls, call)
	}
	if err := f.watchers[0].Store.Write(f.t.Context(), f.experiment.ID, &batch); err != nil {
		f.t.Fatal(err)
	}
}

// check lets all watchers look at once, twice, and checks the state and the number of messages so far.
func (f *fleet) check(state arms.State, messages int) {
	f.t.Helper()
	for range 2 {
		var checks sync.WaitGroup
		for _, w := range f.watchers {
			checks.Go(func() {
				if err := cmp.Or(w.Catalog.Refresh(f.t.Context()), w.Check(f.t.Context())); err != nil && !f.down {
					f.t.Error(err)
				}
			})
		}
		checks.Wait()
	}
	if got := f.watchers[0].Catalog.Get("bot").State; got != state || len(f.messages) != messages {
		f.t.Fatalf("%s with the messages %q; want %s with %d", got, f.messages, state, messages)
	}
}

func timeOutATenth(i int, call *arms.Call) {
	if i%10 == 0 {
		call.Ending, call.Total = arms.Timeout, arms.Some(9000.0)
	}
}

func TestABrokenGuardrailPausesAndAlertsOnceAcrossServers(t *testing.T) {
	f := newFleet(t, "unfinished <= +1pp, total.p95 <= +10%")
	f.check(arms.StateRunning, 0)
	f.record(timeOutATenth)
	f.check(arms.StatePaused, 1)
	for _, want := range []string{"paused bot", "Reject ", "&lt;!channel&gt;", "https://tailgate.example/experiments/bot"} {
		if !strings.Contains(f.messages[0], want) {
			t.Errorf("want %q in %q", want, f.messages[0])
		}
	}

	applied := *f.experiment
	applied.Status = arms.Status{}
	must(f.watchers[1].Catalog.Put(t.Context(), &applied, live.Edit{By: arms.ByAdmin}))
	f.check(arms.StatePaused, 1)

	must(f.watchers[1].Catalog.SetState(t.Context(), "bot", arms.StateRunning, "", live.Edit{By: arms.ByAdmin}))
	f.check(arms.StateRunning, 1)
	f.record(timeOutATenth)
	f.check(arms.StatePaused, 2)
}

func TestAnArmWithinItsGuardrailRuns(t *testing.T) {
	f := newFleet(t, "total.p50 <= +10%")
	f.record(func(_ int, call *arms.Call) { call.Total.Value *= 1.05 })
	f.check(arms.StateRunning, 0)
}

func TestAMismatchAlertsOnceAndPausesNothing(t *testing.T) {
	f := newFleet(t, "")
	f.record(timeOutATenth)
	f.check(arms.StateRunning, 1)
	if !strings.Contains(f.messages[0], "mismatch (timeouts)") {
		t.Errorf("message: %s", f.messages[0])
	}
}

func TestAPauseDoesNotWaitForTheWebhook(t *testing.T) {
	f := newFleet(t, "total.p50 <= +10%")
	f.record(func(_ int, call *arms.Call) { call.Total.Value *= 2 })
	f.down = true
	f.check(arms.StatePaused, 0)
	f.down = false
	f.check(arms.StatePaused, 1)
}

func TestRetentionDoesNotBringBackTheCallsFromBeforeAResume(t *testing.T) {
	f := newFleet(t, "unfinished <= +1pp")
	f.record(timeOutATenth)
	f.check(arms.StatePaused, 1)
	must(f.watchers[0].Catalog.SetState(t.Context(), "bot", arms.StateRunning, "", live.Edit{By: arms.ByAdmin}))
	f.record(func(int, *arms.Call) {})
	if err := f.watchers[0].Store.Maintain(t.Context(), time.Microsecond); err != nil {
		t.Fatal(err)
	}
	_, err := f.watchers[0].Reporter.Report(t.Context(), "bot", live.Query{Filter: arms.Filter{Since: f.watchers[0].Catalog.Get("bot").StateSince}})
	if _, refused := errors.AsType[*store.Refusal](err); !refused {
		t.Fatalf("retention has not passed the resume: %v", err)
	}
	f.check(arms.StateRunning, 1)

	f.record(func(i int, call *arms.Call) {
		call.StartedAt = call.StartedAt.Add(time.Minute) // clear of the step that follows the cutoff
		timeOutATenth(i, call)
	})
	f.check(arms.StatePaused, 2)
}

func TestErrorsInEveryArmAlertOnceWithTheirStatus(t *testing.T) {
	f := newFleet(t, "")
	var batch store.Batch
	for i := range 40 {
		batch.Calls = append(batch.Calls, arms.Call{
			ID: arms.NewCallID(), StartedAt: time.Now(), Phase: 1, Arm: f.experiment.Arms[i%2].Name, Ending: arms.Error, Status: arms.Some[int64](401),
		})
	}
	if err := f.watchers[0].Store.Write(t.Context(), f.experiment.ID, &batch); err != nil {
		t.Fatal(err)
	}
	if f.check(arms.StateRunning, 1); !strings.Contains(f.messages[0], "bot is broken. Fix the errors first") || !strings.Contains(f.messages[0], "status 401") {
		t.Errorf("message: %s", f.messages[0])
	}
}

func TestAnArmWhoseCallsAllHangIsPausedLongBeforeTheirTimeout(t *testing.T) {
	f := newFleet(t, "unfinished <= +2pp")
	send := func(ran time.Duration) {
		var batch store.Batch
		for range 40 {
			call := arms.Call{ID: arms.NewCallID(), StartedAt: time.Now().Add(-ran), Phase: 1, Arm: "control", Ending: arms.OK, Noted: true, Total: arms.Some(9000.0)}
			batch.Calls = append(batch.Calls, call)
			call.ID, call.Arm, call.Ending, call.Timeout = arms.NewCallID(), f.experiment.Arms[1].Name, arms.Running, arms.Some(600_000.0)
			call.Total = arms.Milliseconds(ran)
			batch.Open = append(batch.Open, call)
		}
		if err := f.watchers[0].Store.Write(t.Context(), f.experiment.ID, &batch); err != nil {
			t.Fatal(err)
		}
	}
	send(10 * time.Second)
	f.check(arms.StateRunning, 0)
	send(time.Minute)
	if f.check(arms.StatePaused, 1); !strings.Contains(f.messages[0], "40 still running long after the rest") {
		t.Errorf("message: %s", f.messages[0])
	}
}
