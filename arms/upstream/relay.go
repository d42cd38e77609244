package upstream

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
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
	body := io.Reader(x.reply.Body)
	if encoding := header.Get("Content-Encoding"); encoding != "" && x.measured {
		switch plain, err := Decompress(encoding, body); {
		case errors.Is(err, ErrEncoding):
			x.measured = false
		case err != nil:
			x.stop(err)
			return
		default:
			defer plain.Close()
			body, x.reply.ContentLength = plain, -1
			delete(header, "Content-Encoding")
			delete(header, "Content-Length")
		}
	}
	x.unread = !x.measured
	buffer, _ := x.client.Memory.Borrow(smallest) // never refused
	defer buffer.Return()
	if x.isStream() {
		x.relayStream(body, buffer)
	} else {
		x.relayWhole(body, buffer)
	}
}

// isStream goes by the request when the content type is too vague to tell.
func (x *exchange) isStream() bool {
	kind := strings.ToLower(x.reply.Header.Get("Content-Type"))
	return x.reply.StatusCode < http.StatusMultipleChoices && (strings.HasPrefix(kind, "text/event-stream") ||
		x.Record.Streamed && (kind == "" || strings.HasPrefix(kind, "text/plain")))
}

// write reports whether the caller took the part.
func (x *exchange) write(part []byte, more bool) bool {
	if !x.begun {
		x.begun = true
		x.listener.Head(x.reply.StatusCode, x.reply.Header)
	}
	x.watch.hold(true)
	err := x.listener.Write(part, more)
	x.watch.hold(false)
	return err == nil
}

// grow makes room in a full buffer, and reports whether it could.
func grow(buffer *Buffer) bool {
	size := cap(buffer.Bytes)
	return size < maxReadBytes && buffer.Resize(min(4*size, maxReadBytes)) == nil
}

// relayWhole passes on a reply that is not a stream of events, and keeps a copy
// to read at its end.
func (x *exchange) relayWhole(body io.Reader, buffer *Buffer) {
	if x.reply.StatusCode < http.StatusMultipleChoices {
		x.Record.Streamed = false
		x.watch.blind()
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
