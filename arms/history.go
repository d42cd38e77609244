package arms

import "time"

// Author says who changed an experiment.
type Author string

// The authors. Of the roles, only admin may change an experiment.
const (
	ByAdmin         Author = "admin"
	ByGuardrail     Author = "guardrail"
	ByConfiguration Author = "configuration"
	ByImport        Author = "import"
)

// Event is one entry in an experiment's history.
type Event struct {
	Version int       `json:"version" doc:"The version that the change made."`
	At      time.Time `json:"at"`
	By      Author    `json:"by" enum:"admin,guardrail,configuration,import"`
	Reason  string    `json:"reason,omitempty" doc:"Why a guardrail paused the experiment."`
	Changes []Change  `json:"changes" doc:"Of settings, state, winner and phase. There are none when the experiment was created."`
}

// Changes lists how next differs from s in state, winner and phase.
func (s *Status) Changes(next *Status) []Change {
	var changes []Change
	for _, change := range []Change{
		{Field: "state", From: canonical(s.State), To: canonical(next.State)},
		{Field: "winner", From: canonical(s.Winner), To: canonical(next.Winner)},
		{Field: "phase", From: canonical(s.Phase), To: canonical(next.Phase)},
	} {
		if change.From != change.To {
			changes = append(changes, change)
		}
	}
	return changes
}
