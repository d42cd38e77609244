package upstream

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
)

var protocols = []string{"HTTP", "HTTPS", "HTTP2"}

// trust has the client accept a test server's certificate.
func (b *testClient) trust(server *httptest.Server) {
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	t := b.providers["own"].transport
	t.pooled.TLSClientConfig, t.fresh.TLSClientConfig = &tls.Config{RootCAs: roots}, &tls.Config{RootCAs: roots}
}

type connectionKey struct{}

// servedOver starts a provider whose handler can hangUp.
func servedOver(t *testing.T, protocol string, handler http.HandlerFunc) (*testClient, *httptest.Server) {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2, server.Config.ErrorLog = protocol == "HTTP2", log.New(io.Discard, "", 0)
	server.Config.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		return context.WithValue(ctx, connectionKey{}, c)
	}
	if protocol == "HTTP" {
		server.Start()
	} else {
		server.StartTLS()
	}
	t.Cleanup(server.Close)
	b := newTestClient(t, arms.Providers{"own": {URL: server.URL}}, nil)
	if protocol != "HTTP" {
		b.trust(server)
	}
	return b, server
}

func hangUp(r *http.Request) { _ = r.Context().Value(connectionKey{}).(net.Conn).Close() }

func onEachProtocol(t *testing.T, handler http.HandlerFunc, test func(*testing.T, *testClient, *httptest.Server)) {
	for _, protocol := range protocols {
		t.Run(protocol, func(t *testing.T) {
			b, server := servedOver(t, protocol, handler)
			test(t, b, server)
		})
	}
}

func TestRequestsOfAnyMethodAndSizeArriveAsTheyWereSent(t *testing.T) {
	onEachProtocol(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Seen", fmt.Sprint(r.Method, r.Host, r.RequestURI, r.Header["Custom"]))
		_, _ = w.Write(body)
	}, func(t *testing.T, b *testClient, server *httptest.Server) {
		for method, body := range map[string]string{"GET": "", "HEAD": "", "DELETE": "", "PUT": "short", "POST": strings.Repeat("long", 1<<20)} {
			call, err := b.PassThrough(b.experiment.Alone(), dialect.Recognise(method, "/a%2Fb"), []byte(body), Caller{Header: http.Header{"Custom": {"1", "2"}}, Query: "c=d"})
			if err != nil {
				t.Fatal(err)
			}
			var o outcome
			call.Do(t.Context(), &o)
			same := o.header.Get("Seen") == fmt.Sprint(method, server.Listener.Addr().String(), "/a%2Fb?c=d", []string{"1", "2"})
			if !same || o.status != http.StatusOK || o.body.String() != body {
				t.Errorf("%s: %d %v and %d bytes", method, o.status, o.header, o.body.Len())
			}
		}
	})
}

func TestARequestIsSentAgainOnlyIfAKeptConnectionClosesAtOnce(t *testing.T) {
	const pause = 20 * time.Millisecond
	acts := map[string]http.HandlerFunc{
		"answer": func(w http.ResponseWriter, _ *http.Request) { sendJSON(w, http.StatusOK, answered) },
		"close":  func(_ http.ResponseWriter, r *http.Request) { time.Sleep(pause); hangUp(r) },
		"late":   func(_ http.ResponseWriter, r *http.Request) { time.Sleep(2 * staleWindow); hangUp(r) },
		"begin":  func(w http.ResponseWriter, r *http.Request) { sendEvents(w, word); hangUp(r) },
		"reset":  func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	}
	for name, c := range map[string]struct {
		acts  []string // what the provider does with each request; the last call starts at the first that is no answer
		want  arms.Ending
		first string // the first protocol to which it applies
	}{
		"a kept connection closes":     {[]string{"answer", "close", "answer"}, arms.OK, "HTTP"},
		"the new one closes too":       {[]string{"answer", "close", "close"}, arms.Error, "HTTP"},
		"a first connection closes":    {[]string{"close"}, arms.Error, "HTTP"},
		"it closes after a while":      {[]string{"answer", "late"}, arms.Error, "HTTP"},
		"it closes during the reply":   {[]string{"answer", "begin"}, arms.Error, "HTTP"},
		"one stream of many is closed": {[]string{"answer", "reset"}, arms.Error, "HTTP2"},
	} {
		for _, protocol := range protocols[slices.Index(protocols, c.first):] {
			t.Run(name+" "+protocol, func(t *testing.T) {
				var requests atomic.Int64
				b, _ := servedOver(t, protocol, func(w http.ResponseWriter, r *http.Request) {
					if body, _ := io.ReadAll(r.Body); string(body) != wholeBody || r.Header.Get("Idempotency-Key") != "k" {
						t.Errorf("the provider got %q and %v", body, r.Header)
					}
					acts[c.acts[min(int(requests.Add(1)), len(c.acts))-1]](w, r)
				})
				b.from.Header = http.Header{"Idempotency-Key": {"k"}} // with which net/http would send it again by itself
				if c.acts[0] == "answer" {
					b.call(chatPath, wholeBody)
				}
				o := b.call(chatPath, wholeBody)
				if o.Ending != c.want || int(requests.Load()) != len(c.acts) || o.Ending == arms.OK && o.Total.Value < arms.Milliseconds(pause).Value {
					t.Errorf("ending %s after %d requests and %s ms: %s", o.Ending, requests.Load(), show(o.Total), o.Problem)
				}
			})
		}
	}
}

func TestAServerThatClosesEveryIdleConnectionFailsNoCall(t *testing.T) {
	onEachProtocol(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		sendJSON(w, http.StatusOK, answered)
	}, func(t *testing.T, b *testClient, server *httptest.Server) {
		for i := range 40 {
			if o := b.call(chatPath, `{"x":"`+strings.Repeat("x", i%2<<18)+`"}`); o.Ending != arms.OK {
				t.Fatalf("call %d: ending %s: %s", i, o.Ending, o.Problem)
			}
			server.CloseClientConnections()
		}
	})
}

func TestLeavingClosesTheProvidersConnection(t *testing.T) {
	closed := make(chan bool)
	onEachProtocol(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		sendEvents(w, word)
		<-r.Context().Done()
		closed <- true
	}, func(t *testing.T, b *testClient, _ *httptest.Server) {
		ctx, leave := context.WithCancel(t.Context())
		o := b.follow(ctx, chatPath, streamBody, &outcome{onWrite: func([]byte) error { leave(); return nil }})
		if <-closed; o.Ending != arms.Abandoned {
			t.Errorf("ending %s", o.Ending)
		}
	})
}

func TestAnEndlessHeaderIsAnError(t *testing.T) {
	onEachProtocol(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Long", strings.Repeat("x", 2*maxReplyHeader))
	}, func(t *testing.T, b *testClient, _ *httptest.Server) {
		if o := b.call(chatPath, wholeBody); o.Ending != arms.Error || o.status != 0 {
			t.Errorf("ending %s, and the caller got %d", o.Ending, o.status)
		}
	})
}

func TestARefusalIsHeardBeforeTheWholeRequestIsSent(t *testing.T) {
	body := `{"x":"` + strings.Repeat("x", 20<<20) + `"}`
	for _, protocol := range protocols {
		for _, thenCloses := range []bool{false, true} {
			t.Run(fmt.Sprint(protocol, " closes=", thenCloses), func(t *testing.T) {
				b, _ := servedOver(t, protocol, func(w http.ResponseWriter, r *http.Request) {
					_ = http.NewResponseController(w).EnableFullDuplex()
					w.Header().Set("Content-Length", "2")
					sendJSON(w, http.StatusRequestEntityTooLarge, `{}`)
					switch _ = http.NewResponseController(w).Flush(); {
					case !thenCloses:
						<-t.Context().Done() // and reads no more
					case r.ProtoMajor == 1: // HTTP/2 closes the stream alone, when the handler returns
						hangUp(r)
					}
				})
				b.experiment.Timeout = seconds(20)
				if o := b.call(chatPath, body); o.status != http.StatusRequestEntityTooLarge || o.Ending != arms.Error || o.body.String() != `{}` {
					t.Errorf("the caller got %d, failure %v", o.status, o.Failure)
				}
				for end := time.Now().Add(10 * time.Second); b.held() != 0; time.Sleep(time.Millisecond) {
					if time.Now().After(end) {
						t.Fatal("the request's memory was not given back")
					}
				}
			})
		}
	}
}

func TestNothingCanBeAddedToARequestsHead(t *testing.T) {
	onEachProtocol(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Header["Added"] != nil {
			t.Errorf("the provider got %v", r.Header)
		}
	}, func(t *testing.T, b *testClient, _ *httptest.Server) {
		for _, b.from = range []Caller{{Query: "a HTTP/1.1\r\nAdded: 1\r\nB:"}, {Header: http.Header{"A": {"1\r\nAdded: 1"}}}} {
			if o := b.call(chatPath, wholeBody); o.Ending != arms.Error {
				t.Errorf("ending %s", o.Ending)
			}
		}
	})
}
