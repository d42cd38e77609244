package main

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"sync"

	"github.com/labstack/echo/v4"
)

// floorCommand makes this program the floor, which needs a process of its own to be measured.
const floorCommand = "floor"

// serveFloor is the baseline: Echo and httputil.ReverseProxy, parsing and
// recording nothing, in front of a provider on this machine.
func serveFloor(provider string) error {
	address, err := url.Parse(provider)
	if err != nil {
		return err
	}
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = address.Scheme, net.JoinHostPort("127.0.0.1", address.Port())
		},
		Transport:  &http.Transport{MaxIdleConnsPerHost: 4096, DisableCompression: true, ForceAttemptHTTP2: true},
		BufferPool: &buffers{sync.Pool{New: func() any { return new(buffer) }}},
	}
	e := echo.New()
	e.Any("/*", func(c echo.Context) error {
		// Read the body first: an early flush would close it under the transport (golang/go#40747).
		r := c.Request()
		body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), 1<<20)+bytes.MinRead))
		if _, err := body.ReadFrom(r.Body); err != nil {
			return err
		}
		r.Body = io.NopCloser(body)
		proxy.ServeHTTP(c.Response(), r)
		return nil
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "%shttp://%s\n", serving, listener.Addr())
	return http.Serve(listener, e)
}

type buffer = [32 << 10]byte

type buffers struct{ pool sync.Pool }

func (b *buffers) Get() []byte     { return b.pool.Get().(*buffer)[:] }
func (b *buffers) Put(used []byte) { b.pool.Put((*buffer)(used)) }
