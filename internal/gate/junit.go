package gate

import (
	"encoding/xml"
	"fmt"
	"io"
)

type junitSuites struct {
	XMLName xml.Name   `xml:"testsuites"`
	Suite   junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
}

// writeJUnit writes a test case for each rule and arm. The suite is red exactly
// when the exit code is not 0.
func (r *Result) writeJUnit(w io.Writer) error {
	suite := junitSuite{Name: "tailgate"}
	add := func(class, name string, outcome Outcome, text string) {
		test, problem := junitCase{Class: class, Name: name, Output: text}, &junitProblem{text}
		switch {
		case outcome == Pass:
		case r.passes(outcome):
			test.Skipped, suite.Skipped = problem, suite.Skipped+1
		case outcome == Fail:
			test.Failure, suite.Failures = problem, suite.Failures+1
		default:
			test.Error, suite.Errors = problem, suite.Errors+1
		}
		suite.Cases, suite.Tests = append(suite.Cases, test), suite.Tests+1
	}
	if len(r.Reports) > 0 {
		suite.Name += " " + r.Reports[0].Experiment
	}
	if r.Outcome == Untrustworthy {
		add("data", "can be trusted", Untrustworthy, r.Summary)
	}
	for _, f := range r.counted() {
		add(f.Arm, f.name(), f.Outcome, f.Text)
	}
	for _, arm := range r.Unchanged {
		add(arm, "unchanged", Pass, "")
	}
	text, err := xml.MarshalIndent(junitSuites{Suite: suite}, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}
