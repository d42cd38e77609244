// Package report turns a tally into the one value that the terminal, JSON, the
// pages, the gate and alerts all show. None of them computes a statistic.
//
// A report is made in steps. Each arm is measured by itself, with its
// unfinished calls counted as taking at least as long as they ran. Each arm is
// then compared with control, which gives a gap and its limits for every metric
// and percentile. Checks on counts and finish rates diagnose whether the gaps
// can be believed, and with the primary measure's gap they give each arm its
// verdict. The limits that it is shown to break are its harms, and from those and
// the verdict one function, decide, says what to do. Last comes what decides nothing:
// notes on what could mislead, findings on why the arms differ, and the outlook.
//
// The mathematics is in stats; this package chooses what to estimate and what
// it means. A note, finding or diagnosis is a set of fields first, and its
// sentence is written afterwards, in the files whose names end in _text.
package report
