package recorder

import (
	"errors"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// Flight is a call that has started and not ended.
type Flight struct {
	recorder   *Recorder
	experiment int64
	call       arms.Call
	began      time.Time
	changed    bool // since it was last stored
}

// Start notes a call before it leaves. It copies c, whose tags must not change
// afterwards. If the journal has no room, the call's end may still find some.
func (r *Recorder) Start(experimentID int64, c *arms.Call) *Flight {
	f := &Flight{recorder: r, experiment: experimentID, call: *c, began: time.Now(), changed: true}
	f.call.Ending, f.call.Noted = arms.Running, true
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flights[f] = struct{}{}
	r.frames = frameCall(r.frames[:0], flightStart, experimentID, &f.call)
	if err := r.append(r.frames, r.journalBytes, 0); err != nil {
		r.refusal = err
	}
	return f
}

// Token gives a running call the times of its first token and first answer.
func (f *Flight) Token(ttft, firstAnswer arms.Maybe[float64]) {
	f.recorder.mu.Lock()
	defer f.recorder.mu.Unlock()
	if f.call.TTFT != ttft || f.call.FirstAnswer != firstAnswer {
		f.call.TTFT, f.call.FirstAnswer, f.changed = ttft, firstAnswer, true
	}
}

// refresh reports whether the call is worth storing again. The time that it has
// run counts as a change once it has grown by a tenth. The store cannot work that
// out from the clock, which would go on after this server had died.
func (f *Flight) refresh(now time.Time) bool {
	ran := arms.Milliseconds(now.Sub(f.began))
	if !f.changed && ran.Value <= 1.1*f.call.Total.Value {
		return false
	}
	f.call.Total, f.changed = ran, false
	return true
}

// End records the call as it ended, and marks it Noted. It keeps no reference to c.
func (f *Flight) End(c *arms.Call) {
	c.Noted = true
	r := f.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.flights, f)
	r.frames = frameCall(r.frames[:0], flightEnd, f.experiment, c)
	err := r.append(r.frames, r.journalBytes, 1)
	if err == nil {
		return
	}
	r.refusal = err
	// A full journal means that Postgres is down. With only the disk at fault, it may take the call.
	if !errors.Is(err, ErrFull) && len(r.unwritten) < r.maxUnwritten {
		r.unwritten = append(r.unwritten, record{kind: flightEnd, experiment: f.experiment, call: c.Clone()})
		r.added++
		r.pending.Add(1)
		return
	}
	r.drops[f.experiment]++
	r.dropped.Add(1)
}
