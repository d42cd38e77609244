package upstream

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/tailgate-ab/tailgate/internal/socket"
)

const (
	connectTimeout = 10 * time.Second
	maxReplyHeader = 256 << 10
	// staleWindow allows one round trip for the news that a kept connection was
	// already closing. After that, the provider may have begun work on the request.
	staleWindow = 250 * time.Millisecond
)

// request is what goes on the wire.
type request struct {
	method string
	url    url.URL
	header http.Header
	body   *payload
}

// transport reaches one provider, and follows no redirect.
type transport struct {
	pooled *http.Transport // keeps its connections between calls
	fresh  *http.Transport // opens one for each request
}

func newTransport(target *url.URL, getenv func(string) string) (*transport, error) {
	settings := httpproxy.Config{
		HTTPProxy:  cmp.Or(getenv("HTTP_PROXY"), getenv("http_proxy")),
		HTTPSProxy: cmp.Or(getenv("HTTPS_PROXY"), getenv("https_proxy")),
		NoProxy:    cmp.Or(getenv("NO_PROXY"), getenv("no_proxy")),
	}
	proxy, err := settings.ProxyFunc()(target)
	if err != nil {
		return nil, errors.New("HTTP_PROXY or HTTPS_PROXY is not an address") // err would show its password
	}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
		if conn = socket.Direct(conn); err == nil && target.Scheme == "https" { // plain HTTP sends a request in one write already
			conn = &gatheringConn{Conn: conn}
		}
		return conn, err
	}
	build := func(singleUse bool) *http.Transport {
		return &http.Transport{
			Proxy:                  http.ProxyURL(proxy),
			DialContext:            dial,
			TLSHandshakeTimeout:    connectTimeout,
			IdleConnTimeout:        90 * time.Second,
			MaxIdleConnsPerHost:    4096,
			MaxResponseHeaderBytes: maxReplyHeader,
			DisableKeepAlives:      singleUse,
			DisableCompression:     true,
			ForceAttemptHTTP2:      true,
			HTTP2: &http.HTTP2Config{
				// One dead connection would otherwise take every call on it to its deadline.
				SendPingTimeout: 30 * time.Second,
				// This is what piles up behind a slow caller.
				MaxReceiveBufferPerStream: 128 << 10,
			},
		}
	}
	return &transport{pooled: build(false), fresh: build(true)}, nil
}

// send returns the reply to a request. A server may close a kept connection
// just as it is used again, at its idle limit or after a stream, and never see
// the request. That request alone is tried once more, on a new connection.
func (t *transport) send(ctx context.Context, r *request) (*http.Response, error) {
	var first attempt
	reply, err := t.pooled.RoundTrip(r.build(httptrace.WithClientTrace(ctx, first.trace())))
	if err != nil && ctx.Err() == nil && first.metStaleConnection(err) {
		return t.fresh.RoundTrip(r.build(ctx))
	}
	return reply, err
}

func (r *request) build(ctx context.Context) *http.Request {
	// net/http takes these names as leave to send a request again, however late
	// its connection broke. It does not look for them in lower case.
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, ok := r.header[name]; ok {
			delete(r.header, name)
			r.header[strings.ToLower(name)] = values
		}
	}
	out := http.Request{Method: r.method, URL: &r.url, Header: r.header, ContentLength: int64(r.body.size), GetBody: r.body.open}
	out.Body, _ = r.body.open() // without one, the transport refuses the request
	return out.WithContext(ctx)
}

// attempt is what net/http's goroutines report of one request.
type attempt struct {
	reused, answered atomic.Bool
	sent             atomic.Pointer[time.Time] // nil until the connection has taken all of it
}

func (a *attempt) trace() *httptrace.ClientTrace {
	return &httptrace.ClientTrace{
		GotConn:              func(info httptrace.GotConnInfo) { a.reused.Store(info.Reused) },
		GotFirstResponseByte: func() { a.answered.Store(true) },
		WroteRequest: func(info httptrace.WroteRequestInfo) {
			if info.Err == nil {
				a.sent.Store(new(time.Now()))
			}
		},
	}
}

func (a *attempt) metStaleConnection(err error) bool {
	// The reset of one HTTP/2 stream is none of these: its server saw the request.
	closed := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, net.ErrClosed) ||
		errors.As(err, new(*net.OpError)) || err.Error() == "http: server closed idle connection" // net/http exports no value for it
	sent := a.sent.Load()
	return closed && a.reused.Load() && !a.answered.Load() && (sent == nil || time.Since(*sent) < staleWindow)
}
