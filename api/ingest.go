package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/labstack/echo/v4"

	"github.com/tailgate-ab/tailgate/api/access"
	"github.com/tailgate-ab/tailgate/arms"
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
	register(r, route{role: access.Admin, method: http.MethodPost, path: "/{name}/import", summary: "Store a file of calls, all or nothing", lines: call}, r.importCalls)
}

// Served is the arm that an app is to use.
type Served struct {
	Arm   string                     `json:"arm"`
	Vars  map[string]json.RawMessage `json:"vars"`
	State arms.State                 `json:"state"`
	Phase int                        `json:"phase"`
}

func served(experiment *arms.Experiment, arm *arms.Arm) Served {
	vars := arm.Vars
	if vars == nil {
		vars = map[string]json.RawMessage{}
	}
	return Served{Arm: arm.Name, Vars: vars, State: experiment.State, Phase: experiment.Phase}
}

type assignmentRequest struct {
	Target
	Unit    string `query:"unit" required:"true" maxLength:"256"`
	Arm     string `query:"arm" doc:"The arm, when the app assigns it."`
	Preview string `query:"preview" doc:"An arm to try instead."`
}

func (r *routes) assignment(ctx context.Context, in *assignmentRequest) (*reply[Served], error) {
	experiment, err := r.Catalog.Find(ctx, in.Name)
	if err != nil {
		return nil, err
	}
	arm, err := experiment.Choose(in.Unit, in.Arm, in.Preview)
	if err != nil {
		return nil, err
	}
	return &reply[Served]{served(experiment, arm)}, nil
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
	id, arm, err := r.Ingest.Start(experiment, cmp.Or(in.Body, &ingest.Start{}))
	if err != nil {
		return nil, err
	}
	return &reply[started]{started{id, served(experiment, arm)}}, nil
}

func (r *routes) calls(ctx context.Context, in *Target) (*reply[*ingest.Receipt], error) {
	return r.batch(ctx, in, func(experiment *arms.Experiment, body []byte) (*ingest.Receipt, error) {
		format := formatOf(in.echo.Request().Header.Get(echo.HeaderContentType))
		return r.Ingest.Calls(ctx, experiment, callfile.Records(bytes.NewReader(body), format))
	})
}

func (r *routes) outcomes(ctx context.Context, in *Target) (*reply[*ingest.Receipt], error) {
	return r.batch(ctx, in, r.Ingest.Outcomes)
}

func (r *routes) batch(ctx context.Context, in *Target, take func(*arms.Experiment, []byte) (*ingest.Receipt, error)) (*reply[*ingest.Receipt], error) {
	experiment, err := r.Catalog.Find(ctx, in.Name)
	if err != nil {
		return nil, err
	}
	var receipt *ingest.Receipt
	err = r.withBody(in.echo, func(body []byte) (err error) {
		receipt, err = take(experiment, asLines(body))
		return err
	})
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
	body, err := decompressed(in.echo, longExchange{in.echo})
	if err != nil {
		return nil, err
	}
	format := formatOf(in.echo.Request().Header.Get(echo.HeaderContentType))
	added, err := r.Ingest.Import(ctx, experiment, callfile.Records(body, format))
	longExchange{in.echo}.extend() // storing may have taken longer than the last deadline
	return &reply[imported]{imported{added}}, err
}
