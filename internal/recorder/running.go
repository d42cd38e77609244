package recorder

import (
	"errors"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// RunningCall is a proxied call that has started and not ended.
type RunningCall struct {
	recorder *Recorder
	start    record
	began    time.Time
	changed  bool // since it was last stored
	unkept   bool // the journal did not take its start
}

// Start notes a call before it leaves. It copies c, whose tags must not change
// afterwards. If the journal has no room, the call's end may still find some.
func (r *Recorder) Start(experimentID int64, c *arms.Call) *RunningCall {
	rc := &RunningCall{recorder: r, start: record{kind: proxiedStart, experiment: experimentID, call: *c}, began: time.Now(), changed: true}
	rc.start.call.Ending, rc.start.call.Noted = arms.Running, true
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running[rc] = struct{}{}
	if err := r.appendRecord(&rc.start, r.journalBytes, 0); err != nil {
		r.refusal, r.full, rc.unkept = err, true, true
		r.unkept.add(experimentID, 1)
	}
	return rc
}

// Token gives a running call the times of its first token and first answer.
func (rc *RunningCall) Token(ttft, firstAnswer arms.Maybe[float64]) {
	rc.recorder.mu.Lock()
	defer rc.recorder.mu.Unlock()
	if c := &rc.start.call; c.TTFT != ttft || c.FirstAnswer != firstAnswer {
		c.TTFT, c.FirstAnswer, rc.changed = ttft, firstAnswer, true
	}
}

// refresh reports whether the call is worth storing again. The time that it has
// run counts as a change once it has grown by a tenth. The store cannot work that
// out from the clock, which would go on after this server had died.
func (rc *RunningCall) refresh(now time.Time) bool {
	ran := arms.Milliseconds(now.Sub(rc.began))
	if !rc.changed && ran.Value <= 1.1*rc.start.call.Total.Value {
		return false
	}
	rc.start.call.Total, rc.changed = ran, false
	return true
}

// End records the call as it ended, and marks it Noted. It keeps no reference to c.
func (rc *RunningCall) End(c *arms.Call) {
	c.Noted = true
	r := rc.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	end := record{kind: proxiedEnd, experiment: rc.start.experiment, call: *c}
	delete(r.running, rc)
	err := r.appendRecord(&end, r.journalBytes, 1)
	if r.full = err != nil; r.full && !rc.unkept {
		r.unkept.add(end.experiment, 1)
	} else if !r.full && rc.unkept {
		r.unkept.add(end.experiment, -1)
	}
	if err == nil {
		return
	}
	r.refusal = err
	// A full journal means that Postgres is down. With only the disk at fault, it may take the call.
	if !errors.Is(err, ErrFull) && len(r.unwritten) < r.maxUnwritten {
		end.call = c.Clone()
		r.unwritten = append(r.unwritten, end)
		r.expect(end.experiment, 1)
		r.backlogOf(end.experiment).inMemory++
		return
	}
	r.drops[end.experiment]++
	r.dropped.Add(1)
}
