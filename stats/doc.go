// Package stats is the mathematics of a report: percentiles of censored,
// clustered calls, limits for their ratio, critical values that survive
// repeated looks, and tests of counts and rates. It takes numbers and returns
// numbers. A value or limit beyond what was observed is +Inf.
package stats
