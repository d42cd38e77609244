package store

import (
	"bytes"
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
)

// row is a call as stored, in calls or, while it is running, in open_calls.
type row struct {
	arms.Call
	experiment int64
	batch      int64 // the last that changed it
	// provisional marks a lost call that a late record may still replace.
	provisional bool
	crowded     bool // one of its tags has no segment
	history     history
}

// final reports whether the call will stay as it is, outcomes aside.
func (r *row) final() bool { return r.Ending != arms.Running && !r.provisional }

func (r *row) table() string {
	if r.Ending == arms.Running {
		return "open_calls"
	}
	return "calls"
}

// clone returns a copy that shares no map with the row.
func (r *row) clone() *row {
	clone := *r
	clone.Call = r.Clone()
	return &clone
}

type column struct {
	name string
	cell
}

// columns ties each column to a field of the row.
func (r *row) columns() []column {
	return []column{
		{"experiment_id", (*bigint)(&r.experiment)},
		{"batch", (*bigint)(&r.batch)},
		{"started_at", (*timestamp)(&r.StartedAt)},
		{"ttft_ms", (*double)(&r.TTFT)},
		{"first_answer_ms", (*double)(&r.FirstAnswer)},
		{"itl_ms", (*double)(&r.ITL)},
		{"stall_ms", (*double)(&r.Stall)},
		{"total_ms", (*double)(&r.Total)},
		{"e2e_ms", (*double)(&r.E2E)},
		{"timeout_ms", (*double)(&r.Timeout)},
		{"score", (*double)(&r.Score)},
		{"input_tokens", (*integer)(&r.InputTokens)},
		{"output_tokens", (*integer)(&r.OutputTokens)},
		{"cached_tokens", (*integer)(&r.CachedTokens)},
		{"reasoning_tokens", (*integer)(&r.ReasoningTokens)},
		{"status", (*integer)(&r.Status)},
		{"in_flight", (*integer)(&r.InFlight)},
		{"phase", smallint[int]{&r.Phase}},
		{"attempt", smallint[int]{&r.Attempt}},
		{"flags", smallint[arms.Flags]{&r.Flags}},
		{"streamed", (*boolean)(&r.Streamed)},
		{"preview", (*boolean)(&r.Preview)},
		{"noted", (*boolean)(&r.Noted)},
		{"provisional", (*boolean)(&r.provisional)},
		{"crowded", (*boolean)(&r.crowded)},
		{"id", (*text)(&r.ID)},
		{"arm", (*text)(&r.Arm)},
		{"unit", (*text)(&r.Unit)},
		{"ending", (*text)(&r.Ending)},
		{"deadline", (*text)(&r.Deadline)},
		{"finish_reason", (*text)(&r.FinishReason)},
		{"source", (*text)(&r.Source)},
		{"model", (*text)(&r.Model)},
		{"tags", textObject(&r.Tags)},
		{"stages", numberObject(&r.Stages)},
		{"history", &r.history},
	}
}

var columnList = func() string {
	var names []string
	for _, column := range new(row).columns() {
		names = append(names, column.name)
	}
	return strings.Join(names, ", ")
}()

// scanRows visits the rows that a query finds; from is its text after FROM. The
// row is reused, with its maps.
func scanRows(ctx context.Context, db querier, visit func(*row) error, from string, args ...any) error {
	args = append([]any{pgx.QueryResultFormats{pgx.BinaryFormatCode}}, args...)
	rows, err := db.Query(ctx, `SELECT `+columnList+` FROM `+from, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	var r row
	var columns []column
	for rows.Next() {
		if columns == nil {
			columns = r.columns()
		}
		for i, value := range rows.RawValues() {
			if err := columns[i].decode(value); err != nil {
				return err
			}
		}
		if err := visit(&r); err != nil {
			return err
		}
	}
	return rows.Err()
}

// readRows returns the rows that scanRows would visit.
func readRows(ctx context.Context, db querier, from string, args ...any) (rows []*row, err error) {
	err = scanRows(ctx, db, func(r *row) error {
		rows = append(rows, r.clone())
		return nil
	}, from, args...)
	return rows, err
}

// copyRows inserts rows with a binary COPY.
func copyRows(ctx context.Context, tx pgx.Tx, table string, rows []*row) error {
	if len(rows) == 0 {
		return nil
	}
	source := &copySource{rows: rows}
	source.columns = source.current.columns()
	source.buffer.WriteString("PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00") // no flags, no extension
	_, err := tx.Conn().PgConn().CopyFrom(ctx, source, `COPY `+table+` (`+columnList+`) FROM STDIN (FORMAT binary)`)
	return err
}

// copySource encodes rows as they are read, so that Postgres can work on the first ones meanwhile.
type copySource struct {
	rows    []*row
	current row
	columns []column // of current
	buffer  bytes.Buffer
	line    []byte
}

func (s *copySource) Read(p []byte) (int, error) {
	for len(s.rows) > 0 && s.buffer.Len() < len(p) {
		s.current, s.rows = *s.rows[0], s.rows[1:]
		s.line = appendTuple(s.line[:0], s.columns)
		s.buffer.Write(s.line)
	}
	return s.buffer.Read(p)
}

func appendTuple(b []byte, columns []column) []byte {
	b = bigEndian.AppendUint16(b, uint16(len(columns)))
	for _, column := range columns {
		b = append(b, 0xff, 0xff, 0xff, 0xff) // the length of a null
		start := len(b)
		if b = column.encode(b); len(b) > start {
			bigEndian.PutUint32(b[start-4:], uint32(len(b)-start))
		}
	}
	return b
}
