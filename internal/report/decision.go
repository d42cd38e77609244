package report

import (
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// Decision says what to do with an arm.
type Decision string

// The decisions. An arm gets the first that applies.
const (
	DecisionBroken   Decision = "broken"
	DecisionReject   Decision = "reject"
	DecisionTradeOff Decision = "trade_off"
	DecisionShip     Decision = "ship"
	DecisionEither   Decision = "either"
	DecisionWait     Decision = "wait"
)

// Harm is a way in which an arm is shown to be worse than control by more than is tolerated.
type Harm struct {
	// Measure is a percentile, like total.p50, or unfinished, cut_off, unanswered or score.
	Measure string `json:"measure"`
	// Interval and Limit are ratios to control's figure, or for a share its excess over control's.
	Interval
	Limit float64 `json:"limit"`
	// Rule is that limit as a gate would take it.
	Rule arms.Rule `json:"rule"`
	Text string    `json:"text"`
}

// Freshness says how up to date a server's data is. A file has the zero value.
type Freshness struct {
	AsOf  time.Time // every call that ended before this is in the tally
	Stale bool      // later calls are being held up
	Cause string    // why, as a clause: "Postgres is read-only"; may be empty
}
