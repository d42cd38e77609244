package store

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/arms"
)

// These types show pgx how to read and write a row's fields in place, with no
// reflection. Whatever is unknown or empty is null.

// integer is a column that is never null.
type integer[T ~int | ~int64] struct{ field *T }

func (n integer[T]) Int64Value() (pgtype.Int8, error) {
	return pgtype.Int8{Int64: int64(*n.field), Valid: true}, nil
}

func (n integer[T]) ScanInt64(v pgtype.Int8) error { *n.field = T(v.Int64); return nil }

// flags uses all 16 bits of a smallint, so with the highest set it is negative.
type flags arms.Flags

func (f *flags) Int64Value() (pgtype.Int8, error) {
	return pgtype.Int8{Int64: int64(int16(*f)), Valid: true}, nil
}

func (f *flags) ScanInt64(v pgtype.Int8) error { *f = flags(v.Int64); return nil }

type count arms.Maybe[int64]

func (n *count) Int64Value() (pgtype.Int8, error) {
	return pgtype.Int8{Int64: n.Value, Valid: n.Known}, nil
}

func (n *count) ScanInt64(v pgtype.Int8) error { n.Value, n.Known = v.Int64, v.Valid; return nil }

type double arms.Maybe[float64]

func (n *double) Float64Value() (pgtype.Float8, error) {
	return pgtype.Float8{Float64: n.Value, Valid: n.Known}, nil
}

func (n *double) ScanFloat64(v pgtype.Float8) error { *n = double{v.Float64, v.Valid}; return nil }

type boolean bool

func (b *boolean) BoolValue() (pgtype.Bool, error) {
	return pgtype.Bool{Bool: bool(*b), Valid: true}, nil
}

func (b *boolean) ScanBool(v pgtype.Bool) error { *b = boolean(v.Bool); return nil }

type text string

func (t *text) TextValue() (pgtype.Text, error) {
	return pgtype.Text{String: string(*t), Valid: *t != ""}, nil
}

func (t *text) ScanBytes(b []byte) error {
	if *t != text(b) { // most columns repeat from row to row, and comparing allocates nothing
		*t = text(b)
	}
	return nil
}

type link uint64

func (l *link) Int64Value() (pgtype.Int8, error) {
	return pgtype.Int8{Int64: int64(*l), Valid: *l != 0}, nil
}

func (l *link) ScanInt64(v pgtype.Int8) error { *l = link(v.Int64); return nil }

type timestamp time.Time

func (t *timestamp) TimestamptzValue() (pgtype.Timestamptz, error) {
	return pgtype.Timestamptz{Time: time.Time(*t), Valid: !time.Time(*t).IsZero()}, nil
}

func (t *timestamp) ScanTimestamptz(v pgtype.Timestamptz) error {
	*t = timestamp(v.Time.UTC())
	return nil
}

// bigints and texts are arrays. pgx reads them, but would look up an encoder for each that it wrote.
type (
	bigints []int64
	texts   []string
)

func (a *bigints) Encode(_ any, b []byte) ([]byte, error) {
	b = appendArrayHead(b, pgtype.Int8OID, len(*a))
	for _, n := range *a {
		b = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(b, 8), uint64(n))
	}
	return b, nil
}

func (a *texts) Encode(_ any, b []byte) ([]byte, error) {
	b = appendArrayHead(b, pgtype.TextOID, len(*a))
	for _, s := range *a {
		b = append(binary.BigEndian.AppendUint32(b, uint32(len(s))), s...)
	}
	return b, nil
}

func appendArrayHead(b []byte, elementType uint32, length int) []byte {
	const dimensions, hasNulls, firstIndex = 1, 0, 1
	for _, n := range [...]uint32{dimensions, hasNulls, elementType, uint32(length), firstIndex} {
		b = binary.BigEndian.AppendUint32(b, n)
	}
	return b
}

// jsonbVersion is the byte that comes before the text of a jsonb value.
const jsonbVersion = 1

// object is a map as jsonb. With encoding/json, one tag would cost as much as all the
// other columns together. Scanning fills the spare map over and over.
type object[V string | float64] struct {
	field *map[string]V
	spare map[string]V
	write func([]byte, V) []byte
	read  func(gjson.Result) V
}

func appendFloat(b []byte, x float64) []byte { return strconv.AppendFloat(b, x, 'g', -1, 64) }

func (o *object[V]) Encode(_ any, b []byte) ([]byte, error) {
	if len(*o.field) == 0 {
		return nil, nil
	}
	b = append(b, jsonbVersion, '{')
	names := slices.AppendSeq(make([]string, 0, arms.MaxTags), maps.Keys(*o.field))
	slices.Sort(names) // so that a pack sees when they repeat
	for _, name := range names {
		b = append(o.write(append(gjson.AppendJSONString(b, name), ':'), (*o.field)[name]), ',')
	}
	return append(b[:len(b)-1], '}'), nil
}

func (o *object[V]) ScanBytes(b []byte) error {
	if *o.field = nil; len(b) > 0 {
		clear(o.spare)
		for name, value := range gjson.ParseBytes(b).ForEach {
			o.spare[name.Str] = o.read(value)
		}
		*o.field = o.spare
	}
	return nil
}

func (h *outcomeHistory) Encode(_ any, b []byte) ([]byte, error) {
	if len(h.Outcomes) == 0 {
		return nil, nil
	}
	data, err := json.Marshal(h)
	return append(append(b, jsonbVersion), data...), err
}

func (h *outcomeHistory) ScanBytes(b []byte) error {
	if *h = (outcomeHistory{}); len(b) == 0 {
		return nil
	}
	return json.Unmarshal(b, h)
}
