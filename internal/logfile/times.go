package logfile

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// checkTimes gives each time its unit, and holds it against whatever else in the
// file bears on it: another column with such a name, and the moments around it.
func (m *mapping) checkTimes() error {
	var names, flags []string
	for _, field := range timeFields {
		for i := range m.terms[field] {
			if t := &m.terms[field][i]; t.scale == 0 {
				t.scale = m.flags.timeScale
			}
		}
		if err := m.checkRivals(field); err != nil {
			return err
		}
		if err := m.checkMoments(field); err != nil {
			return err
		}
		for _, t := range m.terms[field] {
			switch {
			case !m.lacksUnit(t):
			case !m.flags.names(field) && !isTiming(field): // a lesser time is left unread
				delete(m.terms, field)
			case !slices.Contains(names, t.name):
				if names = append(names, t.name); len(m.terms[field]) == 1 {
					flags = append(flags, fmt.Sprintf(" --column '%s=%s:UNIT'", field, t.name))
				}
			}
		}
	}
	if names != nil {
		return fmt.Errorf("the unit of time is not given for %s: add --time-unit s or --time-unit ms, or one unit a column, like%s",
			strings.Join(names, " and "), cmp.Or(strings.Join(flags, ""), " --column 'total=a+b:UNIT'"))
	}
	// A benchmark has no app around its calls, so its end-to-end time is theirs.
	if isRecord := m.source.own && m.source.separator == 0; m.terms["total"] == nil && m.terms["ended_at"] == nil && m.terms["e2e"] != nil && !isRecord && !m.flags.names("total") {
		m.terms["total"] = m.terms["e2e"]
	}
	return nil
}

func (m *mapping) lacksUnit(t term) bool {
	first := m.header.firstValue(t.column)
	_, inCell := splitQuantity(first)
	return t.scale == 0 && timeUnits[inCell] == 0 && first != ""
}

// checkRivals refuses two columns whose names are equally good for a latency, and whose values differ.
func (m *mapping) checkRivals(field string) error {
	if !isTiming(field) || m.terms[field] == nil || m.flags.names(field) || m.source.tool.name != "" || m.source.export {
		return nil
	}
	chosen := m.terms[field][0]
	for _, c := range m.usualColumns(field) {
		if c.name == chosen.name || c.usual.tier != chosen.usual.tier || m.header.firstValue(c) == "" {
			continue
		}
		_, scale := splitUnit(c.name)
		rival := []term{{c, cmp.Or(scale, m.flags.timeScale)}}
		agree, _ := m.agree(chosen, func(cells []string) (float64, float64, bool) {
			ms, _ := m.style.numbers.sum(rival, true, cells)
			return ms.Value, 10 + ms.Value/100, ms.Known
		})
		if !agree {
			return fmt.Errorf("%s and %s could both be the %s time: choose with --column '%[3]s=%[1]s' or --column '%[3]s=%[2]s'", chosen.name, c.name, field)
		}
	}
	return nil
}

var endOf = map[string]string{"ttft": "first_token_at", "total": "ended_at"}

// checkMoments holds a time against the moments at its ends, which also show a unit that is not given.
func (m *mapping) checkMoments(field string) error {
	from, to := m.terms["started_at"], m.terms[endOf[field]]
	if len(m.terms[field]) != 1 || from == nil || to == nil {
		return nil
	}
	t, witness := &m.terms[field][0], to[0].name+" less "+from[0].name
	span := func(cells []string) (float64, float64, bool) { return m.span(from[0], to[0], cells) }
	agree, compared := m.agree(*t, span)
	fitting := slices.DeleteFunc([]float64{1e-6, 1e-3, 1, 1e3}, func(scale float64) bool {
		fits, _ := m.agree(term{t.column, scale}, span)
		return !fits
	})
	switch byTool := m.source.tool.name != "" && !m.flags.names(field); {
	case agree || t.scale == 0 && len(fitting) > 1:
	case t.scale == 0 && len(fitting) == 1:
		t.scale = fitting[0]
	case len(fitting) == 1:
		return fmt.Errorf("%s would be read in %s, but %s shows that it is in %s: add --column '%s=%[1]s:%[4]s', with no --time-unit for it", t.name, unitNames[t.scale], witness, unitNames[fitting[0]], field)
	case m.lacksUnit(*t) && byTool && m.header.firstValue(to[0].column) != "", t.scale == 0 && m.header.firstValue(t.column) == "":
		delete(m.terms, field) // the moments stand in
	case compared && !byTool && !m.flags.names(field):
		return fmt.Errorf("%s and %s give different %s times: add --column '%[3]s=%[1]s' to use the first, or --column %[3]s= for the second", t.name, witness, field)
	}
	return nil
}

// span returns the milliseconds between two moments, and how far a time of the same
// call may be from that: a quarter, and the tick of the clock.
func (m *mapping) span(from, to term, cells []string) (ms, slack float64, ok bool) {
	if isNull(from.of(cells)) || isNull(to.of(cells)) {
		return 0, 0, false
	}
	start, startErr := m.style.moments.parse(from.of(cells), from.scale)
	end, endErr := m.style.moments.parse(to.of(cells), to.scale)
	slack = 2
	for _, tick := range []time.Duration{time.Second, time.Minute, 24 * time.Hour} {
		if start.Truncate(tick).Equal(start) && end.Truncate(tick).Equal(end) {
			slack = float64(tick.Milliseconds())
		}
	}
	ms = end.Sub(start).Seconds() * 1000
	return ms, slack + ms/4, startErr == nil && endErr == nil
}

// agree reports whether the term is near its witness in most of the first rows that have both, and whether any has.
func (m *mapping) agree(t term, witness func(cells []string) (ms, slack float64, ok bool)) (agree, compared bool) {
	lead := 0
	for _, r := range m.header.sample {
		own, _ := m.style.numbers.sum([]term{t}, true, r.Cells)
		if ms, slack, ok := witness(r.Cells); ok && own.Value > 0 && m.keeps(r.Cells) {
			if lead, compared = lead-1, true; math.Abs(own.Value-ms) <= slack {
				lead += 2
			}
		}
	}
	return lead > 0, compared
}
