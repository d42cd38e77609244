package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"
	"github.com/labstack/echo/v4"

	"github.com/tailgate-ab/tailgate/api/access"
	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/upstream"
	"github.com/tailgate-ab/tailgate/internal/budget"
	"github.com/tailgate-ab/tailgate/internal/callfile"
	"github.com/tailgate-ab/tailgate/internal/ingest"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

func (r *routes) ingest() {
	call, outcome := &lines{reflect.TypeFor[arms.Call](), "arm"}, &lines{reflect.TypeFor[arms.Outcome](), "id"}
	register(r, route{role: access.Call, method: http.MethodGet, path: "/{name}/assignment", summary: "Look up a unit's arm"}, r.assignment)
	register(r, route{role: access.Call, method: http.MethodPost, path: "/{name}/starts", summary: "Note a call that is about to be made"}, r.start)
	register(r, route{role: access.Call, method: http.MethodPost, path: "/{name}/calls", summary: "Record calls", lines: call}, r.calls)
	register(r, route{role: access.Call, method: http.MethodPost, path: "/{name}/outcomes", summary: "Add later facts to calls", lines: outcome}, r.outcomes)
	register(r, route{role: access.Call, method: http.MethodPost, under: "/apps", path: "/{app}/outcomes", summary: "Add later facts to calls, in every experiment of an app", lines: outcome}, r.appOutcomes)
	register(r, route{role: access.Admin, method: http.MethodPost, path: "/{name}/import", summary: "Store a file of calls, all or nothing", lines: call}, r.importCalls)
}

// Served is the arm that an app is to use.
type Served struct {
	Arm     string                     `json:"arm"`
	Vars    map[string]json.RawMessage `json:"vars"`
	State   arms.State                 `json:"state"`
	Phase   int                        `json:"phase"`
	Counted bool                       `json:"counted" doc:"False for a preview, a shadow, an experiment that is not running, and a call outside its match or traffic."`
}

func served(experiment *arms.Experiment, assigned ingest.Assigned) Served {
	vars := assigned.Arm.Vars
	if vars == nil {
		vars = map[string]json.RawMessage{}
	}
	return Served{Arm: assigned.Arm.Name, Vars: vars, State: experiment.State, Phase: experiment.Phase, Counted: assigned.Counted}
}

type assignmentRequest struct {
	Target
	Unit    string   `query:"unit" required:"true" maxLength:"256"`
	Arm     string   `query:"arm" doc:"The arm, when the app assigns it."`
	Preview string   `query:"preview" doc:"An arm to try instead."`
	Tags    []string `query:"tag,explode" doc:"For match.tags, like plan:free; may be repeated."`
	Model   string   `query:"model" doc:"For match.model, which holds if none is given."`
}

func (r *routes) assignment(ctx context.Context, in *assignmentRequest) (*reply[Served], error) {
	experiment, err := r.Catalog.Find(ctx, in.Name)
	if err != nil {
		return nil, err
	}
	tags, err := arms.ParseTags(in.Tags, ":")
	if err != nil {
		return nil, &arms.FieldError{Field: "tag", Problem: err.Error()}
	}
	assigned, err := ingest.Assign(experiment, &ingest.Start{Unit: in.Unit, Arm: in.Arm, Preview: in.Preview, Tags: tags, Model: in.Model})
	if err != nil {
		return nil, err
	}
	return &reply[Served]{served(experiment, assigned)}, nil
}

type startRequest struct {
	Target
	Body *ingest.Start
}

type started struct {
	ID string `json:"id"`
	Served
}

func (r *routes) start(ctx context.Context, in *startRequest) (*reply[started], error) {
	experiment, err := r.Catalog.Find(ctx, in.Name)
	if err != nil {
		return nil, err
	}
	id, assigned, err := r.Ingest.Start(experiment, *cmp.Or(in.Body, &ingest.Start{}))
	if err != nil {
		return nil, err
	}
	return &reply[started]{started{id, served(experiment, assigned)}}, nil
}

func (r *routes) calls(ctx context.Context, in *Target) (*reply[*ingest.Receipt], error) {
	experiment, err := r.Catalog.Find(ctx, in.Name)
	if err != nil {
		return nil, err
	}
	return r.batch(in.echo, experiment.AppName(), func(memory *budget.Claim, body []byte) (*ingest.Receipt, error) {
		format := formatOf(in.echo.Request().Header.Get(echo.HeaderContentType))
		return r.Ingest.Calls(ctx, memory, experiment, ingest.Rows{
			Read:  func() iter.Seq2[*callfile.Record, error] { return callfile.Records(bytes.NewReader(body), format) },
			About: bytes.Count(body, []byte("\n")),
		})
	})
}

func (r *routes) outcomes(ctx context.Context, in *Target) (*reply[*ingest.Receipt], error) {
	experiment, err := r.Catalog.Find(ctx, in.Name)
	if err != nil {
		return nil, err
	}
	return r.batch(in.echo, experiment.AppName(), func(memory *budget.Claim, body []byte) (*ingest.Receipt, error) {
		return r.Ingest.Outcomes(memory, []*arms.Experiment{experiment}, body)
	})
}

type appRequest struct {
	App  string `path:"app"`
	echo echo.Context
}

// Resolve implements huma.Resolver.
func (a *appRequest) Resolve(ctx huma.Context) []error {
	a.echo = humaecho.UnwrapV4(ctx)
	return nil
}

// appOutcomes also takes those of an app with no experiments, so that deleting one breaks nothing.
func (r *routes) appOutcomes(_ context.Context, in *appRequest) (*reply[*ingest.Receipt], error) {
	app := r.Catalog.App(in.App)
	if app == nil {
		return nil, newProblem(http.StatusNotFound, fmt.Sprintf("there is no app %.100q", in.App))
	}
	return r.batch(in.echo, app.Name, func(memory *budget.Claim, body []byte) (*ingest.Receipt, error) {
		return r.Ingest.Outcomes(memory, app.Experiments, body)
	})
}

func (r *routes) batch(c echo.Context, app string, take func(*budget.Claim, []byte) (*ingest.Receipt, error)) (*reply[*ingest.Receipt], error) {
	memory := r.Memory.Claim(c.Request().Context(), budget.Records, app)
	defer memory.Close()
	body, err := readBody(c, memory)
	if err != nil {
		return nil, err
	}
	defer body.Return()
	// A reader takes this for its buffers, and for one row of many tags.
	if err := memory.Take(256<<10 + 4*min(len(body.Bytes), 1<<20)); err != nil {
		return nil, err
	}
	receipt, err := take(memory, asLines(body.Bytes))
	if err == nil && receipt.Rejected > 0 {
		err = badRows(receipt)
	}
	return &reply[*ingest.Receipt]{receipt}, err
}

func badRows(receipt *ingest.Receipt) error {
	rest := "nothing was stored"
	if receipt.Accepted > 0 {
		rest = fmt.Sprintf("stored the other %s", phrase.Count(int64(receipt.Accepted)))
	}
	problem := newProblem(http.StatusUnprocessableEntity, fmt.Sprintf("rejected %s; %s", phrase.Counted(int64(receipt.Rejected), "row"), rest))
	for _, fault := range receipt.Faults {
		problem.Add(&huma.ErrorDetail{Location: fmt.Sprintf("line %d", fault.Line), Message: fault.Err.Error()})
	}
	return problem
}

type imported struct {
	Added int64 `json:"added" doc:"Calls that were not stored already."`
}

func (r *routes) importCalls(ctx context.Context, in *Target) (*reply[imported], error) {
	experiment, err := r.Catalog.Find(ctx, in.Name)
	if err != nil {
		return nil, err
	}
	var added int64
	err = r.spooled(longExchange{in.echo}, func(body io.Reader) (err error) {
		const importBytes = 32 << 20 // the two chunks that the store holds, and a decompressor
		memory := r.Memory.Claim(ctx, budget.Imports, "")
		defer memory.Close()
		if err := memory.Take(importBytes); err != nil {
			return err
		}
		if body, err = upstream.Decompress(in.echo.Request().Header.Get(echo.HeaderContentEncoding), body); err != nil {
			return unreadable(in.echo, err)
		}
		format := formatOf(in.echo.Request().Header.Get(echo.HeaderContentType))
		added, err = r.Ingest.Import(ctx, experiment, callfile.Records(body, format))
		return err
	})
	return &reply[imported]{imported{added}}, err
}
