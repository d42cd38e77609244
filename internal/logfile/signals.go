package logfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/callfile"
	"github.com/tailgate-ab/tailgate/internal/table"
)

// A signal is a column that says something of how calls ended.
type signal struct {
	column  column
	meaning meaning // for cells that no rule covers; nil if they say nothing
	rules   []rule
	seen    table.Memo[arms.Ending]
}

// chooseSignals finds the columns that say how calls ended, and gives them the rules that name them.
func (m *mapping) chooseSignals() {
	m.findSignals()
	if reason := m.terms["finish_reason"]; reason != nil && !m.source.export {
		m.signals = append(m.signals, signal{column: reason[0].column, meaning: byFinishReason})
	}
	for _, r := range m.flags.rules {
		c, ok := m.require(r.name, "--ending")
		if !ok {
			continue
		}
		at := slices.IndexFunc(m.signals, func(s signal) bool { return s.column.name == c.name })
		if at < 0 {
			at, m.signals = len(m.signals), append(m.signals, signal{column: c})
			if r.ending == arms.OK && r.value != "" {
				m.signals[at].meaning = byStatus // a column with a value for "ok" has others too
			}
		}
		s := &m.signals[at]
		if s.rules = append(s.rules, r); r.operator == "!=" && r.ending != arms.OK {
			s.meaning = nil // "error unless DONE" says what DONE means
		}
	}
}

func (m *mapping) findSignals() {
	add := func(c column, ok bool) {
		if !ok {
			return
		}
		s := signal{column: c, meaning: byStatus}
		if read, _ := meaningOf(c.name); read != nil && c.index >= 0 {
			s.meaning = read
		}
		if m.source.own && m.source.separator == 0 && c.name == "ending" {
			s.rules = []rule{{arms.OK, condition{operator: "="}}} // a record may leave it out
		}
		m.signals = append(m.signals, s)
	}
	switch {
	case m.flags.names("ending"):
		add(m.require(m.flags.columns["ending"], "--column ending"))
	case m.source.tool.name != "":
		for name := range strings.FieldsSeq(m.source.tool.columns["ending"]) {
			add(m.find(name))
		}
	case m.source.export:
		add(m.find("ending"))
	default:
		for _, c := range m.header.columns {
			if m.isSignal(c) {
				add(c, true)
			} else if m.source.separator != 0 && !m.reads(c) && c.key != "stages" && strings.HasPrefix(m.header.firstValue(c), "{") {
				add(c.inside(c.name+".error", "error"), true)
			}
		}
	}
}

var vagueStatusWords = wordSet("status result state outcome code")

func (m *mapping) isSignal(c column) bool {
	switch read, isFlag := meaningOf(c.name); {
	case c.key == "status" && m.source.own && m.header.has("ending"): // it may be missing, or be 200 on a stream that broke
		return false
	case isFlag: // a timeout column may hold the limit, and a finished column a moment
		return m.header.mostly(c, func(cell string) bool {
			_, ok := callfile.ParseTruth(cell)
			return ok || !strings.ContainsAny(cell, "0123456789")
		})
	case read != nil:
		return true
	}
	parts := words(c.name)
	return len(parts) > 0 && vagueStatusWords[parts[len(parts)-1]] && !m.reads(c) && m.header.firstValue(c) != "" &&
		m.header.mostly(c, func(cell string) bool { return byStatus(cell) == arms.OK })
}

func (s *signal) read(cell string, style *numbers) arms.Ending {
	ending, _ := s.seen.Get(cell, func(cell string) (arms.Ending, error) {
		for i := range s.rules {
			if s.rules[i].holds(cell, style) {
				return s.rules[i].ending, nil
			}
		}
		if s.meaning == nil {
			return "", nil
		}
		return s.meaning(cell), nil
	})
	return ending
}

// bySeverity orders what a row's columns may say; the last one said wins. A
// timeout is often logged as an error too.
var bySeverity = []arms.Ending{"", arms.OK, unclear, arms.Lost, arms.Error, arms.Abandoned, arms.Timeout}

// endingOf returns what the row says of its ending, which may be nothing.
func (m *mapping) endingOf(r *row) (arms.Ending, error) {
	worst := r.ending
	var from *signal
	for i := range m.signals {
		s := &m.signals[i]
		cell := s.column.of(r.Cells)
		if s.meaning == nil && isNull(cell) && slices.Index(bySeverity, worst) > slices.Index(bySeverity, unclear) {
			continue // a reported failure explains an empty time better than a rule about empty times does
		}
		ending := s.read(cell, &m.style.numbers)
		if ending != "" && (worst == "" || slices.Index(bySeverity, ending) > slices.Index(bySeverity, worst)) {
			worst, from = ending, s
		}
	}
	if worst != unclear {
		return worst, nil
	}
	name, cell := from.column.name, from.column.of(r.Cells)
	test := "=" + cell
	if _, isTruth := callfile.ParseTruth(cell); from.meaning("0.5") == "" { // of another error, which any message or count reports
		if _, isNumber := bareNumber(cell); isNumber {
			test = ">0"
		} else if !isTruth {
			test = "!="
		}
	}
	return "", unsettled(fmt.Sprintf("%s is %.40q, which does not say how the call ended: add --ending 'ok:%[1]s%.40[3]s', or the same with timeout, abandoned, error or lost", name, cell, test))
}
