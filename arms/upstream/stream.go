package upstream

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/tailgate-ab/tailgate/arms/dialect"
	"github.com/tailgate-ab/tailgate/arms/sse"
)

// stream passes on whole events, with one write for each read. The buffer
// starts with the part of an event that has come so far.
type stream struct {
	*exchange
	buffer   *Buffer
	splitter sse.Splitter
	spilling bool // the current event is passed on in parts, unread
	news     bool // a first token or answer has not been reported yet
}

func (x *exchange) relayStream(body io.Reader, buffer *Buffer) {
	x.Record.Streamed = true
	delete(x.reply.Header, "Content-Length") // an event may be hidden or added
	s := stream{exchange: x, buffer: buffer, spilling: !x.measured}
	if !x.measured {
		x.watch.blind()
	}
	var err error
	aside(func() {
		if !x.write(nil, true) {
			err = errCallerGone
		}
	})
	for err == nil {
		err = s.pass(body)
	}
	x.stop(err)
	if expired, ok := errors.AsType[expiry](context.Cause(x.watch.ctx)); ok && x.result.Cut && !s.spilling {
		x.write(x.dialect.ErrorEvent(http.StatusGatewayTimeout, Prefix+expired.Error()), true)
	}
}

// aside runs a deep call on a stack of its own. Dialling, and net/http's writing
// of a header, would each double the 8 KiB stack that a stream keeps to its end.
func aside(call func()) {
	var done sync.WaitGroup
	done.Go(call)
	done.Wait()
}

// pass reads once, and writes the events which that completes.
func (s *stream) pass(body io.Reader) error {
	held := len(s.buffer.Bytes)
	n, err := body.Read(s.buffer.Spare())
	s.buffer.Extend(n)
	atEnd := errors.Is(err, io.EOF)
	out, rest := s.events(held, s.watch.now(), atEnd)
	if atEnd {
		_, failed := s.meter.Failure()
		s.complete = s.complete || failed || s.unread || s.meter.Finished()
	}
	if s.complete && s.running() {
		if s.end(nil); !atEnd {
			s.watch.linger()
		}
	}
	if len(out) > 0 && !s.write(out, !atEnd || !s.complete) && !s.complete {
		return errCallerGone
	}
	if s.news && s.running() {
		s.news = false
		s.pace.fill(&s.Record)
		s.listener.Token(&s.Record)
	}
	s.keep(rest)
	return err
}

// events reads the events that end after the bytes already held. It returns what
// is to be passed on, closed up over any hidden event, and what is left over.
func (s *stream) events(held int, now time.Duration, atEnd bool) (out, rest []byte) {
	data, start := s.buffer.Bytes, 0
	if !s.measured {
		return data, nil
	}
	for out = data[:0]; start < len(data); {
		n, ended := s.splitter.Next(data[held:])
		if held += n; !ended && !atEnd && !s.spilling {
			break
		}
		if block := data[start:held]; s.spilling || s.shows(block, now) {
			out = append(out, block...)
		}
		start, s.spilling = held, s.spilling && !ended
	}
	if start == 0 && len(data) == cap(data) {
		if grow(s.buffer) {
			return nil, s.buffer.Bytes
		}
		s.spilling, s.unread = true, true
		return data, nil
	}
	return out, data[start:]
}

// shows measures an event, and reports whether the caller is to see it.
func (s *stream) shows(block []byte, now time.Duration) bool {
	step := s.meter.Event(sse.Parse(block))
	if step.Token != dialect.NoToken && s.running() {
		s.news = s.pace.add(step.Token, now) || s.news
		s.watch.token(now)
	}
	s.complete = s.complete || step.Last
	return !step.UsageOnly || !s.hidesUsage
}

// keep moves the start of the next event to the front of the buffer.
func (s *stream) keep(rest []byte) {
	if len(rest) == len(s.buffer.Bytes) {
		return
	}
	s.buffer.Bytes = append(s.buffer.Bytes[:0], rest...)
	if cap(s.buffer.Bytes) > 16*smallest && len(rest) < smallest && !s.spilling {
		_ = s.buffer.Resize(smallest) // never refused
	}
}
