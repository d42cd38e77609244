package callfile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/arms"
)

// A record is one JSON object that describes a call.
type record struct {
	json    gjson.Result
	part    string
	ending  arms.Ending
	leftOut string // why it is not a call to compare
}

// A tool is a program whose records are known, with their units and traps.
type tool struct {
	name  string
	marks [][]string // sets of keys, any of which shows a record to be the tool's
	// columns gives each field its column as --column would, with alternatives
	// separated by spaces. No other column is read.
	columns map[string]string
	amend   func(*record)
	inTable bool // its records are also saved as CSV
}

var tools = []tool{{
	name: "LLMPerf", marks: [][]string{{"ttft_s", "end_to_end_latency_s", "error_code"}},
	// Its inter_token_latency_s includes the wait for the first token.
	columns: map[string]string{
		"ttft": "ttft_s", "total": "end_to_end_latency_s", "ending": "error_code",
		"input_tokens": "number_input_tokens", "output_tokens": "number_output_tokens",
	},
}, {
	name: "vLLM",
	columns: map[string]string{
		"ttft": "ttfts:s", "total": "latencies:s ttfts+sum_of_itls:s", "stall": "max_of_itls:s", "ending": "errors",
		"input_tokens": "input_lens", "output_tokens": "output_lens", "model": "model_id",
	},
}, {
	name: "guidellm",
	columns: map[string]string{
		"id": "request_id", "started_at": "request_start_time start_time", "ttft": "time_to_first_token_ms", "total": "request_latency:s",
		"input_tokens": "prompt_tokens", "output_tokens": "output_tokens",
	},
}, {
	name: "AIPerf", marks: [][]string{{"metadata.benchmark_phase"}, {"metadata.credit_phase"}, {"metadata", "metrics.request_latency.unit"}},
	columns: map[string]string{
		"id": "metadata.x_request_id", "unit": "metadata.conversation_id", "ending": "error metadata.was_cancelled",
		"started_at": "metadata.request_start_ns metadata.timestamp_ns", "ended_at": "metadata.request_end_ns",
		"ttft": "metrics.time_to_first_token metrics.ttft", "first_answer": "metrics.time_to_first_output_token", "total": "metrics.request_latency",
		"input_tokens": "metrics.input_sequence_length", "output_tokens": "metrics.output_sequence_length",
		"reasoning_tokens": "metrics.reasoning_token_count",
	},
	amend: func(r *record) {
		metadata := r.json.Get("metadata")
		if cmp.Or(metadata.Get("benchmark_phase").Str, metadata.Get("credit_phase").Str, "profiling") != "profiling" {
			r.leftOut = warmUp
		}
	},
}, {
	name: "promptfoo", marks: [][]string{{"provider", "testCase"}},
	columns: map[string]string{
		"unit": "testIdx", "total": "latencyMs", "score": "score",
		"input_tokens": "response.tokenUsage.prompt", "output_tokens": "response.tokenUsage.completion",
	},
	amend: amendPromptfoo,
}, {
	name: "Langfuse", inTable: true, marks: [][]string{{"traceId", "startTime", "level", "type"}},
	columns: map[string]string{
		"id": "id", "started_at": "startTime", "ttft": "timeToFirstToken:s", "total": "latency:s", "model": "model", "unit": "userId",
		"input_tokens": "usageDetails.input", "output_tokens": "usageDetails.output",
	},
	amend: func(r *record) {
		if r.ending = arms.OK; r.json.Get("level").Str == "ERROR" {
			r.ending = failureIn(r.json.Get("statusMessage").Str)
		}
		if r.json.Get("type").Str != "GENERATION" {
			r.leftOut = "not a generation"
		}
	},
}, {
	name: "LiteLLM", inTable: true, marks: [][]string{{"startTime", "endTime", "completionStartTime", "call_type"}},
	// Its user is the key's owner.
	columns: map[string]string{
		"id": "request_id", "started_at": "startTime", "first_token_at": "completionStartTime", "ended_at": "endTime",
		"model": "model", "unit": "end_user", "ending": "status metadata.status",
		"input_tokens": "prompt_tokens", "output_tokens": "completion_tokens",
	},
	amend: amendLiteLLM,
}}

const (
	warmUp    = "warm-up or cool-down"
	fromCache = "answered from a cache"
)

// toolOf returns the tool of that name, or else the one that the first record
// shows, or else the zero tool.
func toolOf(name string, first gjson.Result) tool {
	shows := func(keys []string) bool { return name == "" && hasKeys(first, keys...) }
	for _, t := range tools {
		if t.name == name || slices.ContainsFunc(t.marks, shows) {
			return t
		}
	}
	return tool{}
}

// toolOfTable returns nil, or a function that gives a row the ending that its tool
// means and reports whether it is a call. Columns go by their names, since a table
// may have been given more, and need not have the units of the tool's JSON.
func (s *source) toolOfTable(names []string) func(*row) bool {
	t := toolOf("", objectOf(names, names))
	if !t.inTable {
		return nil
	}
	s.savedFrom = t.name
	return func(r *row) bool {
		amended := record{json: objectOf(names, r.cells)}
		t.amend(&amended)
		if r.ending = amended.ending; amended.leftOut != "" {
			s.leftOut[amended.leftOut]++
		}
		return amended.leftOut == ""
	}
}

func objectOf(names, cells []string) gjson.Result {
	text := []byte{'{'}
	for i, name := range names {
		text = append(gjson.AppendJSONString(append(gjson.AppendJSONString(text, name), ':'), cells[i]), ',')
	}
	text[len(text)-1] = '}'
	return gjson.ParseBytes(text)
}

func hasKeys(object gjson.Result, keys ...string) bool {
	for _, key := range keys {
		if !object.Get(key).Exists() {
			return false
		}
	}
	return true
}

// amendLiteLLM reads the metadata, which may be JSON inside a string.
func amendLiteLLM(r *record) {
	metadata := gjson.Parse(textOf(r.json.Get("metadata")))
	if r.ending = arms.OK; cmp.Or(r.json.Get("status").Str, metadata.Get("status").Str) == "failure" {
		r.ending = failureIn(metadata.Get("error_information.error_class").Str)
	}
	if hit, _ := parseTruth(r.json.Get("cache_hit").String()); hit {
		r.leftOut = fromCache
	}
}

// amendPromptfoo makes each provider and prompt an arm. A prompt's label is often
// its text, so its hash stands for it. A failed assertion is a finished call.
func amendPromptfoo(r *record) {
	const providerFailed = 2
	if prompt := r.json.Get("promptId").Str; r.part == "" {
		r.part = strings.TrimSuffix(promptfooProvider(r.json)+" prompt "+prompt[:min(len(prompt), 6)], " prompt ")
	}
	if r.ending = arms.OK; r.json.Get("failureReason").Int() == providerFailed || r.json.Get("response.error").Str != "" {
		r.ending = failureIn(r.json.Get("error").Str)
	}
	if r.json.Get("response.cached").Bool() {
		r.leftOut = fromCache + "; run with --no-cache"
	}
}

func promptfooProvider(result gjson.Result) string {
	return cmp.Or(result.Get("provider.label").Str, result.Get("provider.id").Str)
}
