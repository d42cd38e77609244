package upstream

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/budget"
)

// maxReadBytes is the longest event, or reply that is not streamed, that is read
// for its tokens and counts. A longer one still reaches the caller.
const maxReadBytes = arms.MaxBodyBytes

// relay passes the reply on and ends the call.
func (x *exchange) relay() {
	header, status := x.reply.Header, x.reply.StatusCode
	if status/100 == 3 && status != http.StatusNotModified || status < http.StatusOK {
		// The caller's SDK would follow a redirect too, with its key and token.
		x.stop(refuse(http.StatusBadGateway, "provider %q answered %d: no redirect is followed, so check its url", x.provider.name, status))
		return
	}
	tidyReplyHeader(header)
	body, secrets := io.Reader(x.reply.Body), x.provider.secrets
	if encoding := header.Get("Content-Encoding"); encoding != "" && (x.measured || secrets != nil) {
		switch plain, err := Decompress(encoding, body); {
		case errors.Is(err, ErrEncoding) && secrets != nil:
			x.stop(refuse(http.StatusBadGateway, "the reply of provider %q is in an encoding that was not asked for, and cannot be searched for the server's key", x.provider.name))
			return
		case errors.Is(err, ErrEncoding):
			x.measured = false
		case err != nil:
			x.stop(err)
			return
		default:
			body, x.reply.ContentLength = plain, -1
			delete(header, "Content-Encoding")
			delete(header, "Content-Length")
		}
	}
	if secrets != nil {
		secrets.blankHeader(header)
		body = &blanker{secrets: secrets, source: body}
	}
	x.unread = !x.measured
	buffer, _ := x.memory.Borrow(budget.Smallest) // never refused
	defer buffer.Return()
	if isStream, body := x.detectStream(body); isStream {
		x.relayStream(body, buffer)
	} else {
		x.relayWhole(body, buffer)
	}
}

// detectStream reports whether the reply is a stream of events, and returns a
// reader of all of it. SDKs that asked for a stream read one whatever its
// Content-Type, so there the first byte decides.
func (x *exchange) detectStream(body io.Reader) (bool, io.Reader) {
	succeeded := x.reply.StatusCode < http.StatusMultipleChoices
	labelled := strings.HasPrefix(strings.ToLower(x.reply.Header.Get("Content-Type")), "text/event-stream")
	if labelled || !succeeded || !x.Record.Streamed || !x.measured {
		return labelled && succeeded, body
	}
	// A comment, a byte order mark, or the field data, event, id or retry.
	const eventStarts = ":\xefdeir"
	peeker := bufio.NewReaderSize(body, 64)
	for n := 1; ; n++ {
		start, err := peeker.Peek(n)
		if err != nil {
			return false, peeker
		}
		if first := start[n-1]; first > ' ' {
			return strings.IndexByte(eventStarts, first) >= 0, peeker
		}
	}
}

// write reports whether the caller took the part.
func (x *exchange) write(part []byte, more bool) bool {
	if !x.begun {
		x.begun = true
		x.listener.Head(x.reply.StatusCode, x.reply.Header)
	}
	return x.clock.withIdlePaused(func() error { return x.listener.Write(part, more) }) == nil
}

// grow makes room in a full buffer, and reports whether it could. A reply of a
// usual size always gets it, or a busy server would take good calls for errors.
func grow(buffer *budget.Buffer) bool {
	const usual = 256 << 10
	size := cap(buffer.Bytes)
	if 4*size <= usual {
		buffer.Enlarge(4 * size)
		return true
	}
	return size < maxReadBytes && buffer.Resize(min(4*size, maxReadBytes)) == nil
}

// relayWhole passes on a reply that is not a stream of events, and keeps a copy
// to read at its end.
func (x *exchange) relayWhole(body io.Reader, buffer *budget.Buffer) {
	if x.reply.StatusCode < http.StatusMultipleChoices {
		x.Record.Streamed = false
		x.clock.stopTokenTimer()
	}
	for left := x.reply.ContentLength; ; {
		if len(buffer.Spare()) == 0 {
			const copySize = 64 << 10
			if x.unread && cap(buffer.Bytes) >= copySize || !grow(buffer) {
				x.unread, buffer.Bytes = true, buffer.Bytes[:0]
			}
		}
		n, err := body.Read(buffer.Spare())
		part := buffer.Spare()[:n]
		buffer.Extend(n)
		if left -= int64(n); left == 0 || errors.Is(err, io.EOF) {
			x.readWhole(buffer.Bytes)
			x.end(refuse(http.StatusBadGateway, "the reply of provider %q is not JSON", x.provider.name))
			x.write(part, false)
			return
		}
		if err == nil && n > 0 && !x.write(part, true) {
			err = errCallerGone
		}
		if err != nil {
			if x.begun && !x.unread {
				x.meter.Body(buffer.Bytes) // a caller may leave as soon as the JSON is whole
			}
			x.stop(err)
			return
		}
	}
}

func (x *exchange) readWhole(body []byte) {
	if x.reply.StatusCode >= http.StatusBadRequest {
		x.meter.Fail(body)
		return
	}
	x.complete = x.unread || x.meter.Body(body)
}
