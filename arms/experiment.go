package arms

import (
	"cmp"
	"encoding/json"
	"time"
)

// Experiment is a set of arms and how calls through them are measured. The JSON
// names are also the keys of the configuration file.
type Experiment struct {
	Name              string     `json:"name,omitempty"`
	Description       string     `json:"description,omitempty"`
	App               string     `json:"app,omitempty" doc:"Its calls arrive at /x/APP. By default, the experiment's own name."`
	Provider          string     `json:"provider,omitempty" doc:"A provider from the server's configuration. Without one, calls can be reported but not proxied."`
	Match             Match      `json:"match,omitzero"`
	Traffic           *Share     `json:"traffic,omitempty" doc:"The share of matching units that take part, like 10%. The others get the control and are not counted."`
	Shadow            bool       `json:"shadow,omitempty" doc:"Every user gets the control, and each other arm is sent a copy whose reply is thrown away."`
	ShadowLimit       int        `json:"shadow_limit,omitempty" doc:"The most copies that a phase sends; 10,000 by default."`
	Interface         Interface  `json:"interface,omitempty" enum:"streaming,blocking"`
	Primary           Measure    `json:"primary,omitzero"`
	Timeout           Duration   `json:"timeout,omitzero"`
	FirstTokenTimeout Duration   `json:"first_token_timeout,omitzero"`
	IdleTimeout       Duration   `json:"idle_timeout,omitzero"`
	TurnGap           Duration   `json:"turn_gap,omitzero" doc:"Calls further apart than this are separate turns; 60s by default."`
	Margin            Percent    `json:"margin,omitzero"`
	Assignment        Assignment `json:"assignment,omitempty" enum:"hash,external"`
	Seed              string     `json:"seed,omitempty"`
	Observational     bool       `json:"observational,omitempty" doc:"The split was not planned, so counts are not checked against weights."`
	Guardrails        []Rule     `json:"guardrails,omitempty"`
	Arms              []Arm      `json:"arms" doc:"The first is the control."`

	Status
}

// Status is the part of an experiment that a server keeps and no file sets.
type Status struct {
	// ID tells an experiment from a deleted one of the same name.
	ID     int64  `json:"-"`
	State  State  `json:"state,omitempty" enum:"running,paused,finished"`
	Winner string `json:"winner,omitempty" doc:"The arm that a finished experiment serves."`
	Reason string `json:"reason,omitempty" readOnly:"true" doc:"Why a guardrail paused the experiment."`
	Phase  int    `json:"phase,omitempty" readOnly:"true"`
	// StateSince is when the experiment last stopped or resumed running.
	StateSince time.Time `json:"state_since,omitzero" readOnly:"true"`
	CreatedAt  time.Time `json:"created_at,omitzero" readOnly:"true"`
	Version    int       `json:"version,omitempty" readOnly:"true" doc:"Rises with each change of settings or state. It is also the ETag."`
}

// Arm is one variant. What it does not set stays as the app sent it.
type Arm struct {
	Name          string                     `json:"name"`
	Weight        *float64                   `json:"weight,omitempty"`
	System        *Text                      `json:"system,omitempty"`
	SystemReplace *Replacement               `json:"system_replace,omitempty"`
	SystemAppend  Text                       `json:"system_append,omitempty"`
	Model         string                     `json:"model,omitempty"`
	Params        map[string]json.RawMessage `json:"params,omitempty" doc:"Merged into the request body; null removes a key."`
	Provider      string                     `json:"provider,omitempty"`
	Vars          map[string]json.RawMessage `json:"vars,omitempty" doc:"Free values for the app."`
	Price         *Price                     `json:"price,omitempty"`
}

// Text is prompt text. A configuration may take it from a file.
type Text string

// Replacement swaps one passage of the system prompt.
type Replacement struct {
	Find Text `json:"find"`
	With Text `json:"with"`
}

// Price is the cost of a million tokens.
type Price struct {
	Input      float64  `json:"input"`
	Output     float64  `json:"output"`
	Cached     *float64 `json:"cached,omitempty" doc:"For cached input tokens; the input price by default."`
	CacheWrite *float64 `json:"cache_write,omitempty" doc:"For input tokens written to the cache; the input price by default."`
}

// OfCached returns the price of input tokens read from the cache.
func (p *Price) OfCached() float64 { return *cmp.Or(p.Cached, &p.Input) }

// OfCacheWrite returns the price of input tokens written to the cache.
func (p *Price) OfCacheWrite() float64 { return *cmp.Or(p.CacheWrite, &p.Input) }

// Phase is a stretch of an experiment with one set-up.
type Phase struct {
	Number     int        `json:"number"`
	StartedAt  time.Time  `json:"started_at"`
	Experiment Experiment `json:"experiment"`
}

// Interface says how the app shows an answer, which picks the primary measure.
type Interface string

// The interfaces.
const (
	Streaming Interface = "streaming"
	Blocking  Interface = "blocking"
)

// Assignment says who picks a unit's arm.
type Assignment string

// The kinds of assignment.
const (
	Hashed   Assignment = "hash"
	External Assignment = "external"
)

// State says whether an experiment splits traffic. Only running calls count.
type State string

// The states.
const (
	StateRunning  State = "running"
	StatePaused   State = "paused"
	StateFinished State = "finished"
)

// Defaults for what an experiment leaves out. The timeout is the official SDKs'.
const (
	DefaultTimeout     = Duration(10 * time.Minute)
	DefaultMargin      = Percent(0.1)
	DefaultTurnGap     = Duration(time.Minute)
	DefaultShadowLimit = 10_000
)

// SetDefaults fills in what the experiment leaves out, except its status.
func (e *Experiment) SetDefaults() {
	e.Interface = cmp.Or(e.Interface, Streaming)
	e.Timeout = cmp.Or(e.Timeout, DefaultTimeout)
	e.Margin = cmp.Or(e.Margin, DefaultMargin)
	e.Assignment = cmp.Or(e.Assignment, Hashed)
	e.Seed = cmp.Or(e.Seed, e.Name)
}

// AppName returns the app whose calls the experiment is on.
func (e *Experiment) AppName() string { return cmp.Or(e.App, e.Name) }

// Coverage returns the share of matching units that take part, from 0 to 1.
func (e *Experiment) Coverage() float64 {
	if e.Traffic == nil {
		return 1
	}
	return float64(*e.Traffic)
}

// MaxTurnGap returns the longest pause between two calls of one turn.
func (e *Experiment) MaxTurnGap() time.Duration {
	return time.Duration(cmp.Or(e.TurnGap, DefaultTurnGap))
}

// MaxCopies returns how many copies a shadow may send in a phase.
func (e *Experiment) MaxCopies() int { return cmp.Or(e.ShadowLimit, DefaultShadowLimit) }

// PrimaryMeasure returns the measure that decides an arm's verdict.
func (e *Experiment) PrimaryMeasure() Measure {
	if e.Interface == Blocking {
		return cmp.Or(e.Primary, Measure{Total, P95})
	}
	return cmp.Or(e.Primary, Measure{FirstAnswer, P95})
}

// Control returns the arm that the others are compared with.
func (e *Experiment) Control() *Arm { return &e.Arms[0] }

// Arm returns the arm of that name, or nil.
func (e *Experiment) Arm(name string) *Arm {
	for i := range e.Arms {
		if e.Arms[i].Name == name {
			return &e.Arms[i]
		}
	}
	return nil
}

// ArmNames returns the arms' names, control first.
func (e *Experiment) ArmNames() []string {
	names := make([]string, len(e.Arms))
	for i := range e.Arms {
		names[i] = e.Arms[i].Name
	}
	return names
}

// ProviderOf returns the name of the provider that serves the arm.
func (e *Experiment) ProviderOf(arm *Arm) string { return cmp.Or(arm.Provider, e.Provider) }
