package upstream

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
)

// Listener follows a call. Its methods are called one at a time, before Do returns.
type Listener interface {
	// Head comes at most once, before any Write.
	Head(status int, header http.Header)
	// Write passes on part of the reply, which must be sent at once if more may
	// follow. An error means that the caller has gone.
	Write(part []byte, more bool) error
	// Token comes after the first token, and the first answer, has been written.
	Token(record *arms.Call)
	// End comes exactly once, before the last event of a whole reply is written.
	End(record *arms.Call)
}

// Result is what a call leaves besides its record.
type Result struct {
	// Failure is set when no reply reached the listener, and the caller is still there.
	Failure *Error
	// Cut is true when the reply began and was not finished. The caller's
	// connection must be broken, since SDKs take a tidy end for success.
	Cut bool
	// Problem says why the ending is not OK. It may be the provider's message,
	// which may quote the prompt or the caller's key: show it to the caller, and no one else.
	Problem string
	// RetryAfter is how long the provider asked callers to wait, or 0.
	RetryAfter time.Duration
}

// exchange is a call in progress.
type exchange struct {
	*Call
	caller   context.Context
	listener Listener
	clock    *clock
	meter    dialect.Meter
	pace     pace
	reply    *http.Response
	result   Result

	begun    bool // the listener has the head
	complete bool // the reply's last event, or all of its body, has come
	unread   bool // part of it was passed on without being read
}

// Do sends the call and follows it to its end. Cancelling ctx abandons it; if
// the cause is http.ErrServerClosed, it is lost. The listener may be nil.
func (c *Call) Do(ctx context.Context, listener Listener) Result {
	if listener == nil {
		listener = nobody{}
	}
	x := &exchange{Call: c, caller: ctx, listener: listener, meter: c.dialect.NewMeter()}
	c.provider.inFlight.Add(1)
	x.clock = startClock(ctx, c.limits)
	defer x.clock.stop()
	defer x.end(errors.ErrUnsupported) // only a panic leaves the call open

	reply, err := c.send(x.clock.ctx)
	if err != nil {
		x.stop(err)
		return x.result
	}
	defer reply.Body.Close()
	x.reply, c.Record.Status = reply, arms.Some(int64(reply.StatusCode))
	if reply.StatusCode != http.StatusOK {
		x.result.RetryAfter = retryAfter(reply.Header)
	}
	x.relay()
	return x.result
}

// stop ends a call whose reply can be read no further, and works out what the
// caller must be told.
func (x *exchange) stop(err error) {
	// Also at EOF, since a provider may end its reply tidily when it sees the call cancelled.
	if cause := context.Cause(x.clock.ctx); cause != nil {
		err = cause
	}
	x.end(err)
	switch {
	case x.complete:
	case x.begun || errors.Is(err, errCallerGone):
		x.result.Cut = true
	default:
		x.result.Failure = x.explain(err)
		if status := int(x.Record.Status.Value); status >= http.StatusBadRequest {
			// The provider's refusal stands, though its text was lost. An SDK would retry a 502.
			x.result.Failure = &Error{status, x.result.Failure.Message}
		}
	}
}

func (x *exchange) running() bool { return x.Record.Ending == arms.Running }

// end gives the call its ending unless it has one.
func (x *exchange) end(reason error) {
	if !x.running() {
		return
	}
	c := &x.Record
	c.Total = arms.Milliseconds(x.clock.now())
	x.provider.inFlight.Add(-1)
	x.meter.Fill(c)
	x.pace.fill(c)
	x.fillTurn(c)
	c.Ending, c.Deadline, x.result.Problem = x.ending(reason)
	if c.Ending == arms.OK {
		c.ITL = x.pace.itl(x.meter.Streamed(c))
	}
	x.listener.End(c)
}

// fillTurn notes what the reply leaves for a later call to do.
func (x *exchange) fillTurn(c *arms.Call) {
	if x.meter.AsksForTool() {
		c.Flags |= arms.AskedTool
	}
	if !x.meter.HasText() {
		c.Flags |= arms.NoText
	}
	if x.Linker != nil {
		c.Links.Asks = x.Linker.Asks(&x.meter)
	}
}

func retryAfter(header http.Header) time.Duration {
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(0, time.Until(date))
	}
	seconds, _ := strconv.ParseFloat(header.Get("Retry-After"), 64)
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil {
		seconds = ms / 1000
	}
	if seconds > 0 {
		return time.Duration(min(seconds, arms.MaxTimeout.Seconds()) * float64(time.Second))
	}
	return 0
}

type nobody struct{}

func (nobody) Head(int, http.Header)    {}
func (nobody) Write([]byte, bool) error { return nil }
func (nobody) Token(*arms.Call)         {}
func (nobody) End(*arms.Call)           {}
