package recorder

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/journal"
)

// kind says what a record holds. Journals outlive an upgrade, so a new layout
// takes a new kind.
type kind byte

const (
	flightStart kind = iota + 1 // a call of this server's; read only after a crash
	flightEnd
	reportedStart // a call that an app makes itself
	reportedCall
	reportedOutcome
	dropNote // how many calls the journal could not take
)

// record is one entry of the journal. An outcome uses the call's fields of the same names.
type record struct {
	kind       kind
	experiment int64
	call       arms.Call
	dropped    int64
}

func texts(c *arms.Call) [8]*string {
	return [...]*string{&c.ID, &c.Arm, &c.Unit, (*string)(&c.Ending), (*string)(&c.Deadline), &c.FinishReason, (*string)(&c.Source), &c.Model}
}

func reals(c *arms.Call) [8]*arms.Maybe[float64] {
	return [...]*arms.Maybe[float64]{&c.TTFT, &c.FirstAnswer, &c.ITL, &c.Stall, &c.Total, &c.E2E, &c.Score, &c.Timeout}
}

func counts(c *arms.Call) [6]*arms.Maybe[int64] {
	return [...]*arms.Maybe[int64]{&c.InputTokens, &c.OutputTokens, &c.CachedTokens, &c.ReasoningTokens, &c.Status, &c.InFlight}
}

func frameCall(frames []byte, k kind, experiment int64, c *arms.Call) []byte {
	return journal.Frame(frames, func(b []byte) []byte {
		return appendCall(binary.AppendVarint(append(b, byte(k)), experiment), c)
	})
}

func frameDrops(frames []byte, experiment, dropped int64) []byte {
	return journal.Frame(frames, func(b []byte) []byte {
		return binary.AppendVarint(binary.AppendVarint(append(b, byte(dropNote)), experiment), dropped)
	})
}

func appendCall(b []byte, c *arms.Call) []byte {
	for _, text := range texts(c) {
		b = appendText(b, *text)
	}
	for _, n := range [...]int64{c.StartedAt.Unix(), int64(c.StartedAt.Nanosecond()), int64(c.Phase), int64(c.Attempt), int64(c.Flags)} {
		b = binary.AppendVarint(b, n)
	}
	b = appendBool(appendBool(appendBool(b, c.Streamed), c.Preview), c.Noted)
	for _, m := range reals(c) {
		if b = appendBool(b, m.Known); m.Known {
			b = appendReal(b, m.Value)
		}
	}
	for _, m := range counts(c) {
		if b = appendBool(b, m.Known); m.Known {
			b = binary.AppendVarint(b, m.Value)
		}
	}
	return appendMap(appendMap(b, c.Tags, appendText), c.Stages, appendReal)
}

func appendText(b []byte, text string) []byte {
	return append(binary.AppendVarint(b, int64(len(text))), text...)
}

func appendReal(b []byte, x float64) []byte {
	return binary.LittleEndian.AppendUint64(b, math.Float64bits(x))
}

func appendBool(b []byte, yes bool) []byte {
	if yes {
		return append(b, 1)
	}
	return append(b, 0)
}

func appendMap[V any](b []byte, m map[string]V, appendValue func([]byte, V) []byte) []byte {
	b = binary.AppendVarint(b, int64(len(m)))
	for name, value := range m {
		b = appendValue(appendText(b, name), value)
	}
	return b
}

// decode reports whether data was a whole record of a known kind.
func (r *record) decode(data []byte) bool {
	d := decoder{data: data, copied: string(data)}
	*r = record{kind: kind(d.byte()), experiment: d.int()}
	if r.kind == dropNote {
		r.dropped = d.int()
	} else {
		d.call(&r.call)
	}
	return r.kind >= flightStart && r.kind <= dropNote && d.at == len(data)
}

// decoder reads zeros once it has gone past the end.
type decoder struct {
	data   []byte
	copied string // one allocation for all of a record's texts
	at     int
}

func (d *decoder) call(c *arms.Call) {
	for _, text := range texts(c) {
		*text = d.text()
	}
	c.StartedAt = time.Unix(d.int(), d.int()).UTC()
	c.Phase, c.Attempt, c.Flags = int(d.int()), int(d.int()), arms.Flags(d.int())
	c.Streamed, c.Preview, c.Noted = d.bool(), d.bool(), d.bool()
	for _, m := range reals(c) {
		if d.bool() {
			*m = arms.Some(d.real())
		}
	}
	for _, m := range counts(c) {
		if d.bool() {
			*m = arms.Some(d.int())
		}
	}
	c.Tags, c.Stages = decodeMap(d, d.text), decodeMap(d, d.real)
}

// skip moves on by n bytes and reports whether they were there.
func (d *decoder) skip(n int64) bool {
	if n < 0 || n > int64(len(d.data)-d.at) {
		d.at = len(d.data) + 1
		return false
	}
	d.at += int(n)
	return true
}

func (d *decoder) byte() byte {
	if !d.skip(1) {
		return 0
	}
	return d.data[d.at-1]
}

func (d *decoder) bool() bool { return d.byte() != 0 }

func (d *decoder) int() int64 {
	n, size := binary.Varint(d.data[min(d.at, len(d.data)):])
	if size == 0 {
		size = -1
	}
	d.skip(int64(size))
	return n
}

func (d *decoder) real() float64 {
	if !d.skip(8) {
		return 0
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(d.data[d.at-8:]))
}

func (d *decoder) text() string {
	size := d.int()
	if !d.skip(size) {
		return ""
	}
	return d.copied[d.at-int(size) : d.at]
}

func decodeMap[V any](d *decoder, value func() V) map[string]V {
	n := d.int()
	if n == 0 {
		return nil
	}
	m := map[string]V{}
	for ; n > 0 && d.at <= len(d.data); n-- {
		name := d.text()
		m[name] = value()
	}
	return m
}
