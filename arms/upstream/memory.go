package upstream

import (
	"math/bits"
	"net/http"
	"sync"
	"sync/atomic"
)

// maxBuffered is the most that a client's calls hold in buffers, beyond the
// smallest buffer, which a call is never refused.
const maxBuffered = 1 << 30

// ErrBusy refuses a request that does not fit in what is left of the Memory.
var ErrBusy error = &Error{http.StatusServiceUnavailable, "too many large requests are in progress: try again shortly"}

// Buffers come in powers of two from 4 KiB to 1 MiB. Larger ones are too rare to pool.
const (
	smallestBits = 12
	largestBits  = 20
	smallest     = 1 << smallestBits
)

var pools [largestBits - smallestBits + 1]sync.Pool

// Memory lends buffers up to a total size.
type Memory struct{ free atomic.Int64 }

// NewMemory returns a Memory of so many bytes.
func NewMemory(size int64) *Memory {
	m := new(Memory)
	m.free.Store(size)
	return m
}

// Buffer is borrowed memory. Bytes may be resliced, but must keep its capacity.
type Buffer struct {
	Bytes  []byte
	memory *Memory
}

// Borrow returns an empty buffer with room for size bytes, or ErrBusy.
func (m *Memory) Borrow(size int) (*Buffer, error) {
	class := classOf(size)
	if class < len(pools) {
		size = smallest << class
	}
	if class > 0 && m.free.Add(-int64(size)) < 0 {
		m.free.Add(int64(size))
		return nil, ErrBusy
	}
	if class < len(pools) {
		if b, ok := pools[class].Get().(*Buffer); ok {
			b.memory = m
			return b, nil
		}
	}
	return &Buffer{make([]byte, 0, size), m}, nil
}

func classOf(size int) int { return bits.Len(uint(max(size, 1)-1) >> smallestBits) }

// Resize moves the bytes to a buffer with room for size, or returns ErrBusy.
func (b *Buffer) Resize(size int) error {
	other, err := b.memory.Borrow(size)
	if err != nil {
		return err
	}
	b.Bytes, other.Bytes = append(other.Bytes, b.Bytes...), b.Bytes
	other.Return()
	return nil
}

// Spare returns the unused capacity, to read into.
func (b *Buffer) Spare() []byte { return b.Bytes[len(b.Bytes):cap(b.Bytes)] }

// Extend takes n bytes that were read into Spare.
func (b *Buffer) Extend(n int) { b.Bytes = b.Bytes[:len(b.Bytes)+n] }

// Return gives the buffer back. It must not be used again.
func (b *Buffer) Return() {
	class := classOf(cap(b.Bytes))
	if class > 0 {
		b.memory.free.Add(int64(cap(b.Bytes)))
	}
	if class < len(pools) {
		b.Bytes, b.memory = b.Bytes[:0], nil
		pools[class].Put(b)
	}
}
