package callfile

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

const maxTitleLines = 100

var separatorNames = map[rune]string{',': "commas", ';': "semicolons", '\t': "tabs", '|': "bars"}

func (s *source) openTable(text *bufio.Reader, head string, o *options) error {
	offset, separator := findHeader(head, o)
	_, _ = text.Discard(offset) // it is buffered
	reader := &cellReader{source: text, separator: byte(separator), limit: maxRowBytes, line: 1 + strings.Count(head[:offset], "\n")}
	var first row
	err := reader.read(&first)
	names, line := first.cells, first.line
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("the file has only empty cells")
	case err != nil:
		return err
	case len(names) > maxColumns:
		return atLine(line, fmt.Errorf("there are more columns than the limit of %d", maxColumns))
	case strings.Contains(strings.Join(names, ""), "\x00"):
		return errors.New("this is not text, or is UTF-16 without a byte order mark: save it as UTF-8")
	}
	names = withoutEmptyEnd(names)
	s.separator, s.columns = separator, slices.Clone(names)
	s.format = "CSV with " + separatorNames[separator]
	if line > 1 {
		s.format += fmt.Sprintf(", header on line %d", line)
	}
	mend := s.toolOfTable(names)
	s.each = func(ctx context.Context, take func(*row) error) error {
		return runRelay(ctx, func(out *relay[row]) error { return s.readTable(reader, names, out) }, func(r *row) error {
			if mend != nil && r.err == nil && !mend(r) {
				return nil
			}
			return take(r)
		})
	}
	return nil
}

// findHeader returns the line that looks most like a header, and its separator.
// Titles and export details may stand above it.
func findHeader(head string, o *options) (offset int, separator rune) {
	best, at, number := -1, 0, 0
	for line := range strings.Lines(head) {
		for _, candidate := range ",;\t|" {
			if score := headerScore(strings.Split(line, string(candidate)), o); score > best {
				best, offset, separator = score, at, candidate
			}
		}
		// What follows a header is data, whatever words it holds.
		if at, number = at+len(line), number+1; number == maxTitleLines || best >= sureHeader {
			break
		}
	}
	return offset, separator
}

const (
	knownName  = maxColumns
	timingName = 64 * knownName
	sureHeader = timingName + 3*knownName
)

func headerScore(names []string, o *options) int {
	if len(names) > maxColumns {
		return maxColumns
	}
	timing, known, filled := 0, 0, 0
	for _, name := range names {
		name = strings.Trim(name, "\" \t\r\n")
		if name == "" || name[0] >= '0' && name[0] <= '9' {
			continue
		}
		filled++
		field := o.fieldOf(name)
		if field != "" {
			known++
		}
		if isTiming(field) {
			timing = 1
		}
	}
	if timing == 0 {
		return filled
	}
	return timingName + min(known, 32)*knownName + filled
}

func (s *source) readTable(reader *cellReader, header []string, out *relay[row]) error {
	var totals totalsWatch
	for first := true; ; first = false {
		r := out.next()
		if err := reader.read(r); errors.Is(err, io.EOF) {
			return totals.check()
		} else if err != nil {
			return err
		}
		filled := withoutEmptyEnd(r.cells)
		if len(r.cells) == 1 && isAside(r.cells[0]) || slices.Equal(filled, header) || first && s.takeUnits(filled) {
			continue
		}
		totals.see(filled, r.line)
		if r.err = s.checkWidth(r.cells, len(header)); r.err != nil {
			r.cells = nil
		}
		if err := out.send(r.bytes); err != nil {
			return err
		}
	}
}

// isAside reports whether a line is a remark, or the "(12 rows)" with which psql ends a table.
func isAside(line string) bool {
	return isRemark(line) || strings.HasPrefix(line, "(") && strings.HasSuffix(line, " rows)")
}

func (s *source) checkWidth(cells []string, width int) error {
	switch filled := len(withoutEmptyEnd(cells)); {
	case len(cells) < width:
		return fmt.Errorf("the row has only %d of the header's %d cells: it was cut short, or lacks the %s of its empty cells", len(cells), width, separatorNames[s.separator])
	case filled == width+1 && cells[0] == "1":
		return fmt.Errorf("the row has %d cells and the header %d: quote a cell that holds %s, or if R wrote the file, give it row.names = FALSE", filled, width, separatorNames[s.separator])
	case filled > width:
		return fmt.Errorf("the row has %d cells and the header %d: a cell that holds %s needs quotes around it", filled, width, separatorNames[s.separator])
	}
	return nil
}

// takeUnits adds a row of units, such as ",ms,ms,tokens", to the names above it. It
// also takes a rule of dashes.
func (s *source) takeUnits(cells []string) (taken bool) {
	if len(cells) > len(s.columns) || strings.ContainsAny(strings.Join(cells, ""), "0123456789") {
		return false
	}
	taken = strings.Trim(strings.Join(cells, ""), "-:+") == ""
	for i, cell := range cells {
		unit := squash(cell)
		if timeUnits[unit] == 0 {
			continue
		}
		if _, own := splitUnit(s.columns[i]); own != timeUnits[unit] {
			s.columns[i] += " (" + unit + ")"
		}
		taken = true
	}
	return taken
}

// A totalsWatch spots a spreadsheet's row of totals, which would pass for one
// very slow call: a row near the end that is the first to start with such a word.
type totalsWatch struct {
	word        string
	line, after int
}

var totalsWords = []string{
	"total", "totals", "grand total", "sum", "average", "mean", "median",
	"summe", "gesamt", "gesamtergebnis", "mittelwert", "total général", "moyenne", "total general", "totale", "合計", "总计",
}

// totalsWord returns the row's first cell if that is such a word.
func totalsWord(cells []string) string {
	at := slices.IndexFunc(cells, func(cell string) bool { return cell != "" })
	if at < 0 {
		return ""
	}
	first := strings.TrimSuffix(cells[at], ":")
	for _, word := range totalsWords {
		if len(first) == len(word) && strings.EqualFold(first, word) {
			return first
		}
	}
	return ""
}

func totalsError(word string) error {
	return fmt.Errorf("the row starts with %q, so it sums up calls and is not one: remove it", word)
}

func (t *totalsWatch) see(cells []string, line int) {
	if t.word != "" {
		t.after++
		return
	}
	t.word, t.line = totalsWord(cells), line
}

func (t *totalsWatch) check() error {
	if t.word == "" || t.after > 2 {
		return nil
	}
	return atLine(t.line, totalsError(t.word))
}
