package upstream

import (
	"cmp"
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

// transport is used without an http.Client, so no redirect is ever followed.
type transport interface {
	http.RoundTripper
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
	dialer := &net.Dialer{Timeout: connectTimeout}
	return &http.Transport{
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
	}, nil
}
