// Package server wires a whole Tailgate together, and starts and stops its parts in order.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tailgate-ab/tailgate/api/access"
	"github.com/tailgate-ab/tailgate/api/proxy"
	"github.com/tailgate-ab/tailgate/arms/upstream"
	"github.com/tailgate-ab/tailgate/internal/budget"
	"github.com/tailgate-ab/tailgate/internal/config"
	"github.com/tailgate-ab/tailgate/internal/live"
	"github.com/tailgate-ab/tailgate/internal/localdb"
	"github.com/tailgate-ab/tailgate/internal/recorder"
	"github.com/tailgate-ab/tailgate/internal/socket"
	"github.com/tailgate-ab/tailgate/internal/store"
)

// ErrCannotListen is returned for an address that is taken or not this machine's.
var ErrCannotListen = errors.New("cannot listen")

// Options says how to run a server.
type Options struct {
	Config      *config.Config
	Listen      string
	DataDir     string
	DatabaseURL string        // empty for an embedded Postgres in DataDir
	Grace       time.Duration // how long calls may go on once the server is told to stop
	Memory      int64         // the budget for requests, in bytes; 0 is the default
	Version     string
	Getenv      func(string) string
	Log         *slog.Logger
}

// Server is a running Tailgate.
type Server struct {
	options  Options
	guard    *access.Guard
	embedded *localdb.DB // nil with a Postgres of the user's
	memory   *budget.Budget
	store    *store.Store
	catalog  *live.Catalog
	recorder *recorder.Recorder
	reporter *live.Reporter
	upstream *upstream.Client
	shadows  *proxy.Shadows

	refusals   *prometheus.CounterVec
	address    net.Addr
	failed     chan error
	requests   sync.WaitGroup
	databaseUp atomic.Bool
	stopping   time.Time
	stops      []func() error // in the order of starting
}

// Start returns once the server takes requests. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Server, error) {
	s := &Server{options: options, memory: budget.New(cmp.Or(options.Memory, budget.DefaultSize)), refusals: newRefusals(), failed: make(chan error, 1)}
	s.memory.Refused = func(work budget.Work, name string) { s.refusals.WithLabelValues(string(work), name).Inc() }
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

// URL returns the address at which this machine reaches the server.
func (s *Server) URL() string {
	host, port, _ := net.SplitHostPort(s.address.String())
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port)
}

// Wait serves until ctx ends, and then stops.
func (s *Server) Wait(ctx context.Context) (err error) {
	select {
	case <-ctx.Done():
		s.options.Log.Info("stopping", "grace", s.options.Grace.String())
	case err = <-s.failed:
	}
	return errors.Join(err, s.Stop())
}

// Stop lets calls finish within the grace period, stores them, and releases everything.
func (s *Server) Stop() (err error) {
	s.stopping = time.Now()
	for _, stop := range slices.Backward(s.stops) {
		err = errors.Join(err, stop())
	}
	s.stops = nil
	return err
}

func (s *Server) onStop(stop func() error) { s.stops = append(s.stops, stop) }

func (s *Server) start(ctx context.Context) (err error) {
	o := s.options
	if s.guard, err = access.New(o.Getenv); err != nil {
		return err
	}
	if err := cmp.Or(s.guard.CheckListen(o.Listen), o.Config.CheckProviders(), o.Config.CheckEnvironment(o.Getenv)); err != nil {
		return err
	}
	if err := s.claimDataDir(); err != nil {
		return err
	}
	// Listening first fails early on a port in use, and queues the calls that arrive during a restart.
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.Listen)
	if err != nil {
		return fmt.Errorf("%w (%w): choose another address with --listen", ErrCannotListen, err)
	}
	s.address = listener.Addr()
	s.onStop(func() error { _ = listener.Close(); return nil })
	s.shadows = proxy.NewShadows(upstream.NewClient(o.Config.AllProviders(), o.Getenv))
	if err := s.openData(ctx); err != nil {
		return err
	}
	s.upstream = upstream.NewClient(o.Config.AllProviders(), o.Getenv)
	s.onStop(func() error { s.upstream.Close(); return nil })
	s.startBackgroundTasks(ctx)
	s.serve(listener)
	return nil
}

func (s *Server) claimDataDir() error {
	dir := s.options.DataDir
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("make the data directory: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "server.lock"))
	s.onStop(lock.Close)
	if locked, err := lock.TryLock(); err != nil {
		return fmt.Errorf("lock the data directory: %w", err)
	} else if !locked {
		return fmt.Errorf("another server is using the data directory %s: give each its own with --data-dir", dir)
	}
	return nil
}

func (s *Server) serve(listener net.Listener) {
	routes := s.routes()
	calls, cutCalls := context.WithCancelCause(context.Background())
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.requests.Add(1)
			defer s.requests.Done()
			routes.ServeHTTP(w, r)
		}),
		BaseContext:       func(net.Listener) context.Context { return calls },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.options.Log.Handler(), slog.LevelWarn),
	}
	go func() { s.failed <- server.Serve(socket.DirectListener{Listener: listener}) }()
	s.onStop(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), s.options.Grace)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			s.options.Log.Warn("the grace period is over; cutting the calls that still run", "calls", s.recorder.Stats().InFlight)
		}
		cutCalls(http.ErrServerClosed) // the proxy records them as lost, not as abandoned
		_ = server.Close()
		s.requests.Wait() // so that each has recorded its end
		s.shadows.Close(ctx)
		return nil
	})
}
