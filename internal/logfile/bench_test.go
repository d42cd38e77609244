package logfile

import (
	"bytes"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/callfile"
)

const benchCalls = 10_000

func writeUsualCalls(b *testing.B, w io.Writer, format string, calls []arms.Call) {
	b.Helper()
	writer, err := callfile.NewWriter(w, format)
	if err != nil {
		b.Fatal(err)
	}
	writer.Sparse = true
	for i := range calls {
		if err := writer.Write(&calls[i]); err != nil {
			b.Fatal(err)
		}
	}
	if err := writer.Flush(); err != nil {
		b.Fatal(err)
	}
}

// BenchmarkRows times each direction in each format, as import and export use them.
func BenchmarkRows(b *testing.B) {
	calls := make([]arms.Call, benchCalls)
	for i := range calls {
		calls[i] = arms.Call{
			ID: arms.NewCallID(), StartedAt: time.UnixMilli(1.8e12 + int64(i)*777), Arm: "control", Unit: fmt.Sprint("u", i), Ending: arms.OK,
			Streamed: true, TTFT: arms.Some(float64(400_001+i) / 1000), Total: arms.Some(float64(2_000_001+i) / 1000), Source: arms.FromFile,
			InputTokens: arms.Some[int64](1200), OutputTokens: arms.Some[int64](250), Tags: map[string]string{"region": "eu"},
		}
	}
	for _, format := range []string{"jsonl", "csv"} {
		var file bytes.Buffer
		writeUsualCalls(b, &file, format, calls)
		perRow := func(name string, job func(b *testing.B) error) {
			b.Run(name+"/"+format, func(b *testing.B) {
				for b.Loop() {
					if err := job(b); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*benchCalls), "ns/row")
			})
		}
		perRow("Writer", func(b *testing.B) error { writeUsualCalls(b, io.Discard, format, calls); return nil })
		perRow("Records", func(*testing.B) error {
			for record, err := range callfile.Records(bytes.NewReader(file.Bytes()), format) {
				if err != nil {
					return err
				}
				if record.Err != nil {
					return record.Err
				}
			}
			return nil
		})
		perRow("Read", func(b *testing.B) error {
			_, err := Read(b.Context(), []string{"-"}, &Options{Stdin: bytes.NewReader(file.Bytes())}, func(*arms.Call) error { return nil })
			return err
		})
	}
}
