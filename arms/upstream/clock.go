package upstream

import (
	"context"
	"errors"
	"fmt"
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

// clock times a call, and cancels its context when a deadline passes or the
// caller leaves. Only the call's own goroutine uses it.
type clock struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	detach func() bool // from the caller
	start  time.Time
	limits deadlines

	total    *time.Timer
	token    *time.Timer   // for the first token and then for each next one; nil if there is no such deadline
	tokenDue time.Duration // when the idle deadline passes; zero before the first token
}

func startClock(caller context.Context, limits deadlines) *clock {
	c := &clock{start: time.Now(), limits: limits}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.detach = context.AfterFunc(caller, func() { c.cancel(errCallerGone) })
	c.total = c.expire(arms.TotalDeadline, limits.total)
	if limits.firstToken > 0 && limits.firstToken < limits.total {
		c.token = c.expire(arms.FirstTokenDeadline, limits.firstToken)
	}
	return c
}

func (c *clock) expire(deadline arms.Deadline, limit time.Duration) *time.Timer {
	return time.AfterFunc(limit, func() { c.cancel(expiry{deadline, limit}) })
}

// now is never zero, and follows the monotonic clock.
func (c *clock) now() time.Duration { return max(time.Since(c.start), 1) }

func (c *clock) sawToken() {
	if c.stopTokenTimer(); c.limits.idle > 0 {
		c.token, c.tokenDue = c.expire(arms.IdleDeadline, c.limits.idle), c.now()+c.limits.idle
	}
}

// stopTokenTimer leaves only the total deadline, until a token is seen.
func (c *clock) stopTokenTimer() {
	if c.token != nil {
		c.token.Stop()
		c.token, c.tokenDue = nil, 0
	}
}

// withIdlePaused runs a write. While a slow caller holds it up nothing is read,
// and that is not the provider's silence.
func (c *clock) withIdlePaused(write func() error) error {
	if c.tokenDue == 0 {
		return write()
	}
	c.token.Stop()
	left := c.tokenDue - c.now()
	err := write()
	c.tokenDue = c.now() + left
	c.token.Reset(left)
	return err
}

// linger lets an answered call read to the end of its reply even if the caller
// leaves, as SDKs do at once. Cancelling would cost the next call a new connection.
func (c *clock) linger() {
	c.detach()
	c.stopTokenTimer()
	c.total.Reset(lingerTime)
}

func (c *clock) stop() {
	c.detach()
	c.stopTokenTimer()
	c.total.Stop()
	c.cancel(nil)
}
