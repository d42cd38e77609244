package replay

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
	"github.com/tailgate-ab/tailgate/arms/upstream"
)

// mostRequests bounds the bill of a command that loops.
const mostRequests = 200

var (
	errIdle    = errors.New("went a whole timeout without a call or an end")
	errLooping = fmt.Errorf("made more than %d requests", mostRequests)
)

// privateProxy takes the calls of one run of a command. It listens on loopback
// for that run alone, under a path that only the command is told.
type privateProxy struct {
	app        App
	experiment *arms.Experiment
	arm        *arms.Arm
	mark       func(dialect.Dialect, []byte) ([]byte, error)
	stop       context.CancelCauseFunc // ends the command
	applied    *atomic.Bool            // set once a call has taken the arm's changes

	server *http.Server
	mu     sync.Mutex
	idle   *time.Timer // runs while no request does
	taken  int
	active int
	calls  []Reply
}

// open starts listening. Calls still running when ctx ends are abandoned.
func (p *privateProxy) open(ctx context.Context) (baseURL string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("open a proxy for the command: %w", err)
	}
	secret := "/" + rand.Text()
	p.server = &http.Server{Handler: http.StripPrefix(secret, p), BaseContext: func(net.Listener) context.Context { return ctx }}
	p.idle = time.AfterFunc(time.Duration(p.experiment.Timeout), func() { p.stop(errIdle) })
	go func() { _ = p.server.Serve(listener) }() // it ends with close
	return "http://" + listener.Addr().String() + secret, nil
}

// close returns the calls, once all have ended.
func (p *privateProxy) close() []Reply {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if p.server.Shutdown(ctx) != nil {
		_ = p.server.Close() // a process that escaped its group holds a connection
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle.Stop()
	return append([]Reply(nil), p.calls...)
}

func (p *privateProxy) count(change int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.taken += max(change, 0); p.taken > mostRequests {
		p.stop(errLooping)
	}
	if p.active += change; p.active > 0 {
		p.idle.Stop()
	} else {
		p.idle.Reset(time.Duration(p.experiment.Timeout))
	}
}

func (p *privateProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route := dialect.Recognise(r.Method, r.URL.EscapedPath()).Refine(r.Header)
	call, err := p.prepare(w, r, route)
	if err != nil {
		refuse(w, route, upstream.AsError(err))
		return
	}
	p.count(+1)
	defer p.count(-1)
	result := call.Do(r.Context(), relay{w})
	if route.Generation {
		p.mu.Lock()
		p.calls = append(p.calls, p.app.replyOf(p.experiment, p.arm, call, result))
		p.mu.Unlock()
	}
	if result.Cut {
		panic(http.ErrAbortHandler)
	}
	if result.Failure != nil {
		refuse(w, route, result.Failure)
	}
}

func (p *privateProxy) prepare(w http.ResponseWriter, r *http.Request, route dialect.Route) (*upstream.Call, error) {
	e, arm, from := p.experiment, p.arm, upstream.Caller{Header: r.Header, Query: r.URL.RawQuery}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, arms.MaxBodyBytes))
	if err != nil {
		return nil, err
	}
	if !route.Generation {
		return p.app.Client.PassThrough(e.Alone(), route, body, from)
	}
	request, err := dialect.Parse(route, body)
	if err != nil {
		return nil, err
	}
	matches := request.Matcher(e.Match.Tags)(e.Match)
	if !matches { // it is part of the wait all the same
		arm = &arms.Arm{Name: arm.Name}
	}
	if body, err = p.mark(route.Dialect, body); err == nil {
		request, err = dialect.Parse(route, body)
	}
	if err != nil {
		return nil, err
	}
	call, err := p.app.Client.Prepare(e, arm, request, from)
	if err == nil && matches && call.Record.Flags&(arms.PassageMissing|arms.Unchangeable) == 0 {
		p.applied.Store(true)
	}
	return call, err
}

func refuse(w http.ResponseWriter, route dialect.Route, refusal *upstream.Error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(refusal.Status)
	_, _ = w.Write(route.Dialect.ErrorBody(refusal.Status, upstream.Prefix+refusal.Message))
}

// relay is an upstream.Listener that passes a reply on to the command.
type relay struct{ w http.ResponseWriter }

func (r relay) Head(status int, header http.Header) {
	maps.Copy(r.w.Header(), header)
	r.w.WriteHeader(status)
}

func (r relay) Write(part []byte, more bool) error {
	if _, err := r.w.Write(part); err != nil || !more {
		return err
	}
	return http.NewResponseController(r.w).Flush()
}

func (relay) Token(*arms.Call) {}
func (relay) End(*arms.Call)   {}
