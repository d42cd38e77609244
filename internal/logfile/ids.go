package logfile

import (
	"encoding/binary"
	"encoding/hex"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/tailgate-ab/tailgate/arms"
)

// Shorter ids, such as row numbers, are too likely to recur in another file,
// whose calls would then pass for ones already stored.
const shortestForeignID = 16

// An idMaker makes a file's ids from what its rows say, not how they spell it,
// so that the same log gives the same ids however it was saved.
type idMaker struct {
	seed   uint64
	buffer []byte
}

// newIDMaker seeds it from the first rows. With times, the first is enough to tell
// one log from another, and a log that has grown keeps its ids.
func newIDMaker(d *decoder, sample []row, arm string) *idMaker {
	m := &idMaker{seed: xxhash.Sum64String(arm)}
	for i := range sample {
		if d.fill(sample[i].Cells) != nil {
			continue
		}
		if m.seed = m.hash(&d.call); !d.call.StartedAt.IsZero() {
			break
		}
	}
	return m
}

func (m *idMaker) hash(c *arms.Call) uint64 {
	m.buffer = append(m.buffer[:0], c.Unit...)
	for _, n := range [...]uint64{
		m.seed, uint64(c.StartedAt.UnixMicro()), uint64(c.OutputTokens.Value),
		math.Float64bits(c.TTFT.Value), math.Float64bits(c.Total.Value), math.Float64bits(c.E2E.Value),
	} {
		m.buffer = binary.BigEndian.AppendUint64(m.buffer, n)
	}
	return xxhash.Sum64(m.buffer)
}

// make returns ids that sort by row, which keeps inserts together in the index.
func (m *idMaker) make(c *arms.Call, number int64) string {
	var id [16]byte
	binary.BigEndian.PutUint64(id[8:], m.hash(c)^xxhash.Sum64String(c.Arm))
	binary.BigEndian.PutUint64(id[2:], uint64(number))
	binary.BigEndian.PutUint32(id[1:], uint32(m.seed))
	var text [30]byte
	hex.Encode(text[:], id[1:])
	return string(text[:])
}

// identify keeps the id that a row brings if it can be trusted to be the call's alone.
func (f *file) identify(c *arms.Call) {
	if f.source.export && c.ID != "" || c.Unit != "" && !f.batch.options.NeedIDs {
		return
	}
	if c.ID != "" && (f.source.own || len(c.ID) >= shortestForeignID) {
		before := len(f.batch.ids)
		if f.batch.ids[xxhash.Sum64String(c.ID)] = struct{}{}; len(f.batch.ids) > before {
			return
		}
	}
	c.ID = f.ids.make(c, f.counts.rows)
}
