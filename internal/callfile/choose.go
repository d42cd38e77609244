package callfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// choose finds a field's columns: by a flag, by the tool that wrote the file, or by their names.
func (p *plan) choose(field string) error {
	var terms []term
	switch spec, given := p.options.columns[field]; {
	case given:
		terms = p.parseTerms(spec, func(name string) (column, bool) { return p.require(name, "--column "+field) })
	case p.tool.name != "":
		terms = p.firstFound(p.tool.columns[field])
	case slices.Contains(ownFields, field):
		if c, ok := p.find(field); ok && p.own {
			terms = []term{{column: c}}
		}
	default:
		c, ok, err := p.findUsual(field, func(c column) bool { return p.suits(field, c) })
		if err != nil {
			return err
		}
		if terms = []term{{column: c}}; !ok {
			terms = p.firstFound(usualPaths[field])
		}
	}
	if len(terms) > 1 && !isTime(field) && !strings.HasSuffix(field, "_tokens") {
		return fmt.Errorf("--column %s: only times and tokens can be sums", field)
	}
	for i := range terms {
		p.used[terms[i].index] = true
	}
	if terms != nil {
		p.terms[field] = terms
	}
	return nil
}

// firstFound takes alternatives that are separated by spaces.
func (p *plan) firstFound(specs string) []term {
	for spec := range strings.FieldsSeq(specs) {
		if terms := p.parseTerms(spec, p.find); terms != nil {
			return terms
		}
	}
	return nil
}

// parseTerms reads "a+b:s". A unit at the end also covers the terms that name none.
func (p *plan) parseTerms(spec string, find func(name string) (column, bool)) (terms []term) {
	whole, lastUnit := cutUnit(spec)
	if slices.Contains(p.columns, whole) {
		c, _ := find(whole)
		return []term{{c, lastUnit}}
	}
	parts := strings.Split(spec, "+")
	for _, part := range parts {
		name, unit := cutUnit(part)
		c, ok := find(name)
		if !ok {
			return nil
		}
		if _, scale := splitUnit(c.name); unit == "" && scale == 0 {
			unit = lastUnit
		}
		terms = append(terms, term{c, unit})
	}
	return terms
}

var exportedNames = wordSet(strings.Join(fieldNames, " "))

// suits reports whether a column with a field's usual name holds that kind of value.
func (p *plan) suits(field string, c column) bool {
	first := p.firstValue(c)
	number, isNumber := momentNumber(first)
	switch {
	case p.isTaken(c) || p.export && !exportedNames[squash(c.name)]:
		return false
	case p.export:
		return true
	case p.isLookalike(field, c):
		return false
	case first == "":
		return true
	case isMoment(field) && isNumber && number < earliestUnixSeconds:
		if field == "started_at" {
			p.cautions = append(p.cautions, fmt.Sprintf("%s is not a Unix time; if it counts a spreadsheet's days, add --column 'started_at=%[1]s:days'", c.name))
		}
		return false
	case isMoment(field):
		return isNumber || len(first) >= len("1/2/06") && strings.ContainsAny(first, "-/. T") && first[2] != ':'
	case field == "tags":
		return strings.HasPrefix(first, "{") || p.own
	case field == "streamed":
		_, ok := parseTruth(first)
		return ok
	case field == "status":
		return !slices.ContainsFunc(p.values(c), func(cell string) bool { code, _ := bareNumber(cell); return code == 0 })
	case field == "score" || field == "timeout":
		return isNumber || p.own
	}
	// Such as "latency": {"ttft": …}, or "user": {"id": …, "email": …}.
	return !strings.HasPrefix(first, "[") && (!strings.HasPrefix(first, "{") || isTime(field) && strings.Contains(first, `"value"`))
}

// isTaken reports whether another field has the column to itself. Part of a sum is still free.
func (p *plan) isTaken(c column) bool {
	for _, terms := range p.terms {
		if len(terms) == 1 && terms[0].column == c {
			return true
		}
	}
	return false
}

// isLookalike spots a usual name that here means something else.
func (p *plan) isLookalike(field string, c column) bool {
	switch key := squash(leaf(c.name)); {
	case key == "total": // of tokens or money, if a better name is at hand
		return strings.Contains(squash(c.name), "usage") ||
			slices.ContainsFunc(p.candidates, func(other candidate) bool { return other.stem != key && fieldByName[other.stem] == field })
	case key == "unit": // of measurement
		return timeUnits[p.firstValue(c)] != 0
	case field == "ended_at" || field == "first_token_at": // a bare timestamp may be when the row was written
		started := p.terms["started_at"]
		_, given := p.options.columns["started_at"]
		return started == nil || !given && !startWords.MatchString(started[0].name)
	}
	return false
}

var startWords = regexp.MustCompile(`(?i)start|launch|created`)

// chooseArm lets the model stand in for a missing arm, unless there are several files to be the arms.
func (p *plan) chooseArm() {
	_, given := p.options.columns["arm"]
	switch model := p.terms["model"]; {
	case p.armIsFile:
		delete(p.terms, "arm")
	case !given && p.terms["arm"] == nil && model != nil && p.onlyFile && p.tool.name != "vLLM":
		p.terms["arm"] = model
	}
}
