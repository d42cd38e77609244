package form

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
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
	{"match.tags", showTags, readTags},
	prose("match.prompt", func(e *arms.Experiment) *arms.Text { return &e.Match.Prompt }),
	line("app", func(e *arms.Experiment) *string { return &e.App }),
	{"traffic", showTraffic, readTraffic},
	flag("shadow", func(e *arms.Experiment) *bool { return &e.Shadow }),
	{"shadow_limit", showShadowLimit, readShadowLimit},
	parsed("turn_gap", func(e *arms.Experiment) *arms.Duration { return &e.TurnGap }),
	line("interface", func(e *arms.Experiment) *arms.Interface { return &e.Interface }),
	line("assignment", func(e *arms.Experiment) *arms.Assignment { return &e.Assignment }),
	line("seed", func(e *arms.Experiment) *string { return &e.Seed }),
	parsed("primary", func(e *arms.Experiment) *arms.Measure { return &e.Primary }),
	parsed("margin", func(e *arms.Experiment) *arms.Percent { return &e.Margin }),
	parsed("timeout", func(e *arms.Experiment) *arms.Duration { return &e.Timeout }),
	parsed("first_token_timeout", func(e *arms.Experiment) *arms.Duration { return &e.FirstTokenTimeout }),
	parsed("idle_timeout", func(e *arms.Experiment) *arms.Duration { return &e.IdleTimeout }),
	flag("observational", func(e *arms.Experiment) *bool { return &e.Observational }),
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

func flag[T any](name string, at func(*T) *bool) field[T] {
	return field[T]{name, func(t *T) string { return map[bool]string{true: "yes"}[*at(t)] }, func(t *T, text string) error {
		*at(t) = text != ""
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
