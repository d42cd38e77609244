// Package callfile writes and reads files of calls: Tailgate's own CSV and JSON
// Lines, other people's logs, and the output of benchmark tools.
package callfile

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/arms"
)

// A field is one part of the call record, bound to one call.
type field struct {
	name string
	value
}

type value interface {
	set(text string) error // text is not empty
	appendJSON(b []byte) []byte
	isZero() bool
}

// fieldsOf lists the record's fields in the order of an export.
func fieldsOf(c *arms.Call) []field {
	return []field{
		{"id", (*label)(&c.ID)}, {"started_at", (*moment)(&c.StartedAt)}, {"phase", whole[int]{&c.Phase}},
		{"arm", (*label)(&c.Arm)}, {"unit", (*label)(&c.Unit)},
		{"ending", (*label)(&c.Ending)}, {"deadline", (*label)(&c.Deadline)}, {"streamed", (*flag)(&c.Streamed)},
		{"ttft_ms", (*amount)(&c.TTFT)}, {"first_answer_ms", (*amount)(&c.FirstAnswer)}, {"itl_ms", (*amount)(&c.ITL)},
		{"stall_ms", (*amount)(&c.Stall)}, {"total_ms", (*amount)(&c.Total)}, {"e2e_ms", (*amount)(&c.E2E)},
		{"input_tokens", (*count)(&c.InputTokens)}, {"output_tokens", (*count)(&c.OutputTokens)},
		{"cached_tokens", (*count)(&c.CachedTokens)}, {"reasoning_tokens", (*count)(&c.ReasoningTokens)},
		{"finish_reason", (*label)(&c.FinishReason)}, {"attempt", whole[int]{&c.Attempt}},
		{"source", (*label)(&c.Source)}, {"preview", (*flag)(&c.Preview)},
		{"tags", &tagSet{tags: &c.Tags}}, {"stages", (*stageSet)(&c.Stages)}, {"score", (*amount)(&c.Score)},
		{"model", (*label)(&c.Model)}, {"status", (*count)(&c.Status)}, {"timeout_ms", (*amount)(&c.Timeout)},
		{"in_flight", (*count)(&c.InFlight)}, {"noted", (*flag)(&c.Noted)}, {"flags", whole[arms.Flags]{&c.Flags}},
	}
}

const null = "null"

type label string

func (l *label) set(text string) error      { *l = label(text); return nil }
func (l *label) isZero() bool               { return *l == "" }
func (l *label) appendJSON(b []byte) []byte { return gjson.AppendJSONString(b, string(*l)) }

type moment time.Time

func (m *moment) set(text string) error {
	t, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		return fmt.Errorf("%.40q is not a time like 2027-01-31T09:00:00Z", text)
	}
	*m = moment(t.UTC())
	return nil
}

func (m *moment) isZero() bool { return time.Time(*m).IsZero() }

func (m *moment) appendJSON(b []byte) []byte {
	if m.isZero() {
		return append(b, null...)
	}
	return append(time.Time(*m).UTC().AppendFormat(append(b, '"'), time.RFC3339Nano), '"')
}

type flag bool

func (f *flag) set(text string) error {
	truth, ok := parseTruth(text)
	if !ok {
		return fmt.Errorf("%.40q is neither true nor false", text)
	}
	*f = flag(truth)
	return nil
}

func (f *flag) isZero() bool               { return !bool(*f) }
func (f *flag) appendJSON(b []byte) []byte { return strconv.AppendBool(b, bool(*f)) }

// parseTruth also knows the words that spreadsheets write in some other languages.
func parseTruth(text string) (truth, ok bool) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "1", "1.0", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar":
		return true, true
	case "false", "f", "no", "n", "0", "0.0", "falsch", "faux", "falso", "onwaar":
		return false, true
	}
	return false, false
}

type amount arms.Maybe[float64]

func (a *amount) set(text string) error {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return fmt.Errorf("%.40q is not a number", text)
	}
	*a = amount(arms.Some(n))
	return nil
}

func (a *amount) isZero() bool { return !a.Known }

func (a *amount) appendJSON(b []byte) []byte {
	if !a.Known {
		return append(b, null...)
	}
	return strconv.AppendFloat(b, a.Value, 'f', -1, 64)
}

type count arms.Maybe[int64]

func (c *count) set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil {
		// Data frames write 76 as 76.0.
		exact, err := strconv.ParseFloat(text, 64)
		if n = int(exact); err != nil || float64(n) != exact {
			return fmt.Errorf("%.40q is not a whole number", text)
		}
	}
	*c = count(arms.Some(int64(n)))
	return nil
}

func (c *count) isZero() bool { return !c.Known }

func (c *count) appendJSON(b []byte) []byte {
	if !c.Known {
		return append(b, null...)
	}
	return strconv.AppendInt(b, c.Value, 10)
}

type whole[T ~int | ~uint16] struct{ n *T }

func (w whole[T]) set(text string) error {
	var c count
	if err := c.set(text); err != nil {
		return err
	}
	if *w.n = T(c.Value); int64(*w.n) != c.Value {
		return fmt.Errorf("%d is out of range", c.Value)
	}
	return nil
}

func (w whole[T]) isZero() bool               { return *w.n == 0 }
func (w whole[T]) appendJSON(b []byte) []byte { return strconv.AppendInt(b, int64(*w.n), 10) }

// A tagSet gives calls with the same tags the same map, as most calls have.
type tagSet struct {
	tags *map[string]string
	seen memo[map[string]string]
}

func (t *tagSet) set(text string) (err error) {
	*t.tags, err = t.seen.get(text, parseTags)
	return err
}

func (t *tagSet) isZero() bool { return len(*t.tags) == 0 }

func (t *tagSet) appendJSON(b []byte) []byte {
	return appendObject(b, *t.tags, gjson.AppendJSONString)
}

func parseTags(text string) (map[string]string, error) {
	if !strings.HasPrefix(text, "{") {
		return arms.ParseTags(strings.Split(text, ","), "=")
	}
	return parseObject(text, func(v gjson.Result) (string, error) {
		if v.Type == gjson.JSON {
			return "", errors.New("a tag's value must be text")
		}
		return textOf(v), nil
	})
}

type stageSet map[string]float64

func (s *stageSet) set(text string) (err error) {
	*s, err = parseObject(text, func(v gjson.Result) (float64, error) {
		var ms amount
		err := ms.set(v.Raw)
		return ms.Value, err
	})
	return err
}

func (s *stageSet) isZero() bool { return len(*s) == 0 }

func (s *stageSet) appendJSON(b []byte) []byte {
	return appendObject(b, *s, func(b []byte, ms float64) []byte { return strconv.AppendFloat(b, ms, 'f', -1, 64) })
}

func parseObject[T any](text string, parse func(gjson.Result) (T, error)) (members map[string]T, err error) {
	object, err := parseRecord(text)
	if err != nil {
		return nil, err
	}
	for key, member := range object.ForEach {
		if member.Type == gjson.Null {
			continue
		}
		if members == nil {
			members = map[string]T{}
		}
		if members[key.Str], err = parse(member); err != nil {
			return nil, fmt.Errorf("%.40q: %w", key.Str, err)
		}
	}
	return members, nil
}

func appendObject[T any](b []byte, members map[string]T, appendValue func([]byte, T) []byte) []byte {
	var room [arms.MaxTags]string
	names := slices.AppendSeq(room[:0], maps.Keys(members))
	slices.Sort(names)
	b = append(b, '{')
	for i, name := range names {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendValue(append(gjson.AppendJSONString(b, name), ':'), members[name])
	}
	return append(b, '}')
}

// A memo remembers what the first few short texts gave. The zero value works.
type memo[T any] map[string]T

func (m *memo[T]) get(text string, compute func(string) (T, error)) (T, error) {
	const maxEntries, maxBytes = 4096, 512
	if known, ok := (*m)[text]; ok {
		return known, nil
	}
	text = strings.Clone(text) // or the entry would hold on to the whole row
	result, err := compute(text)
	if err == nil && len(*m) < maxEntries && len(text) <= maxBytes {
		if *m == nil {
			*m = memo[T]{}
		}
		(*m)[text] = result
	}
	return result, err
}
