package testenv

import (
	"context"
	"io"
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// Relay stands between a server and its Postgres, and fails as a test tells it to.
type Relay struct {
	URL string // of the database, through the relay

	mu      sync.Mutex
	serve   func(ctx context.Context, client net.Conn)
	current context.Context // ends when the relay changes its behaviour
	cut     context.CancelFunc
}

// NewRelay starts a relay to a database from DatabaseURL.
func NewRelay(t testing.TB, databaseURL string) *Relay {
	t.Helper()
	address, err := url.Parse(databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	query := address.Query()
	query.Del("host")
	query.Del("port")
	address.Host, address.RawQuery = listener.Addr().String(), query.Encode()
	r := &Relay{URL: address.String()}
	r.PassTo(t, databaseURL)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.mu.Lock()
			ctx, serve := r.current, r.serve
			r.mu.Unlock()
			running.Go(func() {
				defer client.Close()
				serve(ctx, client)
			})
		}
	})
	t.Cleanup(func() { listener.Close(); r.Down(); running.Wait() })
	return r
}

// PassTo connects clients to the Postgres of that URL.
func (r *Relay) PassTo(t testing.TB, databaseURL string) {
	t.Helper()
	config, err := pgconn.ParseConfig(databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	network, address := pgconn.NetworkAddress(config.Host, config.Port)
	r.set(func(ctx context.Context, client net.Conn) {
		server, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return
		}
		defer context.AfterFunc(ctx, func() { server.Close() })()
		go func() { _, _ = io.Copy(server, client); server.Close() }()
		_, _ = io.Copy(client, server)
	})
}

// Down closes every connection, now and as it comes.
func (r *Relay) Down() { r.set(func(context.Context, net.Conn) {}) }

// Hang closes the connections, and takes new ones without ever answering.
func (r *Relay) Hang() { r.set(func(ctx context.Context, _ net.Conn) { <-ctx.Done() }) }

func (r *Relay) set(serve func(context.Context, net.Conn)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cut != nil {
		r.cut()
	}
	r.current, r.cut = context.WithCancel(context.Background())
	r.serve = serve
}
