package arms

import "time"

// Limits on what an experiment and a call may hold.
const (
	MaxArms       = 20
	MaxPerApp     = 100 // experiments
	MaxPhases     = 1000
	MaxGuardrails = 20
	MaxNameBytes  = 100     // an experiment, arm, stage or tag name
	MaxValueBytes = 256     // an id, unit, model, finish reason or tag value
	MaxTextBytes  = 1 << 20 // one prompt text in an arm
	MaxTags       = 32      // on one call
	MaxStages     = 32      // on one call, and distinct in one arm's report
	MaxTagValues  = 1000    // distinct values of one tag that a report lists or breaks down by
	MaxNesting    = 128     // levels of JSON or YAML
	MaxBodyBytes  = 64 << 20
	MaxTimeout    = 24 * time.Hour
	MaxCallMs     = 30 * 24 * 3600 * 1000.0
	MaxTokens     = 1<<31 - 1
)
