package callfile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
)

// bindSignals finds the columns that say how calls ended, and gives them the rules that name them.
func (p *plan) bindSignals() {
	for _, c := range p.signalColumns() {
		s := signal{column: c, meaning: meaningOf(c.name)}
		if p.own && p.separator == 0 && c.name == "ending" {
			s.rules = []rule{{arms.OK, condition{operator: "="}}} // a record may leave it out
		}
		p.signals = append(p.signals, s)
	}
	for _, r := range p.options.rules {
		c, ok := p.require(r.name, "--ending")
		if !ok {
			continue
		}
		at := slices.IndexFunc(p.signals, func(s signal) bool { return s.index == c.index && s.path == c.path })
		if at < 0 {
			at, p.signals = len(p.signals), append(p.signals, signal{column: c})
			if r.ending == arms.OK && r.value != "" {
				p.signals[at].meaning = byStatus // a column with a value for "ok" has others too
			}
		}
		s := &p.signals[at]
		if s.rules = append(s.rules, r); r.operator == "!=" && r.ending != arms.OK {
			s.meaning = nil // "error unless DONE" says what DONE means
		}
	}
	p.describeSignals()
}

func (p *plan) describeSignals() {
	var names []string
	for _, s := range p.signals {
		p.used[s.index] = true
		if s.meaning != nil {
			names = append(names, s.name)
		}
	}
	for _, r := range p.options.rules {
		names = append(names, string(r.ending)+" if "+r.String())
	}
	if tool := cmp.Or(p.tool.name, p.savedFrom); len(names) == 0 && tool != "" {
		names = []string{"as " + tool + " records it"}
	}
	p.describe("ending", cmp.Or(strings.Join(names, ", "), "no column says how calls ended, so all count as ok (see --ending)"))
}

func (p *plan) signalColumns() (columns []column) {
	if name, given := p.options.columns["ending"]; given {
		if c, ok := p.require(name, "--column ending"); ok {
			return []column{c}
		}
		return nil
	}
	if p.tool.name != "" {
		for name := range strings.FieldsSeq(p.tool.columns["ending"]) {
			if c, ok := p.find(name); ok {
				columns = append(columns, c)
			}
		}
		return columns
	}
	// The record's own status is an HTTP status that may be missing, or be 200 on a stream that broke.
	if c, ok := p.find("ending"); ok && p.own {
		return []column{c}
	}
	for _, c := range p.candidates {
		if p.isSignal(c.column) {
			columns = append(columns, c.column)
		}
	}
	return columns
}

var vagueStatusWords = wordSet("status result state outcome code")

func (p *plan) isSignal(c column) bool {
	parts := words(leaf(c.name))
	key := strings.Join(parts, "")
	switch {
	case key == "":
		return false
	case statusNames[key] || messageNames[key]:
		return true
	case isFlagName(key):
		// A timeout column may hold the limit, and a finished column a moment.
		return p.mostly(c, func(cell string) bool {
			_, ok := parseTruth(cell)
			return ok || !strings.ContainsAny(cell, "0123456789")
		})
	}
	return !p.used[c.index] && p.firstValue(c) != "" && vagueStatusWords[parts[len(parts)-1]] &&
		p.mostly(c, func(cell string) bool { ending, _ := byStatus(cell); return ending == arms.OK })
}

func isSignalName(key string) bool { return statusNames[key] || messageNames[key] || isFlagName(key) }

func isFlagName(key string) bool {
	return timeoutNames[key] || cancelNames[key] || failureNames[key] || successNames[key]
}
