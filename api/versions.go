package api

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/live"
)

// Precondition is the part of a request that says which version it builds on.
type Precondition struct {
	IfMatch string `header:"If-Match" doc:"The ETag that the change is based on. If the experiment has changed since, the answer is 412."`
}

// edit also takes the weak form of a tag, which a proxy that compresses makes of ours.
func (p *Precondition) edit() (live.Edit, error) {
	edit := live.Edit{By: arms.ByAdmin, MustExist: p.IfMatch != ""}
	if p.IfMatch == "" || p.IfMatch == "*" {
		return edit, nil
	}
	version, err := strconv.Atoi(strings.Trim(strings.TrimPrefix(p.IfMatch, "W/"), `"`))
	if err != nil || version < 1 {
		return edit, newProblem(http.StatusBadRequest, `If-Match must be one ETag of the experiment, like "3", or *`)
	}
	edit.Version = version
	return edit, nil
}

type versioned[T any] struct {
	Status int
	ETag   string `header:"ETag" doc:"The experiment's version, for If-Match."`
	Body   T
}

func etag(experiment *arms.Experiment) string { return `"` + strconv.Itoa(experiment.Version) + `"` }

type historyRequest struct {
	Target
	Before int `query:"before" minimum:"1" doc:"Only changes before this version."`
	Limit  int `query:"limit" minimum:"1" maximum:"1000" default:"50"`
}

type history struct {
	Events []arms.Event `json:"events" doc:"The latest first."`
}

func (r *routes) history(ctx context.Context, in *historyRequest) (*reply[history], error) {
	events, err := r.Catalog.History(ctx, in.Name, in.Before, in.Limit)
	return &reply[history]{history{events}}, err
}
