// Package proxy serves /x/APP. It gives a call an arm from each of the app's
// experiments that matches it, notes it in the journal, and has
// package upstream make and time it. For a shadow it also sends copies.
package proxy

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"golang.org/x/time/rate"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
	"github.com/tailgate-ab/tailgate/arms/upstream"
	"github.com/tailgate-ab/tailgate/internal/budget"
	"github.com/tailgate-ab/tailgate/internal/recorder"
)

// Config holds what a Proxy works with. The last three may be nil.
type Config struct {
	// App returns nil for an unknown name. It must not block.
	App func(name string) *arms.App
	// LinkKey returns the secret under which the calls of a turn are linked. It must not block.
	LinkKey  func() [32]byte
	Client   *upstream.Client
	Memory   *budget.Budget
	Shadows  *Shadows
	Recorder *recorder.Recorder
	Log      *slog.Logger
	// ObserveDelay is given the time from having a request's body to sending it on.
	ObserveDelay func(time.Duration)
	// ObserveCall is given each call that had an arm as it ends, in any state, and must not keep it.
	ObserveCall func(*arms.Experiment, arms.Part, *arms.Call)
}

// callSlots are shared among apps as memory is, which gives one alone 10,000 calls at once.
const callSlots = 13_334

// limits are fixed outside tests.
type limits struct {
	bodyBytes int           // also after decompression
	upload    time.Duration // for the whole request body
	silence   time.Duration // for a caller to send more of it, or to take a write
}

var defaultLimits = limits{bodyBytes: arms.MaxBodyBytes, upload: 5 * time.Minute, silence: time.Minute}

// Proxy is safe for concurrent use.
type Proxy struct {
	config    Config
	limits    limits
	openTurns *openTurns
	slots     *budget.Budget // of calls, not bytes
	warnings  rate.Sometimes // a provider that is down fails every call
}

// New returns a proxy.
func New(config Config) *Proxy {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	config.Memory = cmp.Or(config.Memory, budget.New(budget.DefaultSize))
	slots := budget.New(callSlots)
	slots.Refused = config.Memory.Refused
	return &Proxy{config: config, slots: slots, limits: defaultLimits, openTurns: newOpenTurns(), warnings: rate.Sometimes{First: 5, Interval: 10 * time.Second}}
}

// Handle serves /x/:app/*. It sets the connection's deadlines itself, and
// panics with http.ErrAbortHandler to break a connection whose reply was cut short.
func (p *Proxy) Handle(c echo.Context) error {
	r := &proxyRequest{recording: recording{proxy: p}, request: c.Request(), response: c.Response(), connection: http.NewResponseController(c.Response().Writer)}
	defer func() { r.slot.Close() }()
	call, err := r.prepare()
	if err != nil {
		return r.fail(c, upstream.AsError(err))
	}
	result := call.Do(r.request.Context(), r)
	if result.Cut {
		panic(http.ErrAbortHandler)
	}
	if result.Failure != nil {
		return r.fail(c, result.Failure)
	}
	return nil
}

func (r *proxyRequest) fail(c echo.Context, failure *upstream.Error) error {
	status, message := failure.Status, failure.Message
	// A timeout is a result of the experiment, and no fault of the server's.
	if status >= http.StatusInternalServerError && status != http.StatusGatewayTimeout {
		r.proxy.warn("a call failed", "app", r.app.Name, "status", status, "reason", message)
	}
	r.label(r.response.Header())
	return Refuse(c, status, message)
}

func (p *Proxy) warn(message string, args ...any) {
	p.warnings.Do(func() { p.config.Log.Warn(message, args...) })
}

// Refuse answers with an error in the shape of the API that the path belongs to.
func Refuse(c echo.Context, status int, message string) error {
	request, response := c.Request(), c.Response()
	connection := http.NewResponseController(response)
	_ = connection.SetWriteDeadline(time.Now().Add(defaultLimits.silence))
	// net/http reads the rest of a body before it answers, and a caller may never send it.
	_ = connection.SetReadDeadline(time.Now().Add(time.Second))
	switch status {
	case http.StatusServiceUnavailable:
		response.Header().Set("Retry-After", "1")
	case http.StatusInternalServerError:
		response.Header().Set("X-Should-Retry", "false") // a fault of the configuration
	}
	_, route := locate(request)
	return c.Blob(status, echo.MIMEApplicationJSON, route.Dialect.ErrorBody(status, upstream.Prefix+message))
}

// locate splits a path into the app's name and what the provider is to get.
func locate(request *http.Request) (app string, route dialect.Route) {
	rest := strings.TrimPrefix(request.URL.EscapedPath(), "/x/")
	app, _, _ = strings.Cut(rest, "/")
	path := rest[len(app):]
	for strings.HasPrefix(path, "//") { // a base URL that ended in a slash
		path = path[1:]
	}
	return app, dialect.Recognise(request.Method, path).Refine(request.Header)
}

func refusal(status int, format string, args ...any) error {
	return &upstream.Error{Status: status, Message: fmt.Sprintf(format, args...)}
}
