package upstream

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpproxy"
)

const (
	connectTimeout  = 10 * time.Second
	idleConnTimeout = 90 * time.Second
	maxIdleConns    = 4096
	maxReplyHeader  = 256 << 10
)

var dialer = &net.Dialer{Timeout: connectTimeout}

// request is what goes on the wire.
type request struct {
	method string
	url    url.URL
	header http.Header
	body   *payload
}

// transport sends a request once, and follows no redirect.
type transport interface {
	send(ctx context.Context, r *request) (*http.Response, error)
	CloseIdleConnections()
}

func newTransport(target *url.URL, getenv func(string) string) (transport, error) {
	settings := httpproxy.Config{
		HTTPProxy:  cmp.Or(getenv("HTTP_PROXY"), getenv("http_proxy")),
		HTTPSProxy: cmp.Or(getenv("HTTPS_PROXY"), getenv("https_proxy")),
		NoProxy:    cmp.Or(getenv("NO_PROXY"), getenv("no_proxy")),
	}
	proxy, err := settings.ProxyFunc()(target)
	if err != nil {
		return nil, errors.New("HTTP_PROXY or HTTPS_PROXY is not an address") // err would show its password
	}
	if proxy == nil && target.Scheme == "http" {
		return newPlain(target), nil
	}
	return newStandard(proxy), nil
}

// standard is net/http's transport, with its TLS, HTTP/2 and proxies.
type standard struct{ *http.Transport }

func (t standard) send(ctx context.Context, r *request) (*http.Response, error) {
	out := http.Request{Method: r.method, URL: &r.url, Header: r.header, ContentLength: int64(len(r.body.buffer.Bytes)), GetBody: r.body.open}
	out.Body, _ = r.body.open()
	return t.RoundTrip(out.WithContext(ctx))
}

func newStandard(proxy *url.URL) standard {
	return standard{&http.Transport{
		Proxy:                  http.ProxyURL(proxy),
		DialContext:            dialer.DialContext,
		TLSHandshakeTimeout:    connectTimeout,
		IdleConnTimeout:        idleConnTimeout,
		MaxIdleConnsPerHost:    maxIdleConns,
		MaxResponseHeaderBytes: maxReplyHeader,
		DisableCompression:     true,
		ForceAttemptHTTP2:      true,
		HTTP2: &http.HTTP2Config{
			// One dead connection would otherwise take every call on it to its deadline.
			SendPingTimeout: 30 * time.Second,
			// This is what piles up behind a slow caller.
			MaxReceiveBufferPerStream: 128 << 10,
		},
	}}
}
