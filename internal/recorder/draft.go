package recorder

import (
	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/budget"
)

const (
	usualRecord = 128
	// largestRecord is more than a checked call can take, with all its tags and stages.
	largestRecord = 24 << 10
)

// Draft gathers what an app reported in the journal's own encoding, which takes
// a fifth of the memory that the calls would.
type Draft struct {
	experiment int64
	frames     *budget.Buffer
	records    int
}

// NewDraft borrows room for about so many records. The draft must be closed.
func NewDraft(memory *budget.Claim, experimentID int64, records int) (*Draft, error) {
	frames, err := memory.Borrow(records*usualRecord + largestRecord)
	return &Draft{experiment: experimentID, frames: frames}, err
}

// AddCall keeps no reference to c. An error is budget.ErrBusy.
func (d *Draft) AddCall(c *arms.Call) error { return d.add(record{kind: reportedCall, call: *c}) }

// AddOutcome is like AddCall.
func (d *Draft) AddOutcome(o *arms.Outcome) error {
	return d.add(record{kind: reportedOutcome, call: outcomeAsCall(o)})
}

func (d *Draft) add(r record) error {
	if len(d.frames.Spare()) < largestRecord {
		if err := d.frames.Resize(cap(d.frames.Bytes)*3/2 + largestRecord); err != nil {
			return err
		}
	}
	r.experiment = d.experiment
	d.frames.Bytes, d.records = r.appendTo(d.frames.Bytes), d.records+1
	return nil
}

// Close gives the draft's memory back.
func (d *Draft) Close() { d.frames.Return() }

// Commit journals all of a draft, or none of it and returns an error.
func (r *Recorder) Commit(d *Draft) error {
	return r.appendReported(d.experiment, d.frames.Bytes, d.records)
}
