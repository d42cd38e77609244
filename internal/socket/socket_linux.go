//go:build !race

package socket

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// mostDirectBytes leaves a larger transfer to package net. It takes long enough to
// delay the scheduler, and the work that follows it may need the monitor to pre-empt it.
const mostDirectBytes = 64 << 10

// Direct returns a TCP connection that reads and writes without telling the scheduler, and any other as it is.
func Direct(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return conn
	}
	c := &directConn{TCPConn: tcp}
	c.reads = direction{name: "read", call: syscall.SYS_READ, await: raw.Read, try: c.reads.tryOnce}
	c.writes = direction{name: "write", call: syscall.SYS_WRITE, await: raw.Write, try: c.writes.tryOnce}
	return c
}

type directConn struct {
	*net.TCPConn
	reads, writes direction
}

func (c *directConn) Read(p []byte) (int, error) {
	if len(p) == 0 || len(p) > mostDirectBytes {
		return c.TCPConn.Read(p)
	}
	n, err := c.reads.transfer(c, p)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (c *directConn) Write(p []byte) (int, error) {
	if len(p) > mostDirectBytes {
		return c.TCPConn.Write(p)
	}
	return c.writes.transfer(c, p)
}

// direction holds the read, or the write, that is under way, so that none allocates.
type direction struct {
	name  string
	call  uintptr
	await func(try func(socket uintptr) bool) error // tries whenever the socket is ready, until its deadline
	try   func(socket uintptr) bool

	mu   sync.Mutex
	rest []byte
	err  error
}

// transfer fails as package net does, since net/http tells a hang-up from a fault by the error.
func (d *direction) transfer(conn net.Conn, p []byte) (n int, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.rest, d.err = p, nil
	if err = errors.Unwrap(d.await(d.try)); err == nil {
		err = d.err
	}
	if n, d.rest = len(p)-len(d.rest), nil; err != nil {
		err = &net.OpError{Op: d.name, Net: "tcp", Source: conn.LocalAddr(), Addr: conn.RemoteAddr(), Err: err}
	}
	return n, err
}

// tryOnce reports whether the transfer is over, or else must wait for the socket.
func (d *direction) tryOnce(socket uintptr) (done bool) {
	for {
		n, _, errno := syscall.RawSyscall(d.call, socket, uintptr(unsafe.Pointer(unsafe.SliceData(d.rest))), uintptr(len(d.rest)))
		switch errno {
		case syscall.EINTR:
		case syscall.EAGAIN:
			return false
		case 0:
			if d.rest = d.rest[n:]; d.call == syscall.SYS_READ || len(d.rest) == 0 {
				return true
			}
		default:
			d.err = os.NewSyscallError(d.name, errno)
			return true
		}
	}
}
