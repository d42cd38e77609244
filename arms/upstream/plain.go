//go:build unix

package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
)

// plain speaks HTTP/1.1 to a provider that is reached without TLS or a proxy:
// a model server or a sidecar, near enough for a proxy's own cost to show. It
// works on the caller's goroutine. http.Transport hands each call to two more,
// which adds about a fifth to the CPU of a short call.
type plain struct{ connections }

func newPlain(target *url.URL) transport {
	return &plain{connections{address: net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), "80"))}}
}

func (p *plain) send(ctx context.Context, r *request) (*http.Response, error) {
	c, err := p.take(ctx)
	if err != nil {
		return nil, err
	}
	body := &plainBody{pool: &p.connections, connection: c, detach: context.AfterFunc(ctx, c.close)}
	// A provider may answer and hang up before it has the whole request.
	writeErr := r.writeTo(c.tcp)
	if errors.Is(writeErr, errTarget) {
		body.Close()
		return nil, writeErr
	}
	reply, err := c.readHead(r.method)
	if err != nil {
		body.Close()
		return nil, cmp.Or(writeErr, err)
	}
	body.reader, body.reusable = reply.Body, writeErr == nil && !reply.Close
	reply.Body = body
	return reply, nil
}

var (
	errTarget = refuse(http.StatusBadRequest, "the query holds a space or a control character")
	heads     = sync.Pool{New: func() any { return new(bytes.Buffer) }}
)

// writeTo sends the head and the body in one system call, with no copy of the body.
func (r *request) writeTo(w io.Writer) error {
	target, body := r.url.RequestURI(), r.body.buffer.Bytes
	if strings.ContainsFunc(target, func(c rune) bool { return c <= ' ' }) {
		return errTarget
	}
	head := heads.Get().(*bytes.Buffer)
	defer heads.Put(head)
	head.Reset()
	for _, text := range [...]string{r.method, " ", target, " HTTP/1.1\r\nHost: ", r.url.Host, "\r\n"} {
		head.WriteString(text)
	}
	if len(body) > 0 || r.method != http.MethodGet {
		head.WriteString("Content-Length: " + strconv.Itoa(len(body)) + "\r\n")
	}
	_ = r.header.Write(head) // a buffer takes everything
	head.WriteString("\r\n")
	_, err := (&net.Buffers{head.Bytes(), body}).WriteTo(w)
	return err
}

// readHead passes over interim replies, such as 103 Early Hints.
func (c *connection) readHead(method string) (*http.Response, error) {
	var asked *http.Request // nil stands for any method whose reply has a body
	if method == http.MethodHead {
		asked = &http.Request{Method: method}
	}
	c.limit.N = maxReplyHeader
	for {
		reply, err := http.ReadResponse(c.reader, asked)
		if err != nil || reply.StatusCode >= http.StatusOK || reply.StatusCode == http.StatusSwitchingProtocols {
			c.limit.N = math.MaxInt64
			return reply, err
		}
	}
}

// plainBody gives its connection back at the end of the reply, and closes it otherwise.
type plainBody struct {
	reader     io.Reader
	pool       *connections
	connection *connection
	detach     func() bool
	reusable   bool
}

func (b *plainBody) Read(into []byte) (int, error) {
	if b.connection == nil {
		return 0, io.EOF
	}
	n, err := b.reader.Read(into)
	if errors.Is(err, io.EOF) && b.reusable && b.detach() {
		b.pool.put(b.connection)
		b.connection = nil
	}
	return n, err
}

func (b *plainBody) Close() error {
	if b.detach(); b.connection != nil {
		b.connection.close()
	}
	return nil
}
