// Package arms defines what Tailgate works with: experiments and their arms,
// the assignment of units to arms, the record of a call, and the rules that a
// gate holds an arm to. It knows nothing of HTTP servers or SQL.
package arms
