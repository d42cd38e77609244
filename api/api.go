// Package api is the HTTP face of a server: the JSON API, OTLP, health and
// metrics. Its sub-packages hold the proxy route and access control.
package api

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"
	"github.com/labstack/echo/v4"
	"golang.org/x/sync/semaphore"

	"github.com/tailgate-ab/tailgate/api/access"
	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/budget"
	"github.com/tailgate-ab/tailgate/internal/ingest"
	"github.com/tailgate-ab/tailgate/internal/live"
)

// Deps is what the routes work with.
type Deps struct {
	Version  string
	Catalog  *live.Catalog
	Reporter *live.Reporter
	Ingest   *ingest.Service
	Guard    *access.Guard
	Memory   *budget.Budget
	Log      *slog.Logger
	Metrics  http.Handler
	Health   func() Health
	SpoolDir string // where an import waits until all of it has come
}

type routes struct {
	Deps
	huma    huma.API
	imports *semaphore.Weighted
}

// Mount adds the routes.
func Mount(e *echo.Echo, deps Deps) {
	r := &routes{Deps: deps, huma: humaecho.NewV4(e, describe(deps.Version)), imports: semaphore.NewWeighted(maxImports)}
	e.Use(askToRetry, r.budgetSettings)
	r.experiments()
	r.reports()
	r.ingest()
	e.POST(TracesPath, r.traces, deps.Guard.Require(access.Call))
	e.GET("/metrics", echo.WrapHandler(deps.Metrics), deps.Guard.Require(access.Read))
	probes := []string{http.MethodGet, http.MethodHead}
	e.Match(probes, "/healthz", func(c echo.Context) error { return c.String(http.StatusOK, "ok\n") })
	e.Match(probes, "/readyz", func(c echo.Context) error { return c.JSON(http.StatusOK, deps.Health()) })
	spec := sync.OnceValues(func() ([]byte, error) { return json.Marshal(r.huma.OpenAPI()) })
	e.GET("/openapi.json", func(c echo.Context) error {
		data, err := spec()
		if err != nil {
			return err
		}
		return c.JSONBlob(http.StatusOK, data)
	})
}

func describe(version string) huma.Config {
	config := huma.DefaultConfig("Tailgate", version)
	config.OpenAPIPath, config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", "", nil
	config.RejectUnknownQueryParameters = true // a misspelt filter must not give the unfiltered report
	bounded := huma.Format{Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: unmarshalBounded}
	config.Formats = map[string]huma.Format{echo.MIMEApplicationJSON: bounded, "json": bounded} // the second is for problem+json
	config.Transformers = []huma.Transformer{shortenProblem}
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "apiKey", In: "header", Name: access.TokenHeader}}
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[arms.Maybe[float64]](), reflect.TypeFor[*float64]())
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[arms.Maybe[int64]](), reflect.TypeFor[*int64]())
	return config
}

// schemaName keeps an experiment's Arm apart from a report's.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name := huma.DefaultSchemaNamer(t, hint)
	if strings.HasSuffix(t.PkgPath(), "/report") && name != "Report" {
		return "Report" + name
	}
	return name
}

// route describes an operation under /api/v1.
type route struct {
	role         access.Role
	under        string // "/experiments" by default
	method, path string
	summary      string
	lines        *lines
	maxBody      int64 // of a JSON body; smallBodyBytes by default
}

// lines describes a request body of JSON Lines, which huma does not read itself.
type lines struct {
	row   reflect.Type
	needs string // the one field that a row must have
}

// Target is the part of a request that names the experiment. Huma fills only exported embedded types.
type Target struct {
	Name string `path:"name" doc:"The experiment."`
	echo echo.Context
}

// Resolve implements huma.Resolver, for handlers that read the request themselves.
func (t *Target) Resolve(ctx huma.Context) []error {
	t.echo = humaecho.UnwrapV4(ctx)
	return nil
}

type reply[T any] struct{ Body T }

func register[In, Out any](r *routes, about route, handle func(context.Context, *In) (*Out, error)) {
	path := cmp.Or(about.under, "/experiments") + about.path
	operation := huma.Operation{
		OperationID: huma.GenerateOperationID(about.method, path, new(Out)),
		Method:      about.method, Path: "/api/v1" + path, Summary: about.summary,
		Security:     []map[string][]string{{"token": {string(about.role)}}},
		MaxBodyBytes: cmp.Or(about.maxBody, smallBodyBytes), BodyReadTimeout: 2 * time.Minute,
		Middlewares: huma.Middlewares{r.require(about.role), assumeJSON},
	}
	huma.Register(r.huma, operation, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, Problem(ctx, r.Log, err)
		}
		return out, nil
	})
	if about.lines != nil {
		row := r.huma.OpenAPI().Components.Schemas.Schema(about.lines.row, true, "")
		r.huma.OpenAPI().Components.Schemas.SchemaFromRef(row.Ref).Required = []string{about.lines.needs}
		r.huma.OpenAPI().Paths[operation.Path].Post.RequestBody = &huma.RequestBody{
			Required: true, Content: map[string]*huma.MediaType{jsonLines: {Schema: row}},
		}
	}
}

func (r *routes) require(role access.Role) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		if refusal := r.Guard.Check(humaecho.UnwrapV4(ctx), role); refusal != nil {
			humaecho.UnwrapV4(ctx).Error(refusal)
			return
		}
		next(ctx)
	}
}

// assumeJSON reads a body as JSON unless it is CSV: curl -d calls any body a form, and fetch calls it text.
func assumeJSON(ctx huma.Context, next func(huma.Context)) {
	if c := humaecho.UnwrapV4(ctx); mediaTypeOf(c) != csv {
		c.Request().Header.Set(echo.HeaderContentType, echo.MIMEApplicationJSON)
	}
	next(ctx)
}
