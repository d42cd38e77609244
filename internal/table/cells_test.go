package table

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestCellsAreThoseThatTheStandardLibraryWrote(t *testing.T) {
	cell := rapid.StringOfN(rapid.RuneFrom([]rune("ab\"\n,;\t é")), 0, 6, -1)
	rapid.Check(t, func(t *rapid.T) {
		// The first row is of such a length that a piece of the text ends somewhere in the others.
		long := []string{strings.Repeat("x", bufferBytes-rapid.IntRange(0, 40).Draw(t, "short by"))}
		rows := append([][]string{long}, rapid.SliceOfN(rapid.SliceOfN(cell, 1, 4), 1, 5).Draw(t, "rows")...)
		var text bytes.Buffer
		writer := csv.NewWriter(&text)
		writer.Comma = rapid.SampledFrom([]rune(",;\t")).Draw(t, "separator")
		if err := writer.WriteAll(rows); err != nil {
			t.Fatal(err)
		}
		text.Truncate(text.Len() - rapid.IntRange(0, 1).Draw(t, "last line end"))

		reader := &Splitter{Source: Decode(&text), Separator: byte(writer.Comma), Limit: 1 << 20}
		var got Row
		line := 1
		for _, want := range rows {
			start := line
			for i := range want {
				line += strings.Count(want[i], "\n")
				want[i] = strings.TrimSpace(want[i])
			}
			if line++; strings.Join(want, "") == "" {
				continue
			}
			if err := reader.Read(&got); err != nil || got.Line != start || !slices.Equal(got.Cells, want) {
				t.Fatalf("line %d is %.20q (%v), want line %d, %.20q", got.Line, got.Cells, err, start, want)
			}
		}
		if err := reader.Read(&got); !errors.Is(err, io.EOF) {
			t.Fatalf("after the last row: %q, %v", got.Cells, err)
		}
	})
}
