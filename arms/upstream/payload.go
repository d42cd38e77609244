package upstream

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/tailgate-ab/tailgate/internal/budget"
)

// resendWindow is how long a body is kept once it has been sent. A connection
// that was closing says so within a round trip, and the request is then sent again.
const resendWindow = 2 * time.Second

var errNotKept = errors.New("the request cannot be sent again")

// payload is a request body in a borrowed buffer. A transport may still be
// sending it after the reply has begun, so the last of its users returns it.
type payload struct {
	size int
	// awaitsReply keeps it past the resendWindow. Otherwise a slow provider would
	// fill the memory with requests that it has had in full.
	awaitsReply bool

	mu      sync.Mutex
	buffer  *budget.Buffer // nil once it is returned
	readers int
	kept    bool
	expiry  *time.Timer
}

func newPayload(buffer *budget.Buffer) *payload {
	return &payload{buffer: buffer, size: len(buffer.Bytes), kept: true}
}

// release says that the body will not be opened again.
func (p *payload) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.kept = false; p.expiry != nil {
		p.expiry.Stop()
	}
	p.returnIfUnused()
}

func (p *payload) returnIfUnused() {
	if !p.kept && p.readers == 0 && p.buffer != nil {
		p.buffer.Return()
		p.buffer = nil
	}
}

// reader returns nil if the body is no longer kept.
func (p *payload) reader() *payloadReader {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.kept {
		return nil
	}
	p.readers++
	return &payloadReader{payload: p, unread: p.buffer.Bytes}
}

func (p *payload) readerDone(sentAll bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.readers--; sentAll && p.kept && p.expiry == nil && !p.awaitsReply && p.size > budget.Smallest {
		p.expiry = time.AfterFunc(resendWindow, p.release)
	}
	p.returnIfUnused()
}

// open has the signature of http.Request.GetBody, with which a transport sends a
// request again if a connection closed before the provider took it.
func (p *payload) open() (io.ReadCloser, error) {
	if p.size == 0 {
		return http.NoBody, nil
	}
	if r := p.reader(); r != nil {
		return r, nil
	}
	return nil, errNotKept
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
		r.payload.readerDone(len(r.unread) == 0)
		r.payload, r.unread = nil, nil
	}
}
