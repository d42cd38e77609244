package upstream

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/tailgate-ab/tailgate/arms/dialect"
	"github.com/tailgate-ab/tailgate/arms/sse"
	"github.com/tailgate-ab/tailgate/internal/budget"
)

// stream passes on whole events, with one write for each read. The buffer
// starts with the part of an event that has come so far.
type stream struct {
	*exchange
	buffer     *budget.Buffer
	splitter   sse.Splitter
	oversized  bool // the current event does not fit in memory, so it is passed on in parts, unread
	unreported bool // a first token or answer has not been reported yet
}

func (x *exchange) relayStream(body io.Reader, buffer *budget.Buffer) {
	x.Record.Streamed = true
	delete(x.reply.Header, "Content-Length") // an event may be hidden or added
	s := stream{exchange: x, buffer: buffer, oversized: !x.measured}
	if !x.measured {
		x.clock.stopTokenTimer()
	}
	var err error
	if !x.write(nil, true) {
		err = errCallerGone
	}
	for err == nil {
		err = s.relayRead(body)
	}
	x.stop(err)
	if expired, ok := errors.AsType[expiry](context.Cause(x.clock.ctx)); ok && x.result.Cut && !s.oversized {
		x.write(x.dialect.ErrorEvent(http.StatusGatewayTimeout, Prefix+expired.Error()), true)
	}
}

// relayRead reads once, and writes the events which that completes.
func (s *stream) relayRead(body io.Reader) error {
	held := len(s.buffer.Bytes)
	n, err := body.Read(s.buffer.Spare())
	s.buffer.Extend(n)
	atEnd := errors.Is(err, io.EOF)
	out, rest := s.events(held, s.clock.now(), atEnd)
	if atEnd {
		_, failed := s.meter.Failure()
		s.complete = s.complete || failed || s.unread || s.meter.Finished()
	}
	if s.complete && s.running() {
		if s.end(nil); !atEnd {
			s.clock.linger()
		}
	}
	if len(out) > 0 && !s.write(out, !atEnd || !s.complete) && !s.complete {
		return errCallerGone
	}
	if s.unreported && s.running() {
		s.unreported = false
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
		if held += n; !ended && !atEnd && !s.oversized {
			break
		}
		if block := data[start:held]; s.oversized || !s.measure(block, now).UsageOnly || !s.hidesUsage {
			out = append(out, block...)
		} else {
			out = append(slices.Clip(out), withoutUsage(block)...) // not in place, where it may not fit
		}
		start, s.oversized = held, s.oversized && !ended
	}
	if start == 0 && len(data) == cap(data) {
		if grow(s.buffer) {
			return nil, s.buffer.Bytes
		}
		s.oversized, s.unread = true, true
		return data, nil
	}
	return out, data[start:]
}

func (s *stream) measure(block []byte, now time.Duration) dialect.Step {
	step := s.meter.Event(sse.Parse(block))
	if step.Token != dialect.NoToken && s.running() {
		s.unreported = s.pace.add(step, now) || s.unreported
		s.clock.sawToken()
	}
	s.complete = s.complete || step.Last
	return step
}

// keep moves the start of the next event to the front of the buffer.
func (s *stream) keep(rest []byte) {
	if len(rest) == len(s.buffer.Bytes) {
		return
	}
	s.buffer.Bytes = append(s.buffer.Bytes[:0], rest...)
	if cap(s.buffer.Bytes) > 16*budget.Smallest && len(rest) < budget.Smallest && !s.oversized {
		_ = s.buffer.Resize(budget.Smallest) // never refused
	}
}
