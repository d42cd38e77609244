package api

// Health is the answer to /readyz. A server that can proxy is ready, whatever
// else is wrong: taking every server out of rotation for a fault in Postgres
// would stop the very calls that the journal lets go on.
type Health struct {
	Ready    bool   `json:"ready"`
	Database string `json:"database"` // ok, read-only or unreachable
	Journal  string `json:"journal"`  // ok, behind or full
}
