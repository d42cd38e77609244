package callfile

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
)

// A rule is one --ending.
type rule struct {
	ending arms.Ending
	condition
}

var ruleEnding = regexp.MustCompile(`(?i)^\s*(ok|timeout|abandoned|error|lost)\s*(?::(.*)|=(.*[=<>~].*))$`)

func parseRule(text string) (r rule, err error) {
	if parts := ruleEnding.FindStringSubmatch(text); parts != nil {
		r.ending, text = arms.Ending(strings.ToLower(parts[1])), parts[2]+parts[3]
	}
	if r.condition, err = parseCondition(text); err != nil || r.ending != "" {
		return r, err
	}
	// With no ending named, the condition must plainly describe a failure.
	if ending, known := meaningOf(r.name)(r.value); known && (r.operator == "=" || isSignalName(squash(leaf(r.name)))) && r.operator[0] != '<' {
		switch {
		case r.operator != "!=" && ending != arms.OK:
			r.ending = ending
		case r.operator == "!=" && ending == arms.OK:
			r.ending = failureIn(r.name)
		}
	}
	if r.ending == "" {
		return r, errors.New("say which ending it means, like 'timeout:" + text + "'; the endings are ok, timeout, abandoned, error and lost")
	}
	return r, nil
}

// A meaning reads a cell as an ending.
type meaning func(cell string) (ending arms.Ending, known bool)

var (
	statusNames  = wordSet("ending status outcome request_status call_status status_code http_status http_status_code http_code response_status response_code")
	messageNames = wordSet("error errors err error_type error_code error_message error_msg error_class error_kind error_reason failure_reason fail_reason exception exception_type")
	timeoutNames = wordSet("timed_out is_timeout was_timeout did_timeout timeout")
	cancelNames  = wordSet("cancelled canceled was_cancelled aborted abandoned")
	failureNames = wordSet("failed failure is_error has_error errored")
	successNames = wordSet("success successful succeeded is_success ok completed finished")
)

// meaningOf returns how to read a column of this name; any but the usual holds a status.
func meaningOf(name string) meaning {
	switch key := squash(leaf(name)); {
	case messageNames[key]:
		return byMessage
	case timeoutNames[key]:
		return byFlag(true, arms.Timeout)
	case cancelNames[key]:
		return byFlag(true, arms.Abandoned)
	case failureNames[key]:
		return byFlag(true, arms.Error)
	case successNames[key]:
		return byFlag(false, arms.Error)
	}
	return byStatus
}

var statusWords = map[arms.Ending]map[string]bool{
	arms.OK:        wordSet("ok success successful succeeded complete completed done finished stop length"),
	arms.Timeout:   wordSet("timeout timed_out deadline_exceeded gateway_timeout request_timeout read_timeout timeout_error"),
	arms.Abandoned: wordSet("abandoned cancelled canceled abort aborted disconnected client_closed"),
	arms.Error:     wordSet("error errored err fail failed failure exception rate_limited rate_limit overloaded server_error"),
	arms.Lost:      wordSet("lost"),
}

func byStatus(cell string) (arms.Ending, bool) {
	const clientClosed = 499
	code, _, _ := strings.Cut(cell, " ") // as in "200 OK"
	switch status, _ := bareNumber(code); {
	case status >= 200 && status < 300:
		return arms.OK, true
	case status == http.StatusRequestTimeout || status == http.StatusGatewayTimeout:
		return arms.Timeout, true
	case status == clientClosed:
		return arms.Abandoned, true
	case status >= 300 && status < 600:
		return arms.Error, true
	}
	for ending, words := range statusWords {
		if words[squash(cell)] {
			return ending, true
		}
	}
	return "", false
}

// byMessage reads a column that is empty unless the call failed.
func byMessage(cell string) (arms.Ending, bool) {
	if failed, ok := parseTruth(cell); ok && !failed || isNull(cell) || cell == "{}" || cell == "[]" {
		return arms.OK, true
	}
	if ending, known := byStatus(cell); known {
		return ending, true
	}
	return failureIn(cell), true
}

var (
	timeoutText = regexp.MustCompile(`(?i)time[d _-]*out|deadline[ _]?exceeded`)
	cancelText  = regexp.MustCompile(`(?i)cancel|client[ _]?(closed|disconnect)`)
)

func failureIn(message string) arms.Ending {
	switch {
	case timeoutText.MatchString(message):
		return arms.Timeout
	case cancelText.MatchString(message):
		return arms.Abandoned
	}
	return arms.Error
}

// byFlag reads a column of true and false, one of which means that the call failed.
func byFlag(failed bool, ending arms.Ending) meaning {
	return func(cell string) (arms.Ending, bool) {
		truth, ok := parseTruth(cell)
		switch {
		case ok && truth == failed:
			return ending, true
		case ok || failed && isNull(cell):
			return arms.OK, true
		}
		return "", false
	}
}

// A signal is a column that says something of how calls ended.
type signal struct {
	column
	rules   []rule
	meaning meaning // for cells that no rule covers; nil if they say nothing
	seen    memo[arms.Ending]
}

const unknownEnding arms.Ending = "?"

func (s *signal) read(cell string, style *numbers) arms.Ending {
	ending, _ := s.seen.get(cell, func(cell string) (arms.Ending, error) {
		for i := range s.rules {
			if s.rules[i].holds(cell, style) {
				return s.rules[i].ending, nil
			}
		}
		if s.meaning == nil {
			return arms.OK, nil
		}
		ending, _ := s.meaning(cell)
		return cmp.Or(ending, unknownEnding), nil
	})
	return ending
}

// bySeverity orders what a row's columns may say; the last one said wins. A
// timeout is often logged as an error too.
var bySeverity = []arms.Ending{arms.OK, unknownEnding, arms.Lost, arms.Error, arms.Abandoned, arms.Timeout}

func (p *plan) endingOf(r *row) (arms.Ending, error) {
	worst := cmp.Or(r.ending, arms.OK)
	var puzzle *signal
	for i := range p.signals {
		s := &p.signals[i]
		ending := s.read(s.of(r.cells), &p.numbers)
		if ending != worst && slices.Index(bySeverity, ending) > slices.Index(bySeverity, worst) {
			worst, puzzle = ending, s
		}
	}
	if worst != unknownEnding {
		return worst, nil
	}
	cell := puzzle.of(r.cells)
	example := fmt.Sprintf("%s=%.40s", puzzle.name, cell)
	return "", &unsettled{fmt.Sprintf("%s is %.40q, which does not say how the call ended: add --ending 'ok:%s', or the same with timeout, abandoned, error or lost", puzzle.name, cell, example)}
}
