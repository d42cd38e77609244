package logfile

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/callfile"
)

// A meaning reads a cell as an ending. It gives "" for a cell that says nothing,
// such as an empty error, and unclear for one that the user must explain.
type meaning func(cell string) arms.Ending

const unclear arms.Ending = "?"

// aboutTheCall is what may stand before the name of a column that speaks of the call itself.
const aboutTheCall = `^(llm|api|http|request|response|provider|upstream|stream|call|result|metadata|metrics|attributes|is|was|has|did)*`

var meanings = []struct {
	name    *regexp.Regexp // squashed
	meaning meaning
	isFlag  bool
}{
	{regexp.MustCompile(aboutTheCall + `(ending|status|outcome|(status|http|response)code)$`), byStatus, false},
	{regexp.MustCompile(aboutTheCall + `(errors?|err|exception|fail|failure)(type|code|message|msg|class|kind|reason|details?|text)?$`), byMessage, false},
	{regexp.MustCompile(`^((log)?level(name)?|severity)$`), byLevel, false},
	{regexp.MustCompile(aboutTheCall + `timed?out$`), byFlag(true, arms.Timeout), true},
	{regexp.MustCompile(aboutTheCall + `(cancell?ed|aborted|abandoned)$`), byFlag(true, arms.Abandoned), true},
	{regexp.MustCompile(aboutTheCall + `(failed|errored)$`), byFlag(true, arms.Error), true},
	{regexp.MustCompile(aboutTheCall + `(success|successful|succeeded|ok|completed|finished)$`), byFlag(false, arms.Error), true},
}

// meaningOf returns how to read a column of this name, or nil if it is not about endings.
func meaningOf(name string) (read meaning, isFlag bool) {
	key := squash(leaf(name))
	for _, m := range meanings {
		if m.name.MatchString(key) {
			return m.meaning, m.isFlag
		}
	}
	if mentionsError(name) {
		return byOtherError, false
	}
	return nil, false
}

var errorWords = wordSet("error errors err errored exception fail failed failure timed timedout")

func mentionsError(name string) bool {
	parts := words(name)
	return slices.ContainsFunc(parts, func(word string) bool { return errorWords[word] }) && !slices.Contains(parts, "rate")
}

var statusWords = map[arms.Ending]map[string]bool{
	arms.OK:        wordSet("ok success successful succeeded complete completed done finished stop length"),
	arms.Timeout:   wordSet("timeout timed_out deadline_exceeded gateway_timeout request_timeout read_timeout timeout_error"),
	arms.Abandoned: wordSet("abandoned cancelled canceled abort aborted disconnected client_closed"),
	arms.Error:     wordSet("error errored err fail failed failure exception rate_limited rate_limit overloaded server_error"),
	arms.Lost:      wordSet("lost"),
}

func byStatus(cell string) arms.Ending {
	code, _, _ := strings.Cut(cell, " ") // as in "200 OK"
	if status, _ := bareNumber(code); status >= 200 && status < 600 {
		ending, _ := arms.Evidence{Status: int(status), Ended: true}.Ending()
		return ending
	}
	key := squash(cell)
	for ending, words := range statusWords {
		if words[key] {
			return ending
		}
	}
	return unclear
}

func byFinishReason(cell string) arms.Ending {
	if isNull(cell) {
		return ""
	}
	ending, _ := arms.Evidence{FinishReason: cell}.Ending()
	return ending
}

func byLevel(cell string) arms.Ending {
	return arms.Ending(when(strings.EqualFold(cell, "error") || strings.EqualFold(cell, "fatal"), string(arms.Error)))
}

func isBlank(cell string) bool {
	truth, ok := callfile.ParseTruth(cell)
	return ok && !truth || isNull(cell) || cell == "{}" || cell == "[]"
}

// byMessage reads a column that is empty unless the call failed.
func byMessage(cell string) arms.Ending {
	if isBlank(cell) {
		return ""
	}
	if ending := byStatus(cell); ending != unclear {
		return ending
	}
	return arms.FailureIn(cell)
}

// byOtherError reads a column such as parse_error, which may or may not be the call's
// failure. A fraction in it is a measurement.
func byOtherError(cell string) arms.Ending {
	if number, _ := bareNumber(cell); isBlank(cell) || number != math.Trunc(number) || number < 0 {
		return ""
	}
	return unclear
}

// byFlag reads a column of true and false, one of which means that the call failed.
func byFlag(failed bool, ending arms.Ending) meaning {
	return func(cell string) arms.Ending {
		switch truth, ok := callfile.ParseTruth(cell); {
		case ok && truth == failed:
			return ending
		case ok && !failed:
			return arms.OK
		case ok || failed && isNull(cell):
			return ""
		}
		return unclear
	}
}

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
	read, _ := meaningOf(r.name)
	if read == nil && r.operator == "=" {
		read = byStatus
	}
	if read != nil && r.operator[0] != '<' {
		switch ending := cmp.Or(read(r.value), arms.OK); {
		case r.operator == "!=" && ending == arms.OK:
			return rule{arms.FailureIn(r.name), r.condition}, nil
		case r.operator != "!=" && ending != arms.OK && ending != unclear:
			return rule{ending, r.condition}, nil
		}
	}
	return r, errors.New("say which ending it means, like 'timeout:" + text + "'; the endings are ok, timeout, abandoned, error and lost")
}
