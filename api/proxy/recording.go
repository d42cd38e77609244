package proxy

import (
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
	"github.com/tailgate-ab/tailgate/arms/upstream"
	"github.com/tailgate-ab/tailgate/internal/recorder"
)

// recording keeps one call in the journal, as a record for each experiment that counts it.
type recording struct {
	proxy   *Proxy
	labels  callLabels
	turn    callTurn
	entries []entry // in the order of the app's experiments; none for a call that passes through
	queued  bool    // the reply is only a receipt, whose time says nothing
}

// entry is a call's part in one experiment.
type entry struct {
	arms.Choice
	counted bool // false during a pause, after the finish, and outside the traffic
	preview bool
	running *recorder.RunningCall // nil until a counted call starts
}

// applies reports whether the entry's arm is to change the request.
func (e *entry) applies() bool { return e.Flags&arms.Unmatched == 0 }

func (r *recording) choices() []arms.Choice {
	choices := make([]arms.Choice, 0, len(r.entries))
	for i := range r.entries {
		if e := &r.entries[i]; e.applies() {
			choices = append(choices, e.Choice)
		}
	}
	return choices
}

func (r *recording) isRecorded() bool {
	return slices.ContainsFunc(r.entries, func(e entry) bool { return e.running != nil })
}

// start labels the call's record, and notes it before the call leaves.
func (r *recording) start(c *arms.Call, request *dialect.Request) {
	c.ID, c.Unit, c.Tags, c.Attempt, c.Source = r.labels.id, arms.StoredUnit(r.labels.unit), r.labels.tags, r.labels.attempt, arms.FromProxy
	c.Flags, r.queued = c.Flags|r.labels.unread, request.Queued
	r.turn.label(c)
	if request.Conversation && c.Unit == "" {
		c.Flags |= arms.ConversationWithoutUnit
	}
	for i := range r.entries {
		// Whether a first call that does not match has a turn to join shows only at its end.
		if e := &r.entries[i]; e.counted && (e.applies() || c.Turn != "" || c.Links.Follows != 0) {
			record := r.recordIn(e, c)
			e.running = r.proxy.config.Recorder.Start(e.Experiment.ID, &record)
		}
	}
}

// recordIn returns the call as one experiment keeps it.
func (r *recording) recordIn(e *entry, c *arms.Call) arms.Call {
	record := *c
	e.Label(&record)
	if record.Preview = e.preview; e.Experiment.Shadow {
		r.asPair(&record)
	}
	return record
}

// recordUnsent keeps a call that has arms, whose counts would fall short without it.
func (r *recording) recordUnsent(request *dialect.Request) {
	c := upstream.NewRecord(r.choices(), request)
	r.start(&c, request)
	c.Ending, c.Total = arms.Error, arms.Some(0.0)
	r.End(&c)
}

// Token implements upstream.Listener.
func (r *recording) Token(c *arms.Call) {
	for i := range r.entries {
		if running := r.entries[i].running; running != nil {
			running.Token(c.TTFT, c.FirstAnswer)
		}
	}
}

// End implements upstream.Listener.
func (r *recording) End(c *arms.Call) {
	if elapsed := r.labels.elapsed; elapsed.Known {
		c.E2E = arms.Some(min(elapsed.Value+c.Total.Value, arms.MaxCallMs))
		c.Flags |= arms.FromElapsed
	}
	var record arms.Call
	for i := range r.entries {
		e := &r.entries[i]
		if record = r.recordIn(e, c); e.running == nil && !e.applies() && (c.Flags&arms.AskedTool != 0 || c.Failed()) {
			e.running = r.proxy.config.Recorder.Start(e.Experiment.ID, &record)
		}
		if e.running != nil {
			e.running.End(&record)
		}
		if observe := r.proxy.config.ObserveCall; observe != nil && e.applies() && !r.queued {
			observe(e.Experiment, &record)
		}
	}
}
