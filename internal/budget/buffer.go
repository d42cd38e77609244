package budget

import (
	"errors"
	"io"
	"math/bits"
	"sync"
)

// Buffers come in powers of two from 4 KiB to 1 MiB. Larger ones are too rare to pool.
const (
	smallestBits = 12
	largestBits  = 20
	// Smallest is the size of a buffer that is neither counted nor refused.
	Smallest = 1 << smallestBits
)

var pools [largestBits - smallestBits + 1]sync.Pool

// ErrTooLong is ReadAll's answer to more than its limit.
var ErrTooLong = errors.New("the body is too long")

// Buffer is borrowed memory. Bytes may be resliced, but must keep its capacity.
type Buffer struct {
	Bytes []byte
	claim *Claim
}

// Borrow returns an empty buffer with room for size bytes, or ErrBusy.
func (c *Claim) Borrow(size int) (*Buffer, error) {
	if size = capacityFor(size); size > Smallest {
		if err := c.Take(size); err != nil {
			return nil, err
		}
	}
	return c.lend(size), nil
}

func (c *Claim) lend(capacity int) *Buffer {
	if class := classOf(capacity); class < len(pools) {
		if b, ok := pools[class].Get().(*Buffer); ok {
			b.claim = c
			return b
		}
	}
	return &Buffer{make([]byte, 0, capacity), c}
}

func classOf(size int) int { return bits.Len(uint(max(size, 1)-1) >> smallestBits) }

func capacityFor(size int) int {
	if class := classOf(size); class < len(pools) {
		return Smallest << class
	}
	return size
}

// Resize moves the bytes to a buffer with room for size, or returns ErrBusy.
func (b *Buffer) Resize(size int) error {
	other, err := b.claim.Borrow(size)
	if err == nil {
		b.moveTo(other)
	}
	return err
}

// Enlarge is a Resize to more than the smallest size that overdraws the claim if it must.
func (b *Buffer) Enlarge(size int) {
	b.claim.Overdraw(capacityFor(size))
	b.moveTo(b.claim.lend(capacityFor(size)))
}

func (b *Buffer) moveTo(other *Buffer) {
	b.Bytes, other.Bytes = append(other.Bytes, b.Bytes...), b.Bytes
	other.Return()
}

// Spare returns the unused capacity, to read into.
func (b *Buffer) Spare() []byte { return b.Bytes[len(b.Bytes):cap(b.Bytes)] }

// Extend takes n bytes that were read into Spare.
func (b *Buffer) Extend(n int) { b.Bytes = b.Bytes[:len(b.Bytes)+n] }

// Return gives the buffer back. It must not be used again.
func (b *Buffer) Return() {
	if cap(b.Bytes) > Smallest {
		b.claim.Give(cap(b.Bytes))
	}
	if class := classOf(cap(b.Bytes)); class < len(pools) {
		b.Bytes, b.claim = b.Bytes[:0], nil
		pools[class].Put(b)
	} else {
		b.Bytes = nil
	}
}

// ReadAll borrows memory as bytes arrive, so that a length which is only
// declared takes little from others. A length of -1 is unknown.
func (c *Claim) ReadAll(reader io.Reader, length int64, limit int) (*Buffer, error) {
	const trusted = 256 << 10
	if length > int64(limit) {
		return nil, ErrTooLong
	}
	most := int(length)
	buffer, err := c.Borrow(min(most, trusted))
	if err != nil {
		return nil, err
	}
	if length < 0 {
		most = limit + 1
	}
	for err == nil && len(buffer.Bytes) < most {
		if len(buffer.Spare()) == 0 {
			size := 4 * len(buffer.Bytes)
			if size >= most-1 {
				size = most
			}
			err = buffer.Resize(size)
			continue
		}
		var n int
		n, err = reader.Read(buffer.Spare())
		buffer.Extend(n)
	}
	if len(buffer.Bytes) > limit {
		err = ErrTooLong
	}
	if err != nil && !errors.Is(err, io.EOF) {
		buffer.Return()
		return nil, err
	}
	return buffer, nil
}
