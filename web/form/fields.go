package form

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
)

// field ties a form field to a setting of T. An experiment being edited shares
// its pointers and maps with the saved one, so read replaces them.
type field[T any] struct {
	name string
	show func(*T) string
	read func(*T, string) error
}

var experimentFields = []field[arms.Experiment]{
	line("name", func(e *arms.Experiment) *string { return &e.Name }),
	prose("description", func(e *arms.Experiment) *string { return &e.Description }),
	line("provider", func(e *arms.Experiment) *string { return &e.Provider }),
	line("match.model", func(e *arms.Experiment) *string { return &e.Match.Model }),
	line("interface", func(e *arms.Experiment) *arms.Interface { return &e.Interface }),
	line("assignment", func(e *arms.Experiment) *arms.Assignment { return &e.Assignment }),
	line("seed", func(e *arms.Experiment) *string { return &e.Seed }),
	parsed("primary", func(e *arms.Experiment) *arms.Measure { return &e.Primary }),
	parsed("margin", func(e *arms.Experiment) *arms.Percent { return &e.Margin }),
	parsed("timeout", func(e *arms.Experiment) *arms.Duration { return &e.Timeout }),
	parsed("first_token_timeout", func(e *arms.Experiment) *arms.Duration { return &e.FirstTokenTimeout }),
	parsed("idle_timeout", func(e *arms.Experiment) *arms.Duration { return &e.IdleTimeout }),
	{"observational", showObservational, func(e *arms.Experiment, text string) error { e.Observational = text != ""; return nil }},
	{"guardrails", showGuardrails, readGuardrails},
}

var armFields = []field[arms.Arm]{
	line("name", func(a *arms.Arm) *string { return &a.Name }),
	line("model", func(a *arms.Arm) *string { return &a.Model }),
	line("provider", func(a *arms.Arm) *string { return &a.Provider }),
	prose("system_append", func(a *arms.Arm) *arms.Text { return &a.SystemAppend }),
	object("params", func(a *arms.Arm) *map[string]json.RawMessage { return &a.Params }),
	object("vars", func(a *arms.Arm) *map[string]json.RawMessage { return &a.Vars }),
	{"weight", func(a *arms.Arm) string { return showNumber(a.Weight) }, readWeight},
	{"price", showPrice, readPrice},
	{"prompt", showPromptChange, func(*arms.Arm, string) error { return nil }},
	prose("system", func(a *arms.Arm) *arms.Text { return own(&a.System) }),
	prose("system_replace.find", func(a *arms.Arm) *arms.Text { return &own(&a.SystemReplace).Find }),
	prose("system_replace.with", func(a *arms.Arm) *arms.Text { return &own(&a.SystemReplace).With }),
}

func show[T any](fields []field[T], from *T) url.Values {
	values := url.Values{}
	for _, field := range fields {
		values.Set(field.name, field.shown(from))
	}
	return values
}

// shown works on a copy, since reaching a setting may allocate it.
func (f field[T]) shown(from *T) string {
	scratch := *from
	return f.show(&scratch)
}

func read[T any](fields []field[T], into *T, values url.Values, prefix string) error {
	for _, field := range fields {
		// Browsers send every line break as CRLF, whatever it was.
		typed := newlines.Replace(values.Get(field.name))
		if typed == newlines.Replace(field.shown(into)) {
			continue
		}
		if err := field.read(into, typed); err != nil {
			return &arms.FieldError{Field: prefix + field.name, Problem: err.Error()}
		}
	}
	return nil
}

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// own points the pointer at a copy of its value, or at a zero one.
func own[T any](pointer **T) *T {
	var value T
	if *pointer != nil {
		value = **pointer
	}
	*pointer = &value
	return &value
}

func line[T any, S ~string](name string, at func(*T) *S) field[T] {
	return field[T]{name, func(t *T) string { return string(*at(t)) }, func(t *T, text string) error {
		*at(t) = S(strings.TrimSpace(text))
		return nil
	}}
}

// prose keeps the line endings of the text that it replaces: a passage is found
// only byte for byte.
func prose[T any, S ~string](name string, at func(*T) *S) field[T] {
	return field[T]{name, func(t *T) string { return string(*at(t)) }, func(t *T, text string) error {
		setting := at(t)
		if strings.Contains(string(*setting), "\r\n") {
			text = strings.ReplaceAll(text, "\n", "\r\n")
		}
		*setting = S(text)
		return nil
	}}
}

type quantity interface {
	comparable
	fmt.Stringer
}

// parsed is a setting with a text form of its own. Empty is its zero value.
func parsed[T any, Q quantity, P interface {
	*Q
	encoding.TextUnmarshaler
}](name string, at func(*T) P) field[T] {
	var zero Q
	return field[T]{name, func(t *T) string {
		if *at(t) == zero {
			return ""
		}
		return (*at(t)).String()
	}, func(t *T, text string) error {
		if *at(t) = zero; strings.TrimSpace(text) == "" {
			return nil
		}
		return at(t).UnmarshalText([]byte(text))
	}}
}

func object[T any](name string, at func(*T) *map[string]json.RawMessage) field[T] {
	return field[T]{name, func(t *T) string {
		if len(*at(t)) == 0 {
			return ""
		}
		var text bytes.Buffer
		_ = json.Indent(&text, []byte(arms.PlainJSON(*at(t))), "", "  ") // it was stored as JSON
		return text.String()
	}, func(t *T, text string) error {
		*at(t) = nil
		err := json.Unmarshal([]byte(cmp.Or(strings.TrimSpace(text), "null")), at(t))
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return fmt.Errorf("is not JSON: %w, at character %d", syntax, syntax.Offset)
		} else if err != nil {
			return errors.New(`must be a JSON object, like {"temperature": 0.2}`)
		}
		return nil
	}}
}

func showObservational(e *arms.Experiment) string {
	if e.Observational {
		return "yes"
	}
	return ""
}

func showGuardrails(e *arms.Experiment) string {
	lines := make([]string, len(e.Guardrails))
	for i, rule := range e.Guardrails {
		lines[i] = rule.String()
	}
	return strings.Join(lines, "\n")
}

func readGuardrails(e *arms.Experiment, text string) error {
	e.Guardrails = nil
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		rule, err := arms.ParseRule(line)
		if err != nil {
			return err
		}
		e.Guardrails = append(e.Guardrails, rule)
	}
	return nil
}

func showNumber(n *float64) string {
	if n == nil {
		return ""
	}
	return strconv.FormatFloat(*n, 'f', -1, 64)
}

func readWeight(a *arms.Arm, text string) error {
	if a.Weight = nil; strings.TrimSpace(text) == "" {
		return nil
	}
	weight, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil {
		return fmt.Errorf("%.40q is not a number", text)
	}
	a.Weight = &weight
	return nil
}

func showPrice(a *arms.Arm) string {
	if a.Price == nil {
		return ""
	}
	parts := []string{showNumber(&a.Price.Input), showNumber(&a.Price.Output), showNumber(a.Price.Cached), showNumber(a.Price.CacheWrite)}
	if a.Price.CacheWrite != nil {
		parts[2] = showNumber(new(a.Price.OfCached()))
	}
	return strings.TrimRight(strings.Join(parts, " / "), " /")
}

func readPrice(a *arms.Arm, text string) error {
	if a.Price = nil; strings.TrimSpace(text) == "" {
		return nil
	}
	fault := fmt.Errorf("%.40q is not two to four prices, like 1.25 / 10 / 0.125", text)
	var prices []float64
	for part := range strings.SplitSeq(text, "/") {
		price, err := strconv.ParseFloat(strings.Trim(part, " $"), 64)
		if err != nil {
			return fault
		}
		prices = append(prices, price)
	}
	if len(prices) < 2 || len(prices) > 4 {
		return fault
	}
	a.Price = &arms.Price{Input: prices[0], Output: prices[1]}
	if len(prices) > 2 {
		a.Price.Cached = &prices[2]
	}
	if len(prices) > 3 {
		a.Price.CacheWrite = &prices[3]
	}
	return nil
}

// The ways to change the system prompt, of which an arm has at most one.
const (
	wholePrompt = "whole"
	onePassage  = "passage"
)

func showPromptChange(a *arms.Arm) string {
	switch {
	case a.System != nil:
		return wholePrompt
	case a.SystemReplace != nil:
		return onePassage
	}
	return ""
}

// keepPromptChange drops what was typed into the fields of a way not chosen.
func keepPromptChange(a *arms.Arm, chosen string) {
	system, passage := own(&a.System), own(&a.SystemReplace)
	a.System, a.SystemReplace = nil, nil
	switch chosen {
	case wholePrompt:
		a.System = system
	case onePassage:
		a.SystemReplace = passage
	}
}
