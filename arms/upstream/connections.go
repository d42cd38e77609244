//go:build unix

package upstream

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"
)

// connections keeps the idle connections to one address.
type connections struct {
	address string

	mu     sync.Mutex
	idle   []*connection // the longest idle first
	reaper *time.Timer   // nil when not set
}

type connection struct {
	tcp       *net.TCPConn
	raw       syscall.RawConn
	limit     io.LimitedReader
	reader    *bufio.Reader
	idleSince time.Time
}

func (p *connections) take(ctx context.Context) (*connection, error) {
	for c := p.pop(); c != nil; c = p.pop() {
		if c.isQuiet() {
			return c, nil
		}
		c.close()
	}
	var dialed net.Conn
	var err error
	aside(func() { dialed, err = dialer.DialContext(ctx, "tcp", p.address) })
	if err != nil {
		return nil, err
	}
	c := &connection{tcp: dialed.(*net.TCPConn), limit: io.LimitedReader{R: dialed}}
	c.reader = bufio.NewReader(&c.limit)
	c.raw, _ = c.tcp.SyscallConn() // fails only on a nil connection
	return c, nil
}

func (p *connections) pop() *connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return nil
	}
	c := p.idle[last]
	p.idle = slices.Delete(p.idle, last, last+1)
	return c
}

func (p *connections) put(c *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == maxIdleConns {
		c.close()
		return
	}
	c.idleSince = time.Now()
	if p.idle = append(p.idle, c); p.reaper == nil {
		p.reaper = time.AfterFunc(idleConnTimeout, func() { p.closeIdle(idleConnTimeout) })
	}
}

// CloseIdleConnections implements transport.
func (p *connections) CloseIdleConnections() { p.closeIdle(0) }

func (p *connections) closeIdle(longest time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(c *connection) bool {
		stale := time.Since(c.idleSince) >= longest
		if stale {
			c.close()
		}
		return stale
	})
	switch {
	case p.reaper == nil:
	case len(p.idle) > 0:
		p.reaper.Reset(idleConnTimeout / 2)
	default:
		p.reaper.Stop()
		p.reaper = nil
	}
}

// isQuiet reports that the provider has neither closed an idle connection nor
// sent anything on it. A call is never sent twice, so this is asked beforehand.
func (c *connection) isQuiet() (quiet bool) {
	err := c.raw.Control(func(fd uintptr) {
		var one [1]byte
		_, err := syscall.Read(int(fd), one[:])
		quiet = errors.Is(err, syscall.EAGAIN)
	})
	return quiet && err == nil && c.reader.Buffered() == 0
}

func (c *connection) close() { _ = c.tcp.Close() }
