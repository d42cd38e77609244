package store

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/arms"
)

// A cell is a field of a row in Postgres's binary format. Going through pgx's
// interface values would cost several times as much as all else done with a call.
type cell interface {
	// encode appends the value, or nothing for null.
	encode(b []byte) []byte
	// decode takes the value, which is empty for null.
	decode(b []byte) error
}

var bigEndian = binary.BigEndian

type bigint int64

func (n *bigint) encode(b []byte) []byte { return bigEndian.AppendUint64(b, uint64(*n)) }

func (n *bigint) decode(b []byte) error {
	*n = bigint(bigEndian.Uint64(b))
	return nil
}

type smallint[T ~int | ~uint16] struct{ value *T }

func (n smallint[T]) encode(b []byte) []byte { return bigEndian.AppendUint16(b, uint16(*n.value)) }

func (n smallint[T]) decode(b []byte) error {
	*n.value = T(bigEndian.Uint16(b))
	return nil
}

type integer arms.Maybe[int64]

func (n *integer) encode(b []byte) []byte {
	if !n.Known {
		return b
	}
	return bigEndian.AppendUint32(b, uint32(n.Value))
}

func (n *integer) decode(b []byte) error {
	if *n = (integer{Known: len(b) > 0}); n.Known {
		n.Value = int64(bigEndian.Uint32(b))
	}
	return nil
}

type double arms.Maybe[float64]

func (n *double) encode(b []byte) []byte {
	if !n.Known {
		return b
	}
	return bigEndian.AppendUint64(b, math.Float64bits(n.Value))
}

func (n *double) decode(b []byte) error {
	if *n = (double{Known: len(b) > 0}); n.Known {
		n.Value = math.Float64frombits(bigEndian.Uint64(b))
	}
	return nil
}

type boolean bool

func (v *boolean) encode(b []byte) []byte {
	if *v {
		return append(b, 1)
	}
	return append(b, 0)
}

func (v *boolean) decode(b []byte) error {
	*v = b[0] == 1
	return nil
}

type text string

func (t *text) encode(b []byte) []byte { return append(b, *t...) }

func (t *text) decode(b []byte) error {
	if *t != text(b) { // most columns repeat from row to row, and comparing allocates nothing
		*t = text(b)
	}
	return nil
}

// timestamp counts microseconds from the year 2000.
type timestamp time.Time

const year2000 = 946_684_800_000_000

func (t *timestamp) encode(b []byte) []byte {
	if time.Time(*t).IsZero() {
		return b
	}
	return bigEndian.AppendUint64(b, uint64(time.Time(*t).UnixMicro()-year2000))
}

func (t *timestamp) decode(b []byte) error {
	if *t = (timestamp{}); len(b) > 0 {
		*t = timestamp(time.UnixMicro(int64(bigEndian.Uint64(b)) + year2000).UTC())
	}
	return nil
}

// jsonbVersion is the byte that comes before the text of a jsonb value.
const jsonbVersion = 1

// object is a map as jsonb. Decoding uses one map over and over.
type object[V string | float64] struct {
	value *map[string]V
	spare map[string]V
	write func([]byte, V) []byte
	read  func(gjson.Result) V
}

func textObject(value *map[string]string) cell {
	return &object[string]{value, map[string]string{}, gjson.AppendJSONString, gjson.Result.String}
}

func numberObject(value *map[string]float64) cell {
	write := func(b []byte, n float64) []byte { return strconv.AppendFloat(b, n, 'g', -1, 64) }
	return &object[float64]{value, map[string]float64{}, write, gjson.Result.Float}
}

func (o *object[V]) encode(b []byte) []byte {
	if len(*o.value) == 0 {
		return b
	}
	b = append(b, jsonbVersion, '{')
	for name, value := range *o.value {
		b = append(gjson.AppendJSONString(b, name), ':')
		b = append(o.write(b, value), ',')
	}
	b[len(b)-1] = '}'
	return b
}

func (o *object[V]) decode(b []byte) error {
	if *o.value = nil; len(b) == 0 {
		return nil
	}
	clear(o.spare)
	gjson.ParseBytes(b[1:]).ForEach(func(name, value gjson.Result) bool {
		o.spare[name.Str] = o.read(value)
		return true
	})
	*o.value = o.spare
	return nil
}

func (h *history) encode(b []byte) []byte {
	if len(h.Outcomes) == 0 {
		return b
	}
	data, _ := json.Marshal(h) // its numbers were checked to be finite
	return append(append(b, jsonbVersion), data...)
}

func (h *history) decode(b []byte) error {
	if *h = (history{}); len(b) == 0 {
		return nil
	}
	return json.Unmarshal(b[1:], h)
}
