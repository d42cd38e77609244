package proxy

import (
	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
	"github.com/tailgate-ab/tailgate/arms/upstream"
	"github.com/tailgate-ab/tailgate/internal/recorder"
)

// recording keeps one call in the journal, with a part for each experiment that counts it.
type recording struct {
	proxy   *Proxy
	labels  callLabels
	turn    callTurn
	entries []entry               // in the order of the app's experiments; none for a call that passes through
	queued  bool                  // the reply is only a receipt, whose time says nothing
	running *recorder.RunningCall // nil until a counted call starts
}

// entry is a call's part in one experiment.
type entry struct {
	arms.Choice
	counted bool // false during a pause, after the finish, and outside the traffic
	preview bool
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

// start labels the call's record, and notes it before the call leaves.
func (r *recording) start(c *arms.Call, request *dialect.Request) {
	c.ID, c.Unit, c.Tags, c.Attempt, c.Source = r.labels.id, arms.StoredUnit(r.labels.unit), r.labels.tags, r.labels.attempt, arms.FromProxy
	c.Flags, r.queued = c.Flags|r.labels.unread, request.Queued
	r.turn.label(c)
	if request.Conversation && c.Unit == "" {
		c.Flags |= arms.ConversationWithoutUnit
	}
	parts := make([]arms.Part, 0, len(r.entries))
	for i := range r.entries {
		if e := &r.entries[i]; e.counted {
			parts = append(parts, r.partOf(e))
		}
	}
	if len(parts) > 0 {
		r.running = r.proxy.config.Recorder.Start(c, parts)
	}
}

func (r *recording) partOf(e *entry) arms.Part {
	part := e.Part()
	if part.Preview = e.preview; e.Experiment.Shadow {
		part.PairedBy = r.turn.assignBy
	}
	return part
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
	if r.running != nil {
		r.running.Token(c.TTFT, c.FirstAnswer)
	}
}

// End implements upstream.Listener.
func (r *recording) End(c *arms.Call) {
	if elapsed := r.labels.elapsed; elapsed.Known {
		c.E2E = arms.Some(min(elapsed.Value+c.Total.Value, arms.MaxCallMs))
		c.Flags |= arms.FromElapsed
	}
	if r.running != nil {
		r.running.End(c)
	}
	for i := range r.entries {
		if e, observe := &r.entries[i], r.proxy.config.ObserveCall; observe != nil && e.applies() && !r.queued {
			observe(e.Experiment, r.partOf(e), c)
		}
	}
}
