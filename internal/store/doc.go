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
// Folded rows are also kept in packs, from which any other filter's tally is quickly made.
//
// Two things do not simply add up. A lost call may be replaced by a late record, so
// lost rows are a rowClass of their own, whose tally is then made again. And a unit
// counts once however many calls it makes, so each write looks its units up in a
// table, and keeps their counts in the phaseState.
//
// A call that is not a turn by itself also belongs to a row of turns, which each write
// keeps up to date (rejoin.go). That row has a call's columns, and is filtered, folded
// and removed like one, in its own tally.Layer. It is open, and read afresh by each
// report, until no further call can be on time. A call that comes later still opens it
// again, and the tallies that held it are made again, unless the row is fixed.
// A proxied call that the experiment did not match waits in unmatched_calls until one of its turns needs it (unmatched.go).
package store
