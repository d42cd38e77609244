//go:build unix

package e2e

import (
	"context"
	"flag"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/internal/scripted"
)

var soak = flag.Duration("soak", 0, "run the soak test for this long, such as 10m; raise -timeout to match")

func TestMemoryStaysFlat(t *testing.T) {
	if *soak == 0 {
		t.Skip("needs -soak")
	}
	l := newLedger(t, func(number int) scripted.Reply {
		switch number % 50 {
		case 1:
			return scripted.Reply{Hang: true} // until its client gives up
		case 2:
			return scripted.Reply{Status: http.StatusInternalServerError}
		}
		return scripted.Reply{TTFT: 200 * time.Millisecond, Gap: 100 * time.Millisecond, OutputTokens: 10}
	})
	var calls sync.WaitGroup
	stop := make(chan struct{})
	calls.Go(func() {
		for arrivals := time.Tick(10 * time.Millisecond); ; {
			select {
			case <-stop:
				return
			case <-arrivals:
			}
			calls.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
				defer cancel()
				l.call(ctx)
			})
		}
	})

	const parts, readings = 5, 21 // the first part is for warming up
	gauges := []string{"process_resident_memory_bytes", "go_memstats_next_gc_bytes", "go_goroutines", "process_open_fds"}
	medians := map[string][]float64{}
	for range parts {
		values := map[string][]float64{}
		for range readings {
			time.Sleep(*soak / parts / readings)
			l.server.Load().run(t, "report", "faults").expect(t, 0)
			for _, name := range gauges {
				values[name] = append(values[name], l.metric(t, name))
			}
		}
		for _, name := range gauges {
			medians[name] = append(medians[name], slices.Sorted(slices.Values(values[name]))[readings/2])
		}
	}
	close(stop)
	calls.Wait()

	for _, name := range gauges {
		t.Logf("%s in each fifth: %.0f", name, medians[name])
		if early, late := medians[name][1], medians[name][parts-1]; late > 1.2*early {
			t.Errorf("%s grew from %.0f to %.0f", name, early, late)
		}
	}
	l.reconcile(t)
}
