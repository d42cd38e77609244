package arms

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Evidence is what is known of how a call ended, whether it was proxied, traced
// or logged. Each source gathers what it can, and Ending alone decides.
type Evidence struct {
	// Status is the provider's HTTP status, or 0.
	Status int
	// Failure is what a reported error amounts to: see FailureIn. Empty and OK mean none.
	Failure Ending
	// FinishReason is as the provider or the emitter spells it.
	FinishReason string
	// OKReasons are the provider's ok_finish_reasons.
	OKReasons []string
	// Ended is true when the end of the reply was seen, or a record says that it was.
	Ended bool
	// Counted is true when there is a count of output tokens, which comes with the end.
	Counted bool
	// Interrupted is the ending of a call that was seen to be stopped: by a
	// deadline, its caller, or a broken connection. It does not apply once Ended.
	Interrupted Ending
}

// statusClientClosed is what nginx, and gateways after it, log for a caller that left.
const statusClientClosed = 499

// Ending returns OK only on evidence that the call finished. A call with no
// evidence either way is abandoned: its record stopped before its answer did.
// The deadline is ProviderDeadline or empty.
func (e Evidence) Ending() (Ending, Deadline) {
	switch {
	case e.Status == http.StatusRequestTimeout || e.Status == http.StatusGatewayTimeout:
		return Timeout, ProviderDeadline
	case e.Failure != "" && e.Failure != OK:
		return e.Failure, ""
	case e.Status == statusClientClosed:
		return Abandoned, ""
	case e.Status >= http.StatusMultipleChoices:
		return Error, ""
	case e.FinishReason != "" && !Succeeded(e.FinishReason, e.OKReasons):
		if strings.EqualFold(e.FinishReason, "timeout") {
			return Timeout, ""
		}
		return Error, ""
	case e.Ended, e.Interrupted == "" && (e.FinishReason != "" || e.Counted):
		return OK, ""
	default:
		return cmp.Or(e.Interrupted, Abandoned), ""
	}
}

// The finish reasons that mean success, as appendReasonKey spells them. A content
// filter's are not among them: an answer that it withholds ends early, and would
// pass for a fast one. A refusal is an answer, which OpenAI ends with stop.
var (
	wholeReasons = []string{
		"stop", "toolcalls", "functioncall", // OpenAI's Chat Completions; Gemini's STOP
		"completed", "steered", // OpenAI's Responses
		"endturn", "stopsequence", "tooluse", "pauseturn", "compaction", "refusal", // Anthropic
		"complete", "toolcall", // Cohere
		"eos", "eostoken", // Together, Text Generation Inference
	}
	cutOffReasons = []string{
		"length", "maxoutputtokens", "maxmessages", // OpenAI
		"maxtokens", "modelcontextwindowexceeded", // Anthropic; Gemini's MAX_TOKENS
		"continuation", // Gemini
		"modellength",  // Mistral
	}
)

// Succeeded reports whether a finish reason means that the model gave its
// answer, whole or up to a token cap. A provider may accept more reasons.
func Succeeded(reason string, accepted []string) bool {
	key := string(appendReasonKey(nil, reason))
	return slices.Contains(wholeReasons, key) || slices.Contains(cutOffReasons, key) ||
		slices.ContainsFunc(accepted, func(other string) bool { return string(appendReasonKey(nil, other)) == key })
}

// CutOff reports whether a finish reason means that the answer reached a token cap.
func CutOff(reason string) bool {
	var key [32]byte // every folded call is looked up, so nothing is allocated
	return slices.Contains(cutOffReasons, string(appendReasonKey(key[:0], reason)))
}

// AsksForTool reports whether a finish reason means that the model asked for one of the app's tools.
func AsksForTool(reason string) bool {
	var key [32]byte
	return slices.Contains([]string{"toolcalls", "toolcall", "functioncall", "tooluse"}, string(appendReasonKey(key[:0], reason)))
}

// appendReasonKey makes alike the spellings that SDKs give one
// reason: tool_calls, tool-calls, ToolCalls and FinishReason.TOOL_CALLS.
func appendReasonKey(key []byte, reason string) []byte {
	for _, c := range []byte(reason[strings.LastIndexByte(reason, '.')+1:]) {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		if c != '_' && c != '-' && c != ' ' {
			key = append(key, c)
		}
	}
	return key
}

var (
	timeoutWords = regexp.MustCompile(`(?i)time[d _-]*out|deadline[ _]?exceeded`)
	cancelWords  = regexp.MustCompile(`(?i)cancel|aborterror|(operation|request) was aborted|generatorexit|client[ _]?(closed|disconnect)`)
)

// FailureIn returns what an error's type or message amounts to: Timeout,
// Abandoned or Error. Of a Python traceback only the last line counts, since the
// code that it quotes may mention a timeout that never happened.
func FailureIn(message string) Ending {
	if message = strings.TrimSpace(message); strings.Contains(message, "Traceback (most recent call last)") {
		message = message[strings.LastIndexByte(message, '\n')+1:]
	}
	switch {
	case timeoutWords.MatchString(message):
		return Timeout
	case cancelWords.MatchString(message):
		return Abandoned
	default:
		return Error
	}
}
