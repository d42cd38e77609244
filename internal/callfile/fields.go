// Package callfile writes and reads Tailgate's own record of a call, as JSON Lines
// or CSV. Its fields are those of arms.Call, under their JSON names.
package callfile

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/table"
)

// A Field is one part of the record, bound to one call.
type Field struct {
	Name string
	Value
}

// A Value is where a field is kept, and knows how it is written.
type Value interface {
	Set(text string) error // text is not empty
	appendJSON(b []byte) []byte
	isZero() bool
}

// Fields lists the record's fields in the order of an export. It follows the
// struct, so that a new field needs no entry here.
func Fields(c *arms.Call) (fields []Field) {
	for field, place := range reflect.ValueOf(c).Elem().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "-" {
			fields = append(fields, Field{name, valueAt(place)})
		}
	}
	return fields
}

func valueAt(place reflect.Value) Value {
	switch p := place.Addr().Interface().(type) {
	case *time.Time:
		return (*Moment)(p)
	case *bool:
		return (*flag)(p)
	case *arms.Maybe[float64]:
		return (*Amount)(p)
	case *arms.Maybe[int64]:
		return (*Count)(p)
	case *int:
		return whole[int]{p}
	case *int64:
		return whole[int64]{p}
	case *arms.Flags:
		return whole[arms.Flags]{p}
	case *map[string]string:
		return &tagSet{tags: p}
	case *map[string]float64:
		return (*stageSet)(p)
	}
	label, _ := reflect.TypeAssert[*Label](place.Addr().Convert(reflect.TypeFor[*Label]())) // any other type panics at start
	return label
}

const null = "null"

// A Label is text.
type Label string

// Set takes the text as it is.
func (l *Label) Set(text string) error      { *l = Label(text); return nil }
func (l *Label) isZero() bool               { return *l == "" }
func (l *Label) appendJSON(b []byte) []byte { return gjson.AppendJSONString(b, string(*l)) }

// A Moment is a date and time.
type Moment time.Time

// Set reads RFC 3339.
func (m *Moment) Set(text string) error {
	t, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		return fmt.Errorf("%.40q is not a time like 2027-01-31T09:00:00Z", text)
	}
	*m = Moment(t.UTC())
	return nil
}

func (m *Moment) isZero() bool { return time.Time(*m).IsZero() }

func (m *Moment) appendJSON(b []byte) []byte {
	if m.isZero() {
		return append(b, null...)
	}
	return append(time.Time(*m).UTC().AppendFormat(append(b, '"'), time.RFC3339Nano), '"')
}

type flag bool

func (f *flag) Set(text string) error {
	truth, ok := ParseTruth(text)
	if !ok {
		return fmt.Errorf("%.40q is neither true nor false", text)
	}
	*f = flag(truth)
	return nil
}

func (f *flag) isZero() bool               { return !bool(*f) }
func (f *flag) appendJSON(b []byte) []byte { return strconv.AppendBool(b, bool(*f)) }

// ParseTruth also knows the words that spreadsheets write in some other languages.
func ParseTruth(text string) (truth, ok bool) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "1", "1.0", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar":
		return true, true
	case "false", "f", "no", "n", "0", "0.0", "falsch", "faux", "falso", "onwaar":
		return false, true
	}
	return false, false
}

// An Amount is a number that may be unknown.
type Amount arms.Maybe[float64]

// Set reads a finite number.
func (a *Amount) Set(text string) error {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return fmt.Errorf("%.40q is not a number", text)
	}
	*a = Amount(arms.Some(n))
	return nil
}

func (a *Amount) isZero() bool { return !a.Known }

func (a *Amount) appendJSON(b []byte) []byte {
	if !a.Known {
		return append(b, null...)
	}
	return strconv.AppendFloat(b, a.Value, 'f', -1, 64)
}

// A Count is a whole number that may be unknown.
type Count arms.Maybe[int64]

// Set reads a whole number.
func (c *Count) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil {
		// Data frames write 76 as 76.0.
		exact, err := strconv.ParseFloat(text, 64)
		if n = int(exact); err != nil || float64(n) != exact {
			return fmt.Errorf("%.40q is not a whole number", text)
		}
	}
	*c = Count(arms.Some(int64(n)))
	return nil
}

func (c *Count) isZero() bool { return !c.Known }

func (c *Count) appendJSON(b []byte) []byte {
	if !c.Known {
		return append(b, null...)
	}
	return strconv.AppendInt(b, c.Value, 10)
}

type whole[T ~int | ~int64 | ~uint16] struct{ n *T }

func (w whole[T]) Set(text string) error {
	var c Count
	if err := c.Set(text); err != nil {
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
	seen table.Memo[map[string]string]
}

func (t *tagSet) Set(text string) (err error) {
	*t.tags, err = t.seen.Get(text, ParseTags)
	return err
}

func (t *tagSet) isZero() bool { return len(*t.tags) == 0 }

func (t *tagSet) appendJSON(b []byte) []byte {
	return appendObject(b, *t.tags, gjson.AppendJSONString)
}

// ParseTags reads a JSON object, or pairs like region=eu,plan=pro.
func ParseTags(text string) (map[string]string, error) {
	if !strings.HasPrefix(text, "{") {
		return arms.ParseTags(strings.Split(text, ","), "=")
	}
	return parseObject(text, func(v gjson.Result) (string, error) {
		if v.Type == gjson.JSON {
			return "", errors.New("a tag's value must be text")
		}
		return table.TextOf(v), nil
	})
}

type stageSet map[string]float64

func (s *stageSet) Set(text string) (err error) {
	*s, err = parseObject(text, func(v gjson.Result) (float64, error) {
		var ms Amount
		err := ms.Set(v.Raw)
		return ms.Value, err
	})
	return err
}

func (s *stageSet) isZero() bool { return len(*s) == 0 }

func (s *stageSet) appendJSON(b []byte) []byte {
	return appendObject(b, *s, func(b []byte, ms float64) []byte { return strconv.AppendFloat(b, ms, 'f', -1, 64) })
}

func parseObject[T any](text string, parse func(gjson.Result) (T, error)) (members map[string]T, err error) {
	object, err := table.ParseObject(text)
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
