package recorder

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/store"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

type suite struct{ *testing.M }

func (s suite) Run() int { return testenv.Main(s.M) }

func TestMain(m *testing.M) { goleak.VerifyTestMain(suite{m}) }

const experiment = 7

var (
	quiet   = slog.New(slog.DiscardHandler)
	errDown = errors.New("connection refused")
)

// fakeStore keeps the store's promises, and fails as a test tells it to.
type fakeStore struct {
	mu       sync.Mutex
	fault    func(context.Context, int64, *store.Batch) error
	calls    map[string]arms.Call
	opened   []arms.Call
	outcomes []arms.Outcome
	drops    map[string]int64
}

func newFakeStore() *fakeStore {
	return &fakeStore{calls: map[string]arms.Call{}, drops: map[string]int64{}}
}

func down(context.Context, int64, *store.Batch) error { return errDown }

func hung(ctx context.Context, _ int64, _ *store.Batch) error {
	<-ctx.Done()
	return ctx.Err()
}

func (s *fakeStore) fail(fault func(context.Context, int64, *store.Batch) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

func (s *fakeStore) Write(ctx context.Context, id int64, b *store.Batch) error {
	plain := &store.Batch{Dropped: b.Dropped, Key: b.Key, Recovered: b.Recovered}
	for r := range recordsOf(id, b) {
		r.addTo(plain)
	}
	b = plain
	s.mu.Lock()
	fault := s.fault
	s.mu.Unlock()
	if fault != nil {
		if err := fault(ctx, id, b); err != nil {
			return err
		}
	}
	s.keep(id, b)
	return nil
}

func (*fakeStore) WasDeleted(context.Context, int64) (bool, error) { return false, nil }

func (*fakeStore) Running(context.Context) ([]int64, error) { return []int64{experiment}, nil }

func (s *fakeStore) keep(id int64, b *store.Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.opened, s.outcomes = append(s.opened, b.Open...), append(s.outcomes, b.Outcomes...)
	for _, c := range b.Calls {
		if earlier, ok := s.calls[c.ID]; !ok || earlier.Ending == arms.Lost {
			s.calls[c.ID] = c
		}
	}
	for _, key := range b.Recovered {
		delete(s.drops, fmt.Sprint(id, key))
	}
	if key := fmt.Sprint(id, b.Key); s.drops[key] == 0 {
		s.drops[key] = b.Dropped
	}
}

func (s *fakeStore) starts() []arms.Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.opened)
}

func (s *fakeStore) dropped() (n int64) {
	for _, count := range s.drops {
		n += count
	}
	return n
}

func (s *fakeStore) expect(t *testing.T, dropped int64, want map[string]arms.Ending) {
	t.Helper()
	got := map[string]arms.Ending{}
	for id, c := range s.calls {
		got[id] = c.Ending
	}
	if !maps.Equal(got, want) || s.dropped() != dropped {
		t.Fatalf("stored %v and dropped %d, want %v and %d", got, s.dropped(), want, dropped)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t testing.TB, dir string, db Store, s settings) *Recorder {
	t.Helper()
	r, err := open(dir, db, quiet, s)
	must(t, err)
	t.Cleanup(func() { crash(r) })
	return r
}

// crash leaves on disk what kill -9 would.
func crash(r *Recorder) {
	r.stop()
	r.workers.Wait()
	r.journal.close()
	r.refused.close()
	r.unkept.file.Close()
}

func flush(t testing.TB, r *Recorder) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	must(t, r.Flush(ctx))
	if pending := r.Stats().Pending; pending != 0 {
		t.Fatalf("%d records are pending after a flush", pending)
	}
}

func running(id string) *arms.Call {
	return &arms.Call{
		ID: id, StartedAt: time.Now(), Phase: 1, Arm: "control", Unit: "user-81723", Ending: arms.Running, Streamed: true,
		Source: arms.FromProxy, Model: "gpt-5", Timeout: arms.Some(600_000.0), InFlight: arms.Some[int64](31),
	}
}

func finish(c *arms.Call) *arms.Call {
	c.Ending, c.FinishReason, c.Status = arms.OK, "stop", arms.Some[int64](200)
	c.TTFT, c.FirstAnswer, c.ITL, c.Stall, c.Total = arms.Some(210.5), arms.Some(210.5), arms.Some(9.8), arms.Some(31.0), arms.Some(1204.2)
	c.InputTokens, c.OutputTokens = arms.Some[int64](812), arms.Some[int64](100)
	return c
}

func proxy(r *Recorder, experimentID int64, ids ...string) {
	for _, id := range ids {
		c := running(id)
		start(r, experimentID, c).End(finish(c))
	}
}

func numbered(n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = fmt.Sprintf("call-%06d", i)
	}
	return ids
}

func holds(b *store.Batch, id string) bool {
	return slices.ContainsFunc(b.Calls, func(c arms.Call) bool { return c.ID == id })
}

func rewrite(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, change(data), 0o600))
}

// start notes a call that is in one experiment.
func start(r *Recorder, experimentID int64, c *arms.Call) *RunningCall {
	return r.Start(c, []arms.Part{{Experiment: experimentID, Phase: c.Phase, Arm: c.Arm}})
}
