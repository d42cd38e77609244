package store

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(withPostgres{m}, goleak.Cleanup(os.Exit))
}

type withPostgres struct{ *testing.M }

func (m withPostgres) Run() int { return testenv.Main(m.M) }

// noon is when the tests' calls start. Maintenance is given its time, so nothing waits for a clock.
var noon = time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 1, 0).Add(12 * time.Hour)

// fixture is a store with one experiment.
type fixture struct {
	*Store
	t   testing.TB
	url string
	id  int64
}

// newFixture shards the tables if the database has Citus.
func newFixture(t testing.TB) *fixture {
	t.Helper()
	f := (&fixture{t: t, url: testenv.DatabaseURL(t)}).anotherServer()
	if err := f.Distribute(t.Context()); !isRefusal(err, "no Citus extension") {
		must(t, err)
	}
	return f.anotherExperiment("chat")
}

func (f *fixture) anotherServer() *fixture {
	f.t.Helper()
	s, err := Open(f.t.Context(), f.url)
	must(f.t, err)
	f.t.Cleanup(s.Close)
	return &fixture{s, f.t, f.url, f.id}
}

func (f *fixture) anotherExperiment(name string) *fixture {
	f.t.Helper()
	return &fixture{f.Store, f.t, f.url, f.save(name, func(*arms.Experiment) {}).ID}
}

// sharedExperiment returns a new experiment as this server and another see it.
func (f *fixture) sharedExperiment(server *fixture, name string) (one, other *fixture) {
	f.t.Helper()
	one = f.anotherExperiment(name)
	return one, &fixture{server.Store, f.t, f.url, one.id}
}

func (f *fixture) save(name string, edit func(*arms.Experiment)) *arms.Experiment {
	f.t.Helper()
	saved, err := f.Save(f.t.Context(), name, arms.ByAdmin, editing(edit))
	must(f.t, err)
	return saved
}

func editing(edit func(*arms.Experiment)) func(Stored) (*arms.Experiment, error) {
	return func(stored Stored) (*arms.Experiment, error) {
		next := arms.Experiment{Arms: []arms.Arm{{Name: "a"}, {Name: "b"}, {Name: "c"}}}
		if stored.Current != nil {
			next = *stored.Current
		}
		edit(&next)
		return &next, nil
	}
}

func (f *fixture) write(b Batch) {
	f.t.Helper()
	must(f.t, f.Write(f.t.Context(), f.id, &b))
}

func (f *fixture) writeCalls(calls ...arms.Call) {
	f.t.Helper()
	f.write(Batch{Calls: calls})
}

func (f *fixture) importCalls(calls ...arms.Call) int64 {
	f.t.Helper()
	added, err := f.Import(f.t.Context(), f.id, yielding(calls, nil))
	must(f.t, err)
	return added
}

// yielding yields the calls through one reused value, and then the error if there is one.
func yielding(calls []arms.Call, last error) iter.Seq2[*arms.Call, error] {
	return func(yield func(*arms.Call, error) bool) {
		var call arms.Call
		for i := range calls {
			if call = calls[i].Clone(); !yield(&call, nil) {
				return
			}
			clear(call.Tags)
		}
		if last != nil {
			yield(nil, last)
		}
	}
}

func (f *fixture) tally(filter arms.Filter) *tally.Tally {
	f.t.Helper()
	t, err := f.Tally(f.t.Context(), f.id, filter)
	must(f.t, err)
	return t
}

func (f *fixture) calls(filter arms.Filter) (calls []arms.Call) {
	f.t.Helper()
	for call, err := range f.Calls(f.t.Context(), f.id, filter) {
		must(f.t, err)
		calls = append(calls, call.Clone())
	}
	return calls
}

func (f *fixture) maintainAt(now time.Time, retention time.Duration) {
	f.t.Helper()
	must(f.t, f.maintain(f.t.Context(), now, retention))
}

func (f *fixture) count(table string) (n int) {
	f.t.Helper()
	must(f.t, f.live.QueryRow(f.t.Context(), `SELECT count(*) FROM `+table+` WHERE experiment_id = $1`, f.id).Scan(&n))
	return n
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func isRefusal(err error, reason string) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && strings.Contains(refusal.Reason, reason)
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func finished(id, arm, unit string, totalMs float64) arms.Call {
	return arms.Call{ID: id, StartedAt: noon, Phase: 1, Arm: arm, Unit: unit, Ending: arms.OK, Total: arms.Some(totalMs)}
}

func running(id, arm, unit string) arms.Call {
	return arms.Call{ID: id, StartedAt: noon, Phase: 1, Arm: arm, Unit: unit, Ending: arms.Running, Timeout: arms.Some(60_000.0)}
}

func manyFinished(prefix string, n int) []arms.Call {
	calls := make([]arms.Call, n)
	for i := range calls {
		calls[i] = finished(fmt.Sprint(prefix, i), string(rune('a'+i%2)), fmt.Sprint("user", i%50), float64(100+i))
		calls[i].StartedAt = noon.Add(time.Duration(i) * time.Second)
		calls[i].Tags = map[string]string{"region": fmt.Sprint("r", i%3)}
	}
	return calls
}

func ids(calls []arms.Call) (ids []string) {
	for i := range calls {
		ids = append(ids, calls[i].ID)
	}
	return ids
}

// foldCalls is what a file of these calls would give.
func foldCalls(calls ...arms.Call) *tally.Tally {
	folder := tally.NewFolder()
	for i := range calls {
		folder.Add(&calls[i])
	}
	return folder.Tally()
}

// fingerprint is equal for two tallies only if all that they store is.
type fingerprint struct {
	Counts     map[string]tally.Counts
	Bytes      map[string]int64
	Units      map[string]int64
	Crossovers int64
	Timeline   int64
}

func fingerprintOf(t *tally.Tally) fingerprint {
	f := fingerprint{map[string]tally.Counts{}, map[string]int64{}, maps.Clone(t.Units), t.Crossovers, 0}
	maps.DeleteFunc(f.Units, func(_ string, n int64) bool { return n == 0 })
	for _, name := range slices.Sorted(maps.Keys(t.Arms)) {
		data, _ := t.Arms[name].MarshalBinary()
		f.Counts[name], f.Bytes[name] = t.Arms[name].Counts, hash(string(data))
	}
	if t.Timeline != nil {
		data, _ := t.Timeline.MarshalBinary()
		f.Timeline = hash(string(data))
	}
	return f
}

func sameTally(t testing.TB, what string, got, want *tally.Tally) {
	t.Helper()
	same(t, what, fingerprintOf(got), fingerprintOf(want))
	same(t, what+" per call", fingerprintOf(got.Per(arms.PerCall)), fingerprintOf(want.Per(arms.PerCall)))
}
