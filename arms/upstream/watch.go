package upstream

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// deadlines are an experiment's. Zero turns off the last two.
type deadlines struct{ total, firstToken, idle time.Duration }

// lingerTime is how long a provider may take to close a reply after its last event.
const lingerTime = 5 * time.Second

var errCallerGone = errors.New("the caller hung up")

// expiry is why a call was cancelled when a deadline passed.
type expiry struct {
	deadline arms.Deadline
	limit    time.Duration
}

func (e expiry) Error() string {
	limit := arms.Duration(e.limit)
	switch e.deadline {
	case arms.FirstTokenDeadline:
		return fmt.Sprintf("no token came within the first_token_timeout of %s", limit)
	case arms.IdleDeadline:
		return fmt.Sprintf("no further token came within the idle_timeout of %s", limit)
	default:
		return fmt.Sprintf("the answer was not finished within the timeout of %s", limit)
	}
}

// watch is a call's clock. It cancels the call when a deadline passes or the
// caller leaves. It has one timer, which tokens do not reset: when that fires
// it looks at what has happened since, and sets itself again if need be.
type watch struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	detach func() bool
	start  time.Time

	mu        sync.Mutex
	limits    deadlines
	timer     *time.Timer
	lastToken time.Duration // zero before the first
	heldSince time.Duration // not zero while a write to the caller is under way
}

func (w *watch) begin(caller context.Context, limits deadlines) {
	w.ctx, w.cancel = context.WithCancelCause(context.Background())
	w.detach = context.AfterFunc(caller, func() { w.cancel(errCallerGone) })
	w.mu.Lock()
	defer w.mu.Unlock()
	w.start, w.limits = time.Now(), limits
	due, _ := w.next()
	w.timer = time.AfterFunc(due, w.check)
}

// now is never zero, and follows the monotonic clock.
func (w *watch) now() time.Duration { return max(time.Since(w.start), 1) }

func (w *watch) next() (time.Duration, expiry) {
	due, reason := w.limits.total, expiry{arms.TotalDeadline, w.limits.total}
	if first := w.limits.firstToken; w.lastToken == 0 && first > 0 && first < due {
		return first, expiry{arms.FirstTokenDeadline, first}
	}
	if idle := w.limits.idle; w.lastToken > 0 && idle > 0 {
		quiet := w.lastToken + idle
		if w.heldSince > 0 {
			quiet = w.now() + idle
		}
		if quiet < due {
			return quiet, expiry{arms.IdleDeadline, idle}
		}
	}
	return due, reason
}

func (w *watch) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	due, reason := w.next()
	if left := due - w.now(); left <= 0 {
		w.cancel(reason)
	} else if w.ctx.Err() == nil {
		w.timer.Reset(left)
	}
}

func (w *watch) token(at time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	first := w.lastToken == 0
	if w.lastToken = at; first && w.limits.idle > 0 {
		due, _ := w.next()
		w.timer.Reset(due - at)
	}
}

// blind leaves only the total deadline, for a reply whose tokens cannot be seen.
func (w *watch) blind() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.limits = deadlines{total: w.limits.total}
}

// hold stops the idle clock, or starts it again. While a slow caller holds up a
// write nothing is read, and that is not the provider's silence.
func (w *watch) hold(held bool) {
	if w.limits.idle == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if held {
		w.heldSince = w.now()
		return
	}
	if w.lastToken > 0 {
		w.lastToken += w.now() - w.heldSince
	}
	w.heldSince = 0
}

// linger lets an answered call read to the end of its reply even if the caller
// leaves, as SDKs do at once. Cancelling would cost the next call a new connection.
func (w *watch) linger() {
	w.detach()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.limits = deadlines{total: w.now() + lingerTime}
	w.timer.Reset(lingerTime)
}

func (w *watch) stop() {
	w.detach()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cancel(nil)
	w.timer.Stop()
}
