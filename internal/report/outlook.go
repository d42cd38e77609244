package report

// Outlook says what an undecided comparison still needs. Calls are counted over
// all arms together, at today's split.
type Outlook struct {
	// Likely holds if the gap stays as it now looks, and AtMost whatever it is.
	// AtLeast stands in for them while there is no interval to project.
	Likely  *Wait `json:"likely,omitempty"`
	AtMost  *Wait `json:"at_most,omitempty"`
	AtLeast *Wait `json:"at_least,omitempty"`

	CallsPerDay *float64  `json:"calls_per_day"`
	Horizons    []Horizon `json:"horizons,omitempty"`
	Text        string    `json:"text"`
}

// Wait is an amount of further traffic. Days is null when calls have no dates.
type Wait struct {
	Calls int64    `json:"calls"`
	Days  *float64 `json:"days"`
}

// Horizon is the smallest change, as a fraction, that four experiments in five
// would show after this many more days.
type Horizon struct {
	Days   int     `json:"days"`
	Change float64 `json:"change"`
}
