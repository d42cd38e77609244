package upstream

import (
	"net"
	"sync"
)

// gatherBytes is the most that waits to be sent on one connection, beside what is being sent.
const gatherBytes = 64 << 10

var gatherBuffers = sync.Pool{New: func() any { return new([gatherBytes]byte) }}

// gatheringConn sends writes that come close together in one system call, and waits for none.
// HTTP/2 writes a request's head and its body apart, and TLS writes each record by itself.
// As with the kernel's own buffer, a failure shows in a later write, or in a read. Closing drops what
// has not left, which is at most a farewell: no call is then waiting for a reply.
type gatheringConn struct {
	net.Conn
	sending sync.Mutex // keeps the bytes in order

	mu      sync.Mutex
	waiting []byte // nil unless a send is on its way
	err     error
}

func (c *gatheringConn) Write(p []byte) (n int, err error) {
	for {
		c.mu.Lock()
		if err = c.err; err == nil {
			if c.waiting == nil {
				c.waiting = gatherBuffers.Get().(*[gatherBytes]byte)[:0]
				go c.send()
			}
			part := p[n:min(len(p), n+gatherBytes-len(c.waiting))]
			c.waiting, n = append(c.waiting, part...), n+len(part)
		}
		c.mu.Unlock()
		if err != nil || n == len(p) {
			return n, err
		}
		c.send() // which holds up the writer while the provider is slow to read
	}
}

func (c *gatheringConn) send() {
	c.sending.Lock()
	defer c.sending.Unlock()
	c.mu.Lock()
	data, failed := c.waiting, c.err != nil
	c.waiting = nil
	c.mu.Unlock()
	if data == nil || failed {
		return
	}
	if _, err := c.Conn.Write(data); err != nil {
		c.mu.Lock()
		c.err = err
		c.mu.Unlock()
	}
	gatherBuffers.Put((*[gatherBytes]byte)(data[:gatherBytes]))
}
