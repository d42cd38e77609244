package upstream

import (
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailgate-ab/tailgate/internal/budget"
)

// payload is a request body in a borrowed buffer. A transport may still be
// sending it after the reply has begun, so the last of its users returns it.
type payload struct {
	buffer *budget.Buffer
	users  atomic.Int32
}

func newPayload(buffer *budget.Buffer) *payload {
	p := &payload{buffer: buffer}
	p.users.Store(1)
	return p
}

func (p *payload) release() {
	if p.users.Add(-1) == 0 {
		p.buffer.Return()
		p.buffer = nil
	}
}

// open has the signature of http.Request.GetBody, with which a transport sends a
// request again if a connection closed before the provider took it.
func (p *payload) open() (io.ReadCloser, error) {
	if len(p.buffer.Bytes) == 0 {
		return http.NoBody, nil
	}
	p.users.Add(1)
	return &payloadReader{payload: p, unread: p.buffer.Bytes}, nil
}

// payloadReader has a lock because HTTP/2 closes a body while reading it.
type payloadReader struct {
	mu      sync.Mutex
	payload *payload
	unread  []byte
}

func (r *payloadReader) Read(into []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.unread) == 0 {
		return 0, io.EOF
	}
	n := copy(into, r.unread)
	if r.unread = r.unread[n:]; len(r.unread) == 0 {
		r.finish() // HTTP/2 would not close it before the end of the reply
	}
	return n, nil
}

// Close pauses if the upload was cut short. A provider may refuse a request and
// hang up before it has all of it, and net/http, which closes the body before it
// reports a failed write, would then race that failure against the reply.
func (r *payloadReader) Close() error {
	r.mu.Lock()
	cutShort := r.payload != nil
	r.finish()
	r.mu.Unlock()
	if cutShort {
		time.Sleep(20 * time.Millisecond)
	}
	return nil
}

func (r *payloadReader) finish() {
	if r.payload != nil {
		r.payload.release()
		r.payload, r.unread = nil, nil
	}
}
