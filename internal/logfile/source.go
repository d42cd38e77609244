package logfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/internal/table"
)

// A source is a file of any format, seen as rows of text under named columns.
type source struct {
	format    string
	separator byte // 0 for JSON
	header    *header
	tool      tool                                                   // that wrote it, if any
	each      func(ctx context.Context, take func(*row) error) error // the row is reused
	// own: it uses Tailgate's field names. export: Tailgate wrote it, so its rows
	// are taken exactly as they are.
	own, export bool
}

type row struct {
	table.Row
	fromDocument
	record int // its number, where the line does not say enough
}

// size is about the memory that the row holds on to.
func (r *row) size() int { return r.Bytes + 16*len(r.Cells) }

func (r *row) wrap(err error) error {
	if r.record > 0 {
		return fmt.Errorf("line %d (record %d): %w", r.Line, r.record, err)
	}
	return table.AtLine(r.Line, err)
}

var jsonStart = regexp.MustCompile(`^(\{|\[\s*([{\]]|$))`)

// openSource tells the format from the content, so names and pipes don't matter.
func openSource(r io.Reader, f *flags) (*source, error) {
	text, head, err := table.Open(r)
	if err != nil {
		return nil, err
	}
	s := &source{format: "JSON Lines", header: &header{}}
	for line := range strings.Lines(head) {
		if line = strings.TrimSpace(line); line == "" || table.IsRemark(line) {
			continue
		}
		if !jsonStart.MatchString(line) {
			t, err := table.Find(text, head, table.Names{Look: f.look, Enough: 3})
			if err == nil {
				s.readTable(t)
			}
			return s, err
		}
		if line[0] == '[' || table.Depth(line) != 0 {
			s.format, s.each = "JSON", s.jsonRows(table.Objects(text))
			return s, nil
		}
		break
	}
	s.each = s.jsonRows(table.Lines(text, table.MaxRowBytes))
	return s, nil
}

func (s *source) readTable(t *table.Table) {
	if s.separator, s.format = t.Separator, "CSV with "+t.Separators; t.Line > 1 {
		s.format += fmt.Sprintf(", header on line %d", t.Line)
	}
	for _, name := range t.Header {
		s.header.add(name)
	}
	s.each = func(ctx context.Context, take func(*row) error) error {
		first := true
		return runRelay(ctx, func(out *relay[row]) error { return splitRows(t, out) }, func(r *row) error {
			isUnits := first && s.takeUnits(table.Filled(r.Cells))
			if first = false; isUnits {
				return nil
			}
			return take(r)
		})
	}
}

// splitRows refuses a spreadsheet's row of totals, which would pass for one very
// slow call: a row near the end that is the first to start with such a word.
func splitRows(t *table.Table, out *relay[row]) error {
	var totals error
	for after := 0; ; {
		r := out.next()
		switch err := t.Read(&r.Row); {
		case errors.Is(err, io.EOF) && after <= 2:
			return totals
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case totals != nil:
			after++
		default:
			if totals = asTotals(r.Cells); totals != nil {
				totals = r.wrap(totals)
			}
		}
		if err := out.send(r.size()); err != nil {
			return err
		}
	}
}

var totalsWords = []string{
	"total", "totals", "grand total", "sum", "average", "mean", "median",
	"summe", "gesamt", "gesamtergebnis", "mittelwert", "total général", "moyenne", "total general", "totale", "合計", "总计",
}

// asTotals returns an error if the row's first cell is such a word.
func asTotals(cells []string) error {
	if at := slices.IndexFunc(cells, func(cell string) bool { return cell != "" }); at >= 0 {
		first := strings.TrimSuffix(cells[at], ":")
		if slices.ContainsFunc(totalsWords, func(word string) bool { return len(first) == len(word) && strings.EqualFold(first, word) }) {
			return fmt.Errorf("the row starts with %q, so it sums up calls and is not one: remove it", first)
		}
	}
	return nil
}

// takeUnits adds a row of units, such as ",ms,ms,tokens", to the names above it. It
// also takes a rule of dashes.
func (s *source) takeUnits(cells []string) (taken bool) {
	columns, text := s.header.columns, strings.Join(cells, "")
	if len(cells) > len(columns) || strings.ContainsAny(text, "0123456789") {
		return false
	}
	for i, cell := range cells {
		_, own := splitUnit(columns[i].name)
		scale := timeUnits[squash(cell)]
		if taken = taken || scale != 0; scale != 0 && scale != own {
			columns[i] = newColumn(columns[i].name+" ("+squash(cell)+")", i)
		}
	}
	return taken || strings.Trim(text, "-:+") == ""
}
