package replay

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// What a replay puts up with while no call finishes.
const (
	spareFailures = 20 // beyond those of the prompts that were under way together
	mostPauses    = 5
	longestWait   = 2 * time.Minute // the official SDKs' own limit
)

// firstBackOff is the pause after a 429 that names none. It doubles each time.
const firstBackOff = 500 * time.Millisecond

// deferred reports whether the provider only asked for the call to come later.
// That speaks of the replay's load and not of the arm, so it is not measured.
func (r *Reply) deferred() bool {
	return r.Call.Status.Value == http.StatusTooManyRequests && r.RetryAfter > 0
}

// throttle holds all calls back while the provider asks for that, and gives up on
// one that has stopped answering.
type throttle struct {
	mostFailures int

	mu       sync.Mutex
	running  int
	until    time.Time
	deferred map[string]int64 // by arm
	failing  failureStreak
}

func newThrottle(p *Plan) *throttle {
	return &throttle{mostFailures: spareFailures + p.settings.Concurrency*len(p.experiment.Arms), deferred: map[string]int64{}}
}

// failureStreak is what has happened since a call last finished.
type failureStreak struct {
	failures, pauses int
	waited           time.Duration
}

// wait returns when a call may leave. The call's reply must go to note.
func (t *throttle) wait(ctx context.Context) error {
	for ctx.Err() == nil {
		t.mu.Lock()
		left := time.Until(t.until)
		if left <= 0 {
			t.running++
		}
		t.mu.Unlock()
		if left <= 0 {
			return nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(left):
		}
	}
	return ctx.Err()
}

// note takes in a reply, and returns the length of the pause that it starts, if any.
func (t *throttle) note(reply *Reply) (pause time.Duration, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running--
	switch {
	case reply.Call.Ending == arms.OK:
		t.failing = failureStreak{}
		return 0, nil
	case reply.deferred():
		t.deferred[reply.Call.Arm]++
	default:
		t.failing.failures++
	}
	now, wait := time.Now(), reply.RetryAfter
	if wait == 0 && reply.Call.Status.Value == http.StatusTooManyRequests {
		wait = firstBackOff << min(t.failing.pauses, mostPauses)
	}
	if wait > 0 && !now.Before(t.until) {
		pause = wait
		t.failing.pauses++
		t.failing.waited += pause
	}
	if until := now.Add(wait); until.After(t.until) {
		t.until = until
	}
	switch {
	case reply.RetryAfter > longestWait:
		return 0, fmt.Errorf("the provider asks to wait %s, over the limit of %s: %s", arms.Duration(reply.RetryAfter), arms.Duration(longestWait), reply.Problem)
	case t.failing.waited > longestWait, t.failing.pauses > mostPauses && t.running == 0: // running calls may be the cause
		return 0, fmt.Errorf("the provider still refuses %s after several waits (a lower --concurrency may help): %s", reply.Call.Arm, reply.Problem)
	case t.failing.failures >= t.mostFailures:
		return 0, fmt.Errorf("%d calls in a row failed, the last in %s: %s", t.mostFailures, reply.Call.Arm, reply.Problem)
	}
	return pause, nil
}
