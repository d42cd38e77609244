//go:build unix

package e2e

import (
	"encoding"
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/scripted"
	"github.com/tailgate-ab/tailgate/internal/store"
)

var longFaults = flag.Bool("faults", false, "kill the server 20 times and Postgres 5 times, not 3 times and once")

// mixedLengths has most calls end within a delivery, and some outlast one.
func mixedLengths(number int) scripted.Reply {
	if number%40 == 0 {
		return scripted.Reply{TTFT: 300 * time.Millisecond, Gap: 300 * time.Millisecond, OutputTokens: 5}
	}
	return scripted.Reply{TTFT: 5 * time.Millisecond, Gap: 2 * time.Millisecond, OutputTokens: 5}
}

func TestNoCallIsMissingOrDoubledAfterKills(t *testing.T) {
	kills, killsPerRestart := 3, 3
	if *longFaults {
		kills, killsPerRestart = 20, 4
	}
	const clients = 32
	l := newLedger(t, mixedLengths)
	answered, stop := l.load(t, clients)
	random := rand.New(rand.NewPCG(7, 7))
	for kill := range kills {
		awaitMore(t, answered)
		if kill%killsPerRestart == 1 {
			l.restartPostgres(t, []syscall.Signal{syscall.SIGKILL, syscall.SIGINT, syscall.SIGQUIT}[kill/killsPerRestart%3])
			awaitMore(t, answered)
		}
		time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond) // any moment of a delivery
		l.server.Load().stop(syscall.SIGKILL)
		l.server.Store(serve(t, l.dir, nil))
	}
	awaitMore(t, answered)
	stop()

	endings := l.reconcile(t)
	// A client may have begun its next call a moment before its last one is recorded.
	if endings[arms.Lost] == 0 || endings[arms.Lost] > 2*clients*kills || len(endings) != 2 {
		t.Errorf("the endings are %v: only calls in flight at a kill may be other than ok", endings)
	}
	expectTallyOfRebuild(t, l.postgresFile("url"))
}

func TestSIGTERMLetsCallsFinish(t *testing.T) {
	const clients = 12
	release := make(chan struct{})
	l := newLedger(t, func(int) scripted.Reply {
		select {
		case <-release:
		case <-t.Context().Done():
		}
		return scripted.Reply{Gap: 50 * time.Millisecond, OutputTokens: 10}
	}, "--grace", "5m")
	answers := make(chan bool, clients)
	for range clients {
		go func() { answers <- l.call(t.Context()) }()
	}
	waitUntil(t, "the calls have arrived", func() bool { return l.arrivals() == clients })

	server, code := l.server.Load(), make(chan int, 1)
	go func() { code <- server.stop(syscall.SIGTERM) }()
	waitUntil(t, "the server is stopping", func() bool { return strings.Contains(server.log(), "stopping") })
	close(release)
	for range clients {
		if !<-answers {
			t.Error("a call was cut")
		}
	}
	if got := <-code; got != 0 {
		t.Errorf("exit code %d\n%s", got, server.log())
	}
	if left, _ := filepath.Glob(filepath.Join(l.dir, ".tailgate", "journal", "*.log")); len(left) > 0 {
		t.Errorf("the journal was not emptied: %s", left)
	}
	l.server.Store(serve(t, l.dir, nil))
	if endings := l.reconcile(t); endings[arms.OK] != clients {
		t.Errorf("the endings are %v", endings)
	}
}

func TestACallThatOutlastsTheGraceIsCutAndRecorded(t *testing.T) {
	l := newLedger(t, func(int) scripted.Reply { return scripted.Reply{Hang: true} }, "--grace", "100ms")
	const clients = 12 // enough for both arms
	answers := make(chan bool, clients)
	for range clients {
		go func() { answers <- l.call(t.Context()) }()
	}
	waitUntil(t, "the calls have arrived", func() bool { return l.arrivals() == clients })
	l.server.Load().stop(syscall.SIGTERM)
	for range clients {
		if <-answers {
			t.Error("a call looked complete")
		}
	}
	l.server.Store(serve(t, l.dir, nil))
	if endings := l.reconcile(t); endings[arms.OK] != 0 {
		t.Errorf("the endings are %v", endings)
	}
}

func awaitMore(t *testing.T, count *atomic.Int64) {
	t.Helper()
	goal := count.Load() + 100
	waitUntil(t, "more calls are answered", func() bool { return count.Load() >= goal })
}

// postgresFile returns a file of the embedded Postgres, or nothing if it is missing.
func (l *ledger) postgresFile(name string) string {
	text, _ := os.ReadFile(filepath.Join(l.dir, ".tailgate", "postgres", name))
	return strings.TrimSpace(string(text))
}

// restartPostgres ends the server's own Postgres, and waits for the one that replaces it.
func (l *ledger) restartPostgres(t *testing.T, signal syscall.Signal) {
	t.Helper()
	first, _, _ := strings.Cut(l.postgresFile("data/postmaster.pid"), "\n")
	pid, err := strconv.Atoi(first)
	if err != nil || syscall.Kill(pid, signal) != nil {
		t.Fatalf("cannot signal Postgres, whose id is %q", first)
	}
	waitUntil(t, "Postgres is back", func() bool {
		now := l.postgresFile("data/postmaster.pid")
		return !strings.HasPrefix(now, first+"\n") && strings.HasSuffix(now, "ready")
	})
}

func expectTallyOfRebuild(t *testing.T, database string) {
	t.Helper()
	db, err := store.Open(t.Context(), database)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	directory, err := db.Directory(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	id := directory.Experiments["faults"].ID
	kept, keptErr := db.Tally(t.Context(), id, arms.Filter{})
	rebuildErr := db.Rebuild(t.Context(), id)
	rebuilt, rebuiltErr := db.Tally(t.Context(), id, arms.Filter{})
	if err := errors.Join(keptErr, rebuildErr, rebuiltErr); err != nil {
		t.Fatal(err)
	}
	byBytes := cmp.Transformer("bytes", func(part encoding.BinaryMarshaler) []byte {
		data, _ := part.MarshalBinary()
		return data
	})
	if diff := cmp.Diff(rebuilt, kept, byBytes); diff != "" || len(kept.Arms) != 2 {
		t.Errorf("the tally has %d arms, and differs from a rebuild by:\n%.2000s", len(kept.Arms), diff)
	}
}
