package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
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
	// which may quote the prompt or the key: show it to the caller, and no one else.
	Problem string
	// RetryAfter is how long the provider asked callers to wait, or 0.
	RetryAfter time.Duration
}

// exchange is a call in progress.
type exchange struct {
	*Call
	caller   context.Context
	listener Listener
	watch    watch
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
	x.watch.begin(ctx, c.limits)
	defer x.watch.stop()
	defer x.end(errors.ErrUnsupported) // only a panic leaves the call open

	reply, err := c.send(x.watch.ctx)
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
	if cause := context.Cause(x.watch.ctx); cause != nil && !errors.Is(err, io.EOF) {
		err = cause
	}
	x.end(err)
	switch {
	case x.complete:
	case x.begun || errors.Is(err, errCallerGone):
		x.result.Cut = true
	default:
		x.result.Failure = x.explain(err)
	}
}

func (x *exchange) running() bool { return x.Record.Ending == arms.Running }

// end gives the call its ending unless it has one. The reason is why reading
// stopped, which matters only if the reply is not complete.
func (x *exchange) end(reason error) {
	if !x.running() {
		return
	}
	c := &x.Record
	c.Total = arms.Milliseconds(x.watch.now())
	x.provider.inFlight.Add(-1)
	x.meter.Fill(c)
	x.pace.fill(c)
	c.Ending, c.Deadline, x.result.Problem = x.ending(reason)
	if c.Ending == arms.OK {
		c.ITL = x.pace.itl(c, x.dialect, x.meter.Choices())
	}
	x.listener.End(c)
}

func (x *exchange) ending(reason error) (_ arms.Ending, _ arms.Deadline, problem string) {
	status := x.Record.Status.Value
	message, failed := x.meter.Failure()
	gone := errors.Is(reason, errCallerGone)
	switch expired, timedOut := errors.AsType[expiry](reason); {
	case status == http.StatusRequestTimeout || status == http.StatusGatewayTimeout:
		return arms.Timeout, arms.ProviderDeadline, message
	case failed || status >= http.StatusBadRequest:
		return arms.Error, "", message
	case x.complete && !x.unread && x.pace.chunks == 0 && x.meter.Blank():
		// Some gateways fail with status 200 and JSON of their own, which would pass for the fastest call.
		return arms.Error, "", "the reply holds no answer"
	case x.complete || gone && x.meter.Finished():
		return arms.OK, "", ""
	case timedOut:
		return arms.Timeout, expired.deadline, expired.Error()
	case gone && errors.Is(context.Cause(x.caller), http.ErrServerClosed):
		return arms.Lost, "", "the server stopped"
	case gone:
		return arms.Abandoned, "", reason.Error()
	default:
		return arms.Error, "", x.explain(reason).Message
	}
}

// explain repeats only errors that cannot quote what was sent or received.
func (x *exchange) explain(err error) *Error {
	if own, ok := errors.AsType[*Error](err); ok {
		return own
	}
	if expired, ok := errors.AsType[expiry](err); ok {
		return &Error{http.StatusGatewayTimeout, expired.Error()}
	}
	name := x.provider.name
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return refuse(http.StatusBadGateway, "the connection to provider %q failed: %v", name, network)
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return refuse(http.StatusBadGateway, "provider %q is not trusted: %v", name, certificate)
	}
	if x.reply != nil {
		return refuse(http.StatusBadGateway, "the reply of provider %q was cut short", name)
	}
	return refuse(http.StatusBadGateway, "provider %q closed the connection, or did not answer in %s", name, x.url.Scheme)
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
