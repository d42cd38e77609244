package recorder

import (
	"errors"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// RunningCall is a proxied call that has started and not ended.
type RunningCall struct {
	recorder *Recorder
	record   record
	began    time.Time
	changed  bool    // since it was last stored
	unkept   []int64 // the experiments that count it as such, if the journal did not take its start
}

// Start notes a call before it leaves, once for all the experiments that have a part in it.
// It copies c, whose tags and parts must not change afterwards. If the journal has no
// room, the call's end may still find some.
func (r *Recorder) Start(c *arms.Call, parts []arms.Part) *RunningCall {
	rc := &RunningCall{recorder: r, began: time.Now(), changed: true}
	start := &rc.record
	start.kind, start.call, start.parts = proxiedStart, *c, parts
	start.call.Ending, start.call.Noted = arms.Running, true
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running[rc] = struct{}{}
	if err := r.appendRecord(start, r.journalBytes); err != nil {
		r.refusal, r.full = err, true
		for part := range start.neededParts {
			rc.unkept = append(rc.unkept, part.Experiment)
			r.unkept.add(part.Experiment, 1)
		}
	}
	return rc
}

// Token gives a running call the times of its first token and first answer.
func (rc *RunningCall) Token(ttft, firstAnswer arms.Maybe[float64]) {
	rc.recorder.mu.Lock()
	defer rc.recorder.mu.Unlock()
	if c := &rc.record.call; c.TTFT != ttft || c.FirstAnswer != firstAnswer {
		c.TTFT, c.FirstAnswer, rc.changed = ttft, firstAnswer, true
	}
}

// refresh reports whether the call is worth storing again. The time that it has
// run counts as a change once it has grown by a tenth. The store cannot work that
// out from the clock, which would go on after this server had died.
func (rc *RunningCall) refresh(now time.Time) bool {
	ran := arms.Milliseconds(now.Sub(rc.began))
	if !rc.changed && ran.Value <= 1.1*rc.record.call.Total.Value {
		return false
	}
	rc.record.call.Total, rc.changed = ran, false
	return true
}

// End records the call as it ended, and marks it Noted. It keeps no reference to c.
func (rc *RunningCall) End(c *arms.Call) {
	c.Noted = true
	r, end := rc.recorder, &rc.record
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.running, rc)
	end.kind, end.call = proxiedEnd, *c
	err := r.appendRecord(end, r.journalBytes)
	// A full journal means that Postgres is down. With only the disk at fault, it may take the call.
	inMemory := err != nil && !errors.Is(err, ErrFull) && len(r.unwritten) < r.maxUnwritten
	if r.full = err != nil; r.full {
		r.refusal = err
	}
	if inMemory {
		end.call = c.Clone()
		r.unwritten = append(r.unwritten, *end)
	}
	for part := range end.neededParts {
		switch id := part.Experiment; {
		case err == nil:
			r.expect(id, 1)
			continue
		case inMemory:
			r.expect(id, 1)
			r.backlogOf(id).inMemory++
		default:
			r.drops[id]++
			r.dropped.Add(1)
		}
		r.unkept.add(part.Experiment, 1)
	}
	for _, experiment := range rc.unkept {
		r.unkept.add(experiment, -1)
	}
}
