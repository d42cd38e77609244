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

// A Field is one part of the record, bound to one call. One of its pointers is set,
// unless it is an integer that is always known.
type Field struct {
	Name   string
	Empty  string // the JSON of its zero value
	Text   *string
	Moment *time.Time
	Amount *arms.Maybe[float64]
	Count  *arms.Maybe[int64]
	flag   *bool
	stages *map[string]float64
	tags   *map[string]string

	place    reflect.Value
	seenTags table.Memo[map[string]string] // calls with the same tags share a map, as most do
}

// Fields lists the fields of an empty call in the order of an export. It follows
// the struct, so that a new field needs no entry here.
func Fields(c *arms.Call) (fields []Field) {
	for field, place := range reflect.ValueOf(c).Elem().Fields() {
		f := Field{
			place: place, Text: pointer[string](place), Moment: pointer[time.Time](place), flag: pointer[bool](place),
			Amount: pointer[arms.Maybe[float64]](place), Count: pointer[arms.Maybe[int64]](place),
			stages: pointer[map[string]float64](place), tags: pointer[map[string]string](place),
		}
		f.Empty = string(f.appendJSON(nil))
		if f.Name, _, _ = strings.Cut(field.Tag.Get("json"), ","); f.Name != "-" {
			fields = append(fields, f)
		}
	}
	return fields
}

var fieldNames = func() (names []string) {
	for _, f := range Fields(new(arms.Call)) {
		names = append(names, f.Name)
	}
	return names
}()

// pointer returns nil unless the place holds a T.
func pointer[T any](place reflect.Value) (p *T) {
	if to := reflect.TypeFor[*T](); place.Addr().CanConvert(to) {
		p, _ = reflect.TypeAssert[*T](place.Addr().Convert(to))
	}
	return p
}

// Set reads the field from text that is not empty.
func (f *Field) Set(text string) (err error) {
	var ok bool
	switch {
	case f.Text != nil:
		*f.Text = text
	case f.tags != nil:
		*f.tags, err = f.seenTags.Get(text, ParseTags)
	case f.stages != nil:
		*f.stages, err = parseObject(text, func(v gjson.Result) (float64, error) { return parseNumber(v.Raw) })
	case f.flag != nil:
		if *f.flag, ok = ParseTruth(text); !ok {
			return fmt.Errorf("%.40q is neither true nor false", text)
		}
	case f.Moment != nil:
		t, err := time.Parse(time.RFC3339Nano, text)
		if *f.Moment = t.UTC(); err != nil {
			return fmt.Errorf("%.40q is not a time like 2027-01-31T09:00:00Z", text)
		}
	default:
		n, err := parseNumber(text)
		if err != nil {
			return err
		}
		return f.SetNumber(n)
	}
	return err
}

func parseNumber(text string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, fmt.Errorf("%.40q is not a number", text)
	}
	return n, nil
}

// SetNumber sets a field that is one. Data frames write the count 76 as 76.0.
func (f *Field) SetNumber(n float64) error {
	switch {
	case f.Amount != nil:
		*f.Amount = arms.Some(n)
	case n != math.Trunc(n) || math.Abs(n) > 1e15:
		return fmt.Errorf(`"%g" is not a whole number`, n)
	case f.Count != nil:
		*f.Count = arms.Some(int64(n))
	case f.place.CanInt():
		f.place.SetInt(int64(n))
	case n < 0 || f.place.OverflowUint(uint64(n)):
		return fmt.Errorf("%g is out of range", n)
	default:
		f.place.SetUint(uint64(n))
	}
	return nil
}

func (f *Field) appendJSON(b []byte) []byte {
	switch {
	case f.Text != nil:
		return gjson.AppendJSONString(b, *f.Text)
	case f.Amount != nil && f.Amount.Known:
		return appendNumber(b, f.Amount.Value)
	case f.Count != nil && f.Count.Known:
		return strconv.AppendInt(b, f.Count.Value, 10)
	case f.Moment != nil && !f.Moment.IsZero():
		return append(f.Moment.UTC().AppendFormat(append(b, '"'), time.RFC3339Nano), '"')
	case f.Amount != nil || f.Count != nil:
	case f.flag != nil:
		return strconv.AppendBool(b, *f.flag)
	case f.tags != nil:
		return appendObject(b, *f.tags, gjson.AppendJSONString)
	case f.stages != nil:
		return appendObject(b, *f.stages, appendNumber)
	case f.place.CanInt():
		return strconv.AppendInt(b, f.place.Int(), 10)
	case f.place.CanUint():
		return strconv.AppendUint(b, f.place.Uint(), 10)
	}
	return append(b, "null"...)
}

func appendNumber(b []byte, n float64) []byte { return strconv.AppendFloat(b, n, 'f', -1, 64) }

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
