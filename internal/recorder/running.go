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
	if r.full = err != nil; r.full {
		r.holdOrDrop(end, err)
	} else {
		r.expectParts(end)
	}
	for _, experiment := range rc.unkept {
		r.unkept.add(experiment, -1)
	}
}

// expectParts counts a proxied call in each experiment that is to store it. It needs r.mu.
func (r *Recorder) expectParts(call *record) {
	for part := range call.neededParts {
		r.expect(part.Experiment, 1)
	}
}

// holdOrDrop deals with an end that the journal refused. It needs r.mu.
func (r *Recorder) holdOrDrop(end *record, refusal error) {
	r.refusal = refusal
	// A full journal means that Postgres is down. With only the disk at fault, it may take the call.
	held := !errors.Is(refusal, ErrFull) && len(r.unwritten) < r.maxUnwritten
	if held {
		end.call = end.call.Clone()
		r.unwritten = append(r.unwritten, *end)
		r.expectParts(end)
	}
	for part := range end.neededParts {
		if r.unkept.add(part.Experiment, 1); held {
			r.backlogOf(part.Experiment).inMemory++
		} else {
			r.drops[part.Experiment]++
			r.dropped.Add(1)
		}
	}
}
