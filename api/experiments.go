package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/api/access"
	"github.com/tailgate-ab/tailgate/arms"
)

func (r *routes) experiments() {
	register(r, route{role: access.Read, method: http.MethodGet, summary: "List the experiments"}, r.list)
	register(r, route{role: access.Read, method: http.MethodGet, path: "/{name}", summary: "Read an experiment"}, r.get)
	register(r, route{role: access.Read, method: http.MethodGet, path: "/{name}/history", summary: "List the changes to an experiment"}, r.history)
	register(r, route{role: access.Admin, method: http.MethodPut, path: "/{name}", summary: "Create or update an experiment", maxBody: arms.MaxBodyBytes}, r.put)
	register(r, route{role: access.Admin, method: http.MethodPut, path: "/{name}/state", summary: "Run, pause or finish an experiment"}, r.setState)
	register(r, route{role: access.Admin, method: http.MethodDelete, path: "/{name}", summary: "Delete an experiment and its calls"}, r.delete)
	register(r, route{role: access.Admin, method: http.MethodPost, path: "/{name}/rebuild", summary: "Count the tallies again from the calls"}, r.rebuild)
}

type experimentList struct {
	Experiments []*arms.Experiment `json:"experiments"`
}

func (r *routes) list(context.Context, *struct{}) (*reply[experimentList], error) {
	return &reply[experimentList]{experimentList{append([]*arms.Experiment{}, r.Catalog.All()...)}}, nil
}

func (r *routes) get(ctx context.Context, in *Target) (*versioned[*arms.Experiment], error) {
	experiment, err := r.Catalog.Latest(ctx, in.Name)
	if err != nil {
		return nil, err
	}
	return &versioned[*arms.Experiment]{http.StatusOK, etag(experiment), experiment}, nil
}

type putRequest struct {
	Target
	Precondition
	DryRun bool `query:"dry_run" doc:"Only say what would change."`
	Body   writtenExperiment
}

// writtenExperiment keeps its JSON, which tells a zero from a setting that was left out.
type writtenExperiment struct {
	arms.Experiment
	text gjson.Result
}

func (w *writtenExperiment) UnmarshalJSON(data []byte) error {
	w.text = gjson.ParseBytes(data)
	return json.Unmarshal(data, &w.Experiment)
}

func (writtenExperiment) Schema(registry huma.Registry) *huma.Schema {
	return registry.Schema(reflect.TypeFor[arms.Experiment](), true, "")
}

func (r *routes) put(ctx context.Context, in *putRequest) (*versioned[*arms.Saved], error) {
	if in.Body.Name != "" && in.Body.Name != in.Name {
		return nil, &arms.FieldError{Field: "name", Problem: fmt.Sprintf("is %.100q, but the path says %.100q", in.Body.Name, in.Name)}
	}
	if err := in.Body.CheckZeros(func(key string) bool { return in.Body.text.Get(key).Type != gjson.Null }); err != nil {
		return nil, err
	}
	in.Body.Name = in.Name
	if in.DryRun {
		saved, err := r.Catalog.Try(&in.Body.Experiment)
		return &versioned[*arms.Saved]{Status: http.StatusOK, Body: saved}, err
	}
	edit, err := in.edit()
	if err != nil {
		return nil, err
	}
	return savedReply(r.Catalog.Put(ctx, &in.Body.Experiment, edit))
}

func savedReply(saved *arms.Saved, err error) (*versioned[*arms.Saved], error) {
	if err != nil {
		return nil, err
	}
	status := http.StatusOK
	if saved.Created {
		status = http.StatusCreated
	} else if saved.Unstored {
		status = http.StatusAccepted
	}
	return &versioned[*arms.Saved]{status, etag(&saved.Experiment), saved}, nil
}

type stateChange struct {
	State  arms.State `json:"state" enum:"running,paused,finished"`
	Winner string     `json:"winner,omitempty" doc:"The arm that a finished experiment serves."`
}

type stateRequest struct {
	Target
	Precondition
	Body stateChange
}

func (r *routes) setState(ctx context.Context, in *stateRequest) (*versioned[*arms.Saved], error) {
	edit, err := in.edit()
	if err != nil {
		return nil, err
	}
	return savedReply(r.Catalog.SetState(ctx, in.Name, in.Body.State, in.Body.Winner, edit))
}

type deleteRequest struct {
	Target
	Precondition
}

func (r *routes) delete(ctx context.Context, in *deleteRequest) (*struct{}, error) {
	edit, err := in.edit()
	if err != nil {
		return nil, err
	}
	return nil, r.Catalog.Delete(ctx, in.Name, edit)
}

func (r *routes) rebuild(ctx context.Context, in *Target) (*struct{}, error) {
	longExchange{in.echo}.suspend()
	defer longExchange{in.echo}.extend()
	return nil, r.Catalog.Rebuild(ctx, in.Name)
}
