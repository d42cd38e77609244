package budget

import (
	"context"
	"errors"
	"io"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

const mib = 1 << 20

// fill takes a MiB at a time, for as many requests as are let in.
func fill(ctx context.Context, b *Budget, work Work, name string) (claims []*Claim) {
	for {
		c := b.Claim(ctx, work, name)
		if c.Take(mib) != nil {
			return claims
		}
		claims = append(claims, c)
	}
}

func TestEachAppLeavesRoomForTheNext(t *testing.T) {
	b, refusals := New(64*mib), map[string]int{}
	b.Refused = func(_ Work, name string) { refusals[name]++ }
	for i, want := range []int{48, 12, 3} {
		if name := string(rune('a' + i)); len(fill(t.Context(), b, Calls, name)) != want || refusals[name] != 1 {
			t.Errorf("app %s did not get %d MiB and then one refusal: %v", name, want, refusals)
		}
	}
	if err := b.Claim(t.Context(), Calls, "d").Take(16 << 10); err != nil {
		t.Error(err)
	}
}

func TestSideWorkYieldsToCallsAndNeverTheReverse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, began := New(64*mib), time.Now()
		side := fill(t.Context(), b, Records, "a")
		if waited := time.Since(began); len(side) != 48 || waited != longestWait {
			t.Errorf("side work got %d MiB, and was refused after %s", len(side), waited)
		}
		began = time.Now()
		calls := fill(t.Context(), b, Calls, "a")
		if copies := fill(t.Context(), b, Copies, "a"); len(calls) != 48 || len(copies) != 0 || time.Since(began) != 0 {
			t.Errorf("calls got %d MiB and copies %d, after %s", len(calls), len(copies), time.Since(began))
		}
		for _, c := range side {
			c.Close()
		}
		if got := len(fill(t.Context(), b, Records, "a")); got != 12 {
			t.Errorf("beside the calls, side work got %d MiB", got)
		}
	})
}

func TestRequestsThatGrowTogetherNeitherDeadlockNorOverrun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, began := New(64*mib), time.Now()
		var requests sync.WaitGroup
		var finished atomic.Int64
		for range 500 {
			requests.Go(func() {
				c := b.Claim(t.Context(), Records, "a")
				defer c.Close()
				for _, size := range []int{mib / 4, mib, 20 * mib} {
					if c.Take(size) != nil {
						return
					}
					if _, side := b.Held(); side > 48*mib {
						t.Errorf("%d bytes are held", side)
					}
					time.Sleep(time.Millisecond)
				}
				finished.Add(1)
			})
		}
		requests.Wait()
		if _, side := b.Held(); finished.Load() < 5 || time.Since(began) > time.Second || side != 0 || len(b.accounts) != 0 {
			t.Errorf("%d finished in %s, and %d bytes are left", finished.Load(), time.Since(began), side)
		}
	})
}

func TestARequestLargerThanItsShareRunsAlone(t *testing.T) {
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	b := New(64 * mib)
	fill(gone, b, Calls, "a")[0].Give(46 * mib)
	first, second := b.Claim(gone, Spans, ""), b.Claim(gone, Spans, "")
	if one, two := first.Take(100*mib), second.Take(mib); one != nil || !errors.Is(two, ErrBusy) {
		t.Errorf("the first got %v, and the second %v", one, two)
	}
}

func TestABodyTakesMemoryOnlyAsItArrives(t *testing.T) {
	b := New(DefaultSize)
	stalled := io.MultiReader(strings.NewReader("{"), readerFunc(func([]byte) (int, error) {
		if calls, _ := b.Held(); calls > 256<<10 {
			t.Errorf("one byte holds %d", calls)
		}
		return 0, iotest.ErrTimeout
	}))
	_, err := b.Claim(t.Context(), Calls, "a").ReadAll(stalled, 64*mib, 64*mib)
	if calls, _ := b.Held(); !errors.Is(err, iotest.ErrTimeout) || calls != 0 {
		t.Errorf("%v, and %d bytes are left", err, calls)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestTheCollectorLeavesASmallHeapRoomAndStreamsNoLimitToFight(t *testing.T) {
	for _, c := range []struct {
		live, stacks int64
		percent      int
		limit        int64
	}{{2 * mib, mib, 400, softLimit}, {20 * mib, 2 * mib, 175, softLimit}, {300 * mib, mib, 25, softLimit}, {350 * mib, 256 * mib, 25, softLimit + 1024*mib}} {
		if percent, limit := policy(c.live, c.stacks); percent != c.percent || limit != c.limit {
			t.Errorf("%d MiB live and %d of stacks give %d%% and %d MiB", c.live/mib, c.stacks/mib, percent, limit/mib)
		}
	}
}

func TestTheOperatorsSettingsStandAndTheRestFollowTheHeap(t *testing.T) {
	setting := func(name string) uint64 {
		sample := []metrics.Sample{{Name: name}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	debug.SetGCPercent(77)
	debug.SetMemoryLimit(2048 * mib)
	size := SetUpProcess(func(string) string { return "set" })
	if size != 768*mib || setting("/gc/gogc:percent") != 77 || setting("/gc/gomemlimit:bytes") != 2048*mib {
		t.Errorf("the budget is %d MiB, or a setting changed", size/mib)
	}
	if size := SetUpProcess(func(string) string { return "" }); size != DefaultSize || setting("/gc/gomemlimit:bytes") != softLimit {
		t.Errorf("the budget is %d MiB, or the limit is not set", size/mib)
	}
	live := make([]byte, 128*mib)
	for end := time.Now().Add(time.Minute); setting("/gc/gogc:percent") != 25; runtime.GC() {
		if time.Now().After(end) {
			t.Fatal("the policy did not follow the heap")
		}
	}
	runtime.KeepAlive(live)
}
