// Package store keeps experiments and calls in Postgres, and holds all the SQL.
//
// Calls are the truth, and all else can be rebuilt from them. Each change to an
// experiment is a transaction that locks it and takes its next batch number, and
// a row carries the number of the last batch that changed it. A call's start,
// record and outcomes may come twice and in any order; callState has the rules that
// make one row of them. A running call is in open_calls, and an ended one in calls.
//
// A report reads a tally, not the rows. Maintain folds rows into stored tallies from
// time to time: one for each phase, and for each segment of it, which is the calls
// with one common value of a tag. A phaseState says up to which batch they reach. A
// read starts from a stored tally, or from a cachedTally of its own, and adds the
// rows of later batches and the running calls, so it sees every committed call.
//
// Two things do not simply add up. A lost call may be replaced by a late record, so
// lost rows are a rowClass of their own, whose tally is then made again. And a unit
// counts once however many calls it makes, so each write looks its units up in a
// table, and keeps their counts in the phaseState.
package store
