package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/budget"
)

// ending gathers the evidence of how the call ended. The reason is why reading
// stopped, which matters only if the reply is not complete.
func (x *exchange) ending(reason error) (_ arms.Ending, _ arms.Deadline, problem string) {
	evidence := arms.Evidence{
		Status: int(x.Record.Status.Value), FinishReason: x.Record.FinishReason, OKReasons: x.provider.OKFinishReasons,
		Ended: x.complete || errors.Is(reason, errCallerGone) && x.meter.Finished(),
	}
	var own arms.Deadline
	if !evidence.Ended {
		evidence.Interrupted, own, problem = x.interruption(reason)
	}
	if message, failed := x.failure(); failed {
		evidence.Failure, problem = arms.Error, message
	}
	ending, deadline := evidence.Ending()
	if ending == arms.Timeout {
		deadline = cmp.Or(deadline, own, arms.ProviderDeadline)
	}
	if ending != arms.OK && problem == "" && evidence.FinishReason != "" {
		problem = fmt.Sprintf("the finish reason is %s", evidence.FinishReason)
	}
	return ending, deadline, problem
}

// failure reports what is wrong with the reply itself.
func (x *exchange) failure() (problem string, failed bool) {
	switch message, failed := x.meter.Failure(); {
	case failed || !x.complete:
		return message, failed
	case x.unread && !x.meter.Finished():
		return "the reply could not be read for a finish reason: it is too long, or in an unknown encoding", true
	case x.pace.chunks == 0 && x.meter.Blank():
		// Some gateways fail with status 200 and JSON of their own, which would pass for the fastest call.
		return "the reply holds no answer", true
	default:
		return "", false
	}
}

func (x *exchange) interruption(reason error) (_ arms.Ending, _ arms.Deadline, problem string) {
	switch expired, timedOut := errors.AsType[expiry](reason); {
	case timedOut:
		return arms.Timeout, expired.deadline, expired.Error()
	case !errors.Is(reason, errCallerGone):
		return arms.Error, "", x.explain(reason).Message
	case errors.Is(context.Cause(x.caller), http.ErrServerClosed):
		return arms.Lost, "", "the server stopped"
	default:
		return arms.Abandoned, "", reason.Error()
	}
}

// explain repeats only errors that cannot quote what was sent or received.
func (x *exchange) explain(err error) *Error {
	if own, ok := errors.AsType[*Error](err); ok {
		return own
	}
	if errors.Is(err, budget.ErrBusy) {
		return &Error{http.StatusServiceUnavailable, err.Error()}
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
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		return refuse(http.StatusBadGateway, "connecting to provider %q took more than %s", name, connectTimeout)
	}
	return refuse(http.StatusBadGateway, "provider %q closed the connection, or did not answer in %s", name, x.url.Scheme)
}
