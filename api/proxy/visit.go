package proxy

import (
	"cmp"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
	"github.com/tailgate-ab/tailgate/arms/upstream"
	"github.com/tailgate-ab/tailgate/internal/recorder"
)

// visit is one request to the proxy.
type visit struct {
	proxy      *Proxy
	request    *http.Request
	response   *echo.Response
	connection http.ResponseController
	experiment *arms.Experiment

	arm     string           // empty for a call that passes through
	id      string           // empty for a call that is not recorded
	flight  *recorder.Flight // nil likewise
	elapsed arms.Maybe[float64]
	// writable is when the connection's write deadline was last moved.
	writable time.Time
}

// prepare reads the request and returns the call that is to leave.
func (v *visit) prepare() (*upstream.Call, error) {
	name, route := locate(v.request)
	if v.experiment = v.proxy.config.Experiment(name); v.experiment == nil {
		return nil, refusal(http.StatusNotFound, "there is no experiment named %.100q", name)
	}
	if err := upstream.CheckPath(route.Path()); err != nil {
		return nil, err
	}
	header := v.request.Header
	if isSet(header, "Sec-Websocket-Key") {
		return nil, refusal(http.StatusBadRequest, "WebSocket connections cannot be proxied: use the HTTP API")
	}
	removeSignIn(header)
	body, err := v.readBody()
	if err != nil {
		return nil, err
	}
	defer body.Return()
	received := time.Now()
	from := upstream.Caller{Header: header, Query: v.request.URL.RawQuery}
	if !route.Generation || isSet(header, skipHeader) {
		return v.proxy.config.Client.PassThrough(v.experiment, route, body.Bytes, from)
	}
	call, err := v.prepareGeneration(route, body, from)
	if observe := v.proxy.config.ObserveDelay; observe != nil && err == nil {
		observe(time.Since(received))
	}
	return call, err
}

func (v *visit) prepareGeneration(route dialect.Route, body *upstream.Buffer, from upstream.Caller) (*upstream.Call, error) {
	e, client := v.experiment, v.proxy.config.Client
	plain := body
	if encoding := from.Header.Get(echo.HeaderContentEncoding); encoding != "" {
		var err error
		if plain, err = v.decompress(encoding, body.Bytes); err != nil {
			return nil, err
		}
		defer plain.Return()
	}
	request, err := dialect.Parse(route, plain.Bytes)
	if err != nil {
		return nil, err
	}
	if !e.Matches(request.Model) {
		return client.PassThrough(e, route, body.Bytes, from)
	}
	asked, err := readHeaders(from.Header)
	if err != nil {
		return nil, err
	}
	asked.unit, asked.id = cmp.Or(asked.unit, request.User), arms.NewCallID()
	arm, err := asked.choose(e)
	if err != nil {
		return nil, err
	}
	v.arm = arm.Name
	delete(from.Header, echo.HeaderContentEncoding)
	call, err := client.Prepare(e, arm, request, from)
	switch {
	case e.FixedArm() != nil && asked.preview == "", request.Queued:
	case err == nil:
		v.start(&call.Record, request, &asked)
	default:
		v.recordUnsent(arm, request, &asked)
	}
	return call, err
}

// recordUnsent keeps a call that has an arm, whose count would fall short without it.
func (v *visit) recordUnsent(arm *arms.Arm, request *dialect.Request, asked *asked) {
	c := upstream.NewRecord(v.experiment, arm, request)
	v.start(&c, request, asked)
	c.Ending, c.Total = arms.Error, arms.Some(0.0)
	v.End(&c)
}

func (v *visit) start(c *arms.Call, request *dialect.Request, asked *asked) {
	c.ID, c.Unit, c.Tags, c.Attempt = asked.id, asked.unit, asked.tags, asked.attempt
	c.Source, c.Preview = arms.FromProxy, asked.preview != ""
	if request.Conversation && c.Unit == "" {
		c.Flags |= arms.ConversationWithoutUnit
	}
	v.id, v.elapsed = c.ID, asked.elapsed
	v.flight = v.proxy.config.Recorder.Start(v.experiment.ID, c)
}

// Token implements upstream.Listener.
func (v *visit) Token(c *arms.Call) {
	if v.flight != nil {
		v.flight.Token(c.TTFT, c.FirstAnswer)
	}
}

// End implements upstream.Listener.
func (v *visit) End(c *arms.Call) {
	if v.flight == nil {
		return
	}
	if v.elapsed.Known {
		c.E2E = arms.Some(min(v.elapsed.Value+c.Total.Value, arms.MaxCallMs))
	}
	v.flight.End(c)
	if observe := v.proxy.config.ObserveCall; observe != nil {
		observe(v.experiment, c)
	}
}
