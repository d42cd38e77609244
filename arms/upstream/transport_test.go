package upstream

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
)

// onBothTransports holds the plain transport to what net/http's does.
func onBothTransports(t *testing.T, handler http.HandlerFunc, test func(*testing.T, *bench, *httptest.Server)) {
	for _, name := range []string{"plain", "standard"} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(handler)
			t.Cleanup(server.Close)
			b := newBench(t, arms.Providers{"own": {URL: server.URL}}, nil)
			if name == "standard" {
				b.providers["own"].transport = newStandard(nil)
			}
			test(t, b, server)
		})
	}
}

func TestRequestsOfAnyMethodAndSizeShareOneConnection(t *testing.T) {
	onBothTransports(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Seen", fmt.Sprint(r.Method, r.Host, r.RequestURI, r.Header["Custom"], r.RemoteAddr))
		_, _ = w.Write(body)
	}, func(t *testing.T, b *bench, server *httptest.Server) {
		connections := map[string]bool{}
		for method, body := range map[string]string{"GET": "", "HEAD": "", "DELETE": "", "PUT": "short", "POST": strings.Repeat("long", 1<<20)} {
			call, err := b.PassThrough(b.experiment, dialect.Recognise(method, "/a%2Fb"), []byte(body), Caller{http.Header{"Custom": {"1", "2"}}, "c=d"})
			if err != nil {
				t.Fatal(err)
			}
			var o outcome
			call.Do(t.Context(), &o)
			from, same := strings.CutPrefix(o.header.Get("Seen"), fmt.Sprint(method, server.Listener.Addr().String(), "/a%2Fb?c=d", []string{"1", "2"}))
			if connections[from] = true; !same || o.status != http.StatusOK || o.body.String() != body {
				t.Errorf("%s: %d %v and %d bytes", method, o.status, o.header, o.body.Len())
			}
		}
		if _, isStandard := b.providers["own"].transport.(standard); len(connections) != 1 && !isStandard {
			t.Errorf("connections: %v", connections)
		}
	})
}

func TestAConnectionThatTheProviderClosedIsNotUsed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { sendJSON(w, http.StatusOK, answered) }))
	defer server.Close()
	b := newBench(t, arms.Providers{"own": {URL: server.URL}}, nil)
	for range 3 {
		if o := b.call(chatPath, wholeBody); o.Ending != arms.OK {
			t.Errorf("ending %s: %s", o.Ending, o.Problem)
		}
		server.CloseClientConnections()
	}
}

func TestLeavingClosesTheProvidersConnection(t *testing.T) {
	closed := make(chan bool)
	onBothTransports(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		sendEvents(w, word)
		<-r.Context().Done()
		closed <- true
	}, func(t *testing.T, b *bench, _ *httptest.Server) {
		ctx, leave := context.WithCancel(t.Context())
		o := b.follow(ctx, chatPath, streamBody, &outcome{onWrite: func([]byte) error { leave(); return nil }})
		if <-closed; o.Ending != arms.Abandoned {
			t.Errorf("ending %s", o.Ending)
		}
	})
}

func TestAnEndlessHeaderIsAnError(t *testing.T) {
	onBothTransports(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Long", strings.Repeat("x", 2*maxReplyHeader))
	}, func(t *testing.T, b *bench, _ *httptest.Server) {
		if o := b.call(chatPath, wholeBody); o.Ending != arms.Error || o.status != 0 {
			t.Errorf("ending %s, and the caller got %d", o.Ending, o.status)
		}
	})
}

func TestARefusalIsHeardBeforeTheWholeRequestIsSent(t *testing.T) {
	b := served(t, func(w http.ResponseWriter, _ *http.Request) { sendJSON(w, http.StatusUnauthorized, `{}`) })
	o := b.call(chatPath, `{"x":"`+strings.Repeat("x", 16<<20)+`"}`)
	if o.status != http.StatusUnauthorized || b.Memory.free.Load() != maxBuffered {
		t.Errorf("the caller got %d, failure %v", o.status, o.Failure)
	}
}

func TestNothingCanBeAddedToARequestsHead(t *testing.T) {
	onBothTransports(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Header["Added"] != nil {
			t.Errorf("the provider got %v", r.Header)
		}
	}, func(t *testing.T, b *bench, _ *httptest.Server) {
		for _, b.from = range []Caller{{Query: "a HTTP/1.1\r\nAdded: 1\r\nB:"}, {Header: http.Header{"A": {"1\r\nAdded: 1"}}}} {
			if o := b.call(chatPath, wholeBody); o.Ending != arms.Error {
				t.Errorf("ending %s", o.Ending)
			}
		}
	})
}
