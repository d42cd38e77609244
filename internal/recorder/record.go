package recorder

import (
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// kind says what a record holds. The values are in journals, so they never change.
type kind byte

const (
	proxiedStart kind = iota + 1 // a call of this server's; read only after a crash
	proxiedEnd
	reportedStart // a call that an app makes itself
	reportedCall
	reportedOutcome
	dropNote // how many calls the journal could not take
)

// record is one entry of the journal. An outcome uses the call's fields of the same names.
type record struct {
	kind       kind
	experiment int64 // unless it has parts
	call       arms.Call
	dropped    int64
	parts      []arms.Part // of a proxied call
}

// neededParts ranges over the parts whose experiments may have a use for the call.
func (r *record) neededParts(yield func(*arms.Part) bool) {
	for i := range r.parts {
		if part := &r.parts[i]; part.Needs(&r.call) && !yield(part) {
			return
		}
	}
}

// inBatches returns how many of the experiments' batches would take the record.
func (r *record) inBatches() (n int) {
	if len(r.parts) == 0 {
		return 1
	}
	for range r.neededParts {
		n++
	}
	return n
}

// appendTo adds the record to frames. The codec assigns every field as it goes, so no one else may be reading r.
func (r *record) appendTo(frames []byte) []byte {
	return appendFrame(frames, func(b []byte) []byte {
		c := codec{data: b}
		r.fields(&c)
		return c.data
	})
}

// decode reports whether data was a record of a known kind. It overwrites the last one's parts.
func (r *record) decode(data []byte) bool {
	*r = record{parts: r.parts[:0]}
	return r.fields(&codec{reading: true, data: data, copied: string(data)}) && r.kind >= proxiedStart && r.kind <= dropNote
}

// fields is the layout of a record, for both writing and reading. Journals outlive
// an upgrade, so it only ever grows at the end: a field that an older record lacks
// reads as unknown, and one that a newer record adds is passed over.
func (r *record) fields(c *codec) (whole bool) {
	r.kind, r.experiment = kind(c.byte(byte(r.kind))), c.int(r.experiment)
	if r.kind == dropNote {
		r.dropped = c.int(r.dropped)
		return !c.pastEnd()
	}
	call := &r.call
	c.texts(&call.ID, &call.Arm, &call.Unit, (*string)(&call.Ending), (*string)(&call.Deadline), &call.FinishReason, (*string)(&call.Source), &call.Model)
	call.StartedAt = time.Unix(c.int(call.StartedAt.Unix()), c.int(int64(call.StartedAt.Nanosecond()))).UTC()
	call.Phase, call.Attempt, call.Flags = int(c.int(int64(call.Phase))), int(c.int(int64(call.Attempt))), arms.Flags(c.int(int64(call.Flags)))
	call.Streamed, call.Preview, call.Noted = c.bool(call.Streamed), c.bool(call.Preview), c.bool(call.Noted)
	c.reals(&call.TTFT, &call.FirstAnswer, &call.ITL, &call.Stall, &call.Total, &call.E2E, &call.Score, &call.Timeout)
	c.counts(&call.InputTokens, &call.OutputTokens, &call.CachedTokens, &call.ReasoningTokens, &call.Status, &call.InFlight)
	call.Tags, call.Stages = codeMap(c, call.Tags, c.text), codeMap(c, call.Stages, c.real)
	whole = !c.pastEnd() // every record has the fields up to here

	c.counts(&call.CacheWriteTokens, &call.RequestBytes)
	c.texts(&call.Turn)
	for _, link := range [...]*uint64{&call.Links.Follows, &call.Links.Asks[0], &call.Links.Asks[1], &call.Links.Repeats} {
		*link = uint64(c.int(int64(*link)))
	}
	for i := 0; c.bool(i < len(r.parts)); i++ {
		if c.reading {
			r.parts = append(r.parts, arms.Part{})
		}
		p := &r.parts[i]
		*p = arms.Part{
			Experiment: c.int(p.Experiment), Phase: int(c.int(int64(p.Phase))), Arm: c.text(p.Arm),
			Flags: arms.Flags(c.int(int64(p.Flags))), Preview: c.bool(p.Preview), PairedBy: c.text(p.PairedBy),
		}
	}
	return whole
}
