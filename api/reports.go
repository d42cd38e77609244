package api

import (
	"cmp"
	"context"
	"iter"
	"mime"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/labstack/echo/v4"

	"github.com/tailgate-ab/tailgate/api/access"
	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/callfile"
	"github.com/tailgate-ab/tailgate/internal/live"
	"github.com/tailgate-ab/tailgate/internal/report"
)

const jsonLines, csv = "application/jsonl", "text/csv"

func (r *routes) reports() {
	register(r, route{role: access.Read, method: http.MethodGet, path: "/{name}/report", summary: "Compare the arms"}, r.report)
	register(r, route{role: access.Read, method: http.MethodGet, path: "/{name}/calls", summary: "Export the calls"}, r.export)
}

// Selection documents the parameters that live.ParseQuery reads.
type Selection struct {
	Target
	Phase   string   `query:"phase" doc:"A number. By default a report pools the latest phases that differ only in their split, and an export covers all."`
	Since   string   `query:"since" doc:"A date, an RFC 3339 time, or an age such as 24h."`
	Until   string   `query:"until"`
	Tag     []string `query:"tag,explode" doc:"Like region:eu; may be repeated."`
	Source  string   `query:"source" doc:"The clock that timed the calls, like proxy."`
	By      string   `query:"by" doc:"A tag to break a report down by."`
	Per     string   `query:"per" doc:"What a report's figures are about: turn, the default, or call."`
	Primary string   `query:"primary" doc:"The measure that decides, like total.p50."`
	Margin  string   `query:"margin" doc:"Like 10%."`
}

func (r *routes) report(ctx context.Context, in *Selection) (*reply[*report.Report], error) {
	query, err := live.ParseQuery(in.echo.QueryParams())
	if err != nil {
		return nil, err
	}
	result, err := r.Reporter.Report(ctx, in.Name, query)
	return &reply[*report.Report]{result}, err
}

type exportRequest struct {
	Selection
	Format   string `query:"format" enum:"jsonl,csv" doc:"JSON Lines unless the request accepts only text/csv."`
	InReport string `query:"in_report" enum:"true,false" doc:"Only the calls that reports compare, or only the rest, such as previews."`
}

func (r *routes) export(ctx context.Context, in *exportRequest) (*huma.StreamResponse, error) {
	query, err := live.ParseQuery(in.echo.QueryParams())
	if err != nil {
		return nil, err
	}
	calls, err := r.Reporter.Calls(ctx, in.Name, query)
	if err != nil {
		return nil, err
	}
	format := cmp.Or(in.Format, formatOf(in.echo.Request().Header.Get(echo.HeaderAccept)))
	return &huma.StreamResponse{Body: func(huma.Context) {
		header := in.echo.Response().Header()
		header.Set(echo.HeaderContentType, map[string]string{"jsonl": jsonLines, "csv": csv + "; charset=utf-8"}[format])
		header.Set(echo.HeaderContentDisposition, mime.FormatMediaType("attachment", map[string]string{"filename": in.Name + "." + format}))
		err := writeCalls(in.echo, format, calls)
		if err != nil && in.echo.Response().Committed {
			r.Log.Warn("export cut short", "experiment", in.Name, "error", err)
			panic(http.ErrAbortHandler) // a tidy end would pass for the whole file
		} else if err != nil {
			header.Del(echo.HeaderContentType)
			header.Del(echo.HeaderContentDisposition)
			in.echo.Error(err)
		}
	}}, nil
}

func writeCalls(c echo.Context, format string, calls iter.Seq2[*arms.Call, error]) error {
	writer, err := callfile.NewWriter(longExchange{c}, format)
	if err != nil {
		return err
	}
	for call, err := range calls {
		if err != nil {
			return err
		}
		if err := writer.Write(call); err != nil {
			return err
		}
	}
	return writer.Flush()
}

func formatOf(mediaType string) string {
	if name, _, _ := mime.ParseMediaType(mediaType); name == csv {
		return "csv"
	}
	return "jsonl"
}
