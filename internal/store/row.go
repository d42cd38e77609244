package store

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/arms"
)

// row is a call as stored, in calls or, while it is running, in open_calls. A row of
// turns has a turn's record in the same columns, and some more.
type row struct {
	arms.Call
	experiment int64
	batch      int64 // the last that changed it
	// provisional marks a lost call that a late record may still replace.
	provisional bool
	crowded     bool // one of its tags has no segment
	history     outcomeHistory
	joined      string // the id of the call's turn, if that has a row
	turnFields
}

// final reports whether the call will stay as it is, outcomes aside.
func (r *row) final() bool { return r.Ending != arms.Running && !r.provisional }

func (r *row) table() string {
	switch {
	case r.isTurn:
		return "turns"
	case r.Ending == arms.Running:
		return "open_calls"
	}
	return "calls"
}

type column struct {
	name  string
	field any // a type from values.go, which pgx both reads and scans into
}

// columns is the only list of a call's fields in the store. A new field needs a line
// here, and a column in calls, open_calls, turns and unmatched_calls.
func (r *row) columns() []column {
	return []column{
		{"experiment_id", integer[int64]{&r.experiment}},
		{"batch", integer[int64]{&r.batch}},
		{"started_at", (*timestamp)(&r.StartedAt)},
		{"ttft_ms", (*double)(&r.TTFT)},
		{"first_answer_ms", (*double)(&r.FirstAnswer)},
		{"itl_ms", (*double)(&r.ITL)},
		{"stall_ms", (*double)(&r.Stall)},
		{"total_ms", (*double)(&r.Total)},
		{"e2e_ms", (*double)(&r.E2E)},
		{"timeout_ms", (*double)(&r.Timeout)},
		{"score", (*double)(&r.Score)},
		{"input_tokens", (*count)(&r.InputTokens)},
		{"output_tokens", (*count)(&r.OutputTokens)},
		{"cached_tokens", (*count)(&r.CachedTokens)},
		{"cache_write_tokens", (*count)(&r.CacheWriteTokens)},
		{"reasoning_tokens", (*count)(&r.ReasoningTokens)},
		{"status", (*count)(&r.Status)},
		{"in_flight", (*count)(&r.InFlight)},
		{"request_bytes", (*count)(&r.RequestBytes)},
		{"repeats", (*link)(&r.Links.Repeats)},
		{"follows", (*link)(&r.Links.Follows)},
		{"asks_tool", (*link)(&r.Links.Asks[0])},
		{"asks_response", (*link)(&r.Links.Asks[1])},
		{"phase", integer[int]{&r.Phase}},
		{"attempt", integer[int]{&r.Attempt}},
		{"flags", (*flags)(&r.Flags)},
		{"streamed", (*boolean)(&r.Streamed)},
		{"preview", (*boolean)(&r.Preview)},
		{"noted", (*boolean)(&r.Noted)},
		{"provisional", (*boolean)(&r.provisional)},
		{"crowded", (*boolean)(&r.crowded)},
		{"id", (*text)(&r.ID)},
		{"arm", (*text)(&r.Arm)},
		{"unit", (*text)(&r.Unit)},
		{"turn", (*text)(&r.Turn)},
		{"joined", (*text)(&r.joined)},
		{"ending", (*text)(&r.Ending)},
		{"deadline", (*text)(&r.Deadline)},
		{"finish_reason", (*text)(&r.FinishReason)},
		{"source", (*text)(&r.Source)},
		{"model", (*text)(&r.Model)},
		{"tags", &object[string]{&r.Tags, map[string]string{}, gjson.AppendJSONString, gjson.Result.String}},
		{"stages", &object[float64]{&r.Stages, map[string]float64{}, appendFloat, gjson.Result.Float}},
		{"history", &r.history},
	}
}

// newRow returns an empty row of turns, or of calls.
func newRow(isTurn bool) *row { return &row{turnFields: turnFields{isTurn: isTurn}} }

// ownColumns returns the columns of the row's table.
func (r *row) ownColumns() []column {
	if r.isTurn {
		return append(r.columns(), r.turnFields.columns()...)
	}
	return r.columns()
}

// talliedColumns leaves out those that only serve to find a row or its turn.
func (r *row) talliedColumns() []column {
	return without(r.ownColumns(), "experiment_id", "crowded", "repeats", "follows", "asks_tool", "asks_response", "ended_at", "failed", "call_ids", "keys")
}

func without(columns []column, names ...string) []column {
	return slices.DeleteFunc(columns, func(c column) bool { return slices.Contains(names, c.name) })
}

func unzip(columns []column) (names []string, fields []any) {
	names, fields = make([]string, len(columns)), make([]any, len(columns))
	for i, c := range columns {
		names[i], fields[i] = c.name, c.field
	}
	return names, fields
}

// scanRows visits the rows that a query finds; from is its text after FROM. The
// row is reused, with its maps.
func scanRows(ctx context.Context, db querier, visit func(*row) error, from string, args ...any) error {
	r := newRow(false)
	return r.scan(ctx, db, r.ownColumns(), visit, from, args...)
}

// scanTurns is scanRows for the rows of turns.
func scanTurns(ctx context.Context, db querier, visit func(*row) error, from string, args ...any) error {
	r := newRow(true)
	return r.scan(ctx, db, r.ownColumns(), visit, from, args...)
}

// scanTallied is like those, but reads only what a tally needs.
func scanTallied(ctx context.Context, db querier, isTurn bool, visit func(*row) error, from string, args ...any) error {
	r := newRow(isTurn)
	return r.scan(ctx, db, r.talliedColumns(), visit, from, args...)
}

func (r *row) scan(ctx context.Context, db querier, columns []column, visit func(*row) error, from string, args ...any) error {
	names, fields := unzip(columns)
	rows, _ := db.Query(ctx, `SELECT `+strings.Join(names, ", ")+` FROM `+from, args...)
	_, err := pgx.ForEachRow(rows, fields, func() error { return visit(r) })
	return err
}

// readRows returns the rows that scanRows would visit.
func readRows(ctx context.Context, db querier, from string, args ...any) (rows []*row, err error) {
	err = scanRows(ctx, db, func(r *row) error {
		rows = append(rows, r.clone())
		return nil
	}, from, args...)
	return rows, err
}

// readCalls is readRows for running and ended calls together. In this order, a call that ends meanwhile is still found.
func readCalls(ctx context.Context, db querier, where string, args ...any) ([]*row, error) {
	running, err := readRows(ctx, db, `open_calls`+where, args...)
	if err != nil {
		return nil, err
	}
	ended, err := readRows(ctx, db, `calls`+where, args...)
	return append(running, ended...), err
}

func (r *row) clone() *row {
	clone := *r
	clone.Call = r.Clone()
	return &clone
}
