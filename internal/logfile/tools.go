package logfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/callfile"
)

// A tool is a program whose records are known, with their units and traps.
type tool struct {
	name string
	// marks are sets of columns, any of which shows the first row to be the tool's. NAME=a|b also tests the value.
	marks []string
	// columns gives each field its column as --column would, with alternatives separated by spaces.
	columns map[string]string
	// derived are further columns, worked out from a row. A ~ in a name is shown as a space.
	derived map[string]func(lookup) string
	skip    func(lookup) (reason string) // why a row is not a call to compare
	run     func(lookup) string          // which of several in the file a row belongs to
}

const (
	warmUp    = "warm-up or cool-down"
	fromCache = "answered from a cache"
)

var tools = []tool{{
	name: "LLMPerf", marks: []string{"ttft_s end_to_end_latency_s error_code"},
	columns: map[string]string{
		"ttft": "ttft_s", "total": "end_to_end_latency_s", "ending": "error_code",
		"itl":          "", // its own includes the wait for the first token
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
	name: "AIPerf", marks: []string{"metadata.benchmark_phase", "metadata.credit_phase", "metadata metrics.request_latency.unit"},
	columns: map[string]string{
		"id": "metadata.x_request_id", "unit": "metadata.conversation_id", "ending": "error metadata.was_cancelled",
		"started_at": "metadata.request_start_ns metadata.timestamp_ns", "ended_at": "metadata.request_end_ns",
		"ttft": "metrics.time_to_first_token metrics.ttft", "first_answer": "metrics.time_to_first_output_token", "total": "metrics.request_latency",
		"input_tokens": "metrics.input_sequence_length", "output_tokens": "metrics.output_sequence_length",
		"reasoning_tokens": "metrics.reasoning_token_count",
	},
	skip: func(get lookup) string {
		return when(cmp.Or(get("metadata.benchmark_phase"), get("metadata.credit_phase"), "profiling") != "profiling", warmUp)
	},
}, {
	name: "promptfoo", marks: []string{"provider testCase"},
	columns: map[string]string{
		"unit": "the~test's~variables", "total": "latencyMs", "score": "score", "ending": "failureReason~and~error",
		"input_tokens": "response.tokenUsage.prompt", "output_tokens": "response.tokenUsage.completion",
	},
	derived: map[string]func(lookup) string{"the~test's~variables": promptfooTest, "failureReason~and~error": promptfooEnding},
	skip: func(get lookup) string {
		return when(isTrue(get("response.cached")), fromCache+"; run with --no-cache")
	},
	run: func(get lookup) string { // a prompt's label is often its text, so its hash stands for it
		return strings.TrimSuffix(fmt.Sprintf("%s prompt %.6s", cmp.Or(get("provider.label"), get("provider.id")), get("promptId")), " prompt ")
	},
}, {
	name: "Langfuse", marks: []string{"traceId startTime level type=GENERATION|SPAN|EVENT|AGENT|TOOL|CHAIN|RETRIEVER|EVALUATOR|EMBEDDING|GUARDRAIL"},
	// Its lengths of time are in seconds or milliseconds, by version and way of export, so the moments must show which.
	columns: map[string]string{
		"id": "id", "started_at": "startTime", "first_token_at": "completionStartTime", "ended_at": "endTime",
		"ttft": "timeToFirstToken", "total": "latency", "model": "model providedModelName", "unit": "userId", "turn": "traceId", "ending": "level~and~endTime",
		"input_tokens": "all~input~usage", "output_tokens": "all~output~usage",
		"cached_tokens": "usageDetails.input_cached_tokens usageDetails.input_cache_read", "reasoning_tokens": "usageDetails.output_reasoning_tokens usageDetails.output_reasoning",
	},
	derived: map[string]func(lookup) string{
		"all~input~usage": langfuseUsage("input"), "all~output~usage": langfuseUsage("output"),
		"level~and~endTime": func(get lookup) string {
			ending, _ := arms.Evidence{Failure: failure(get("level") == "ERROR", get("statusMessage")), Ended: get("endTime")+get("latency") != ""}.Ending()
			return string(ending)
		},
	},
	skip: func(get lookup) string { return when(get("type") != "GENERATION", "not a generation") },
}, {
	name: "LiteLLM", marks: []string{"startTime endTime completionStartTime call_type"},
	// Its user is the key's owner. A failure has only the name that the app asked for, so the group keeps it with its arm.
	columns: map[string]string{
		"id": "request_id", "started_at": "startTime", "first_token_at": "completionStartTime", "ended_at": "endTime", "ttft": "", "total": "",
		"model": "model_group,~else~model", "unit": "end_user", "ending": "status~and~error_class",
		"input_tokens": "prompt_tokens", "output_tokens": "completion_tokens",
	},
	derived: map[string]func(lookup) string{
		"model_group,~else~model": func(get lookup) string { return cmp.Or(get("model_group"), get("model")) },
		"status~and~error_class": func(get lookup) string {
			return string(failure(get("status") == "failure" || get("metadata.status") == "failure", get("metadata.error_information.error_class")))
		},
	},
	skip: func(get lookup) string {
		tokens, _ := bareNumber(get("completion_tokens"))
		generates := litellmGeneration.MatchString(get("call_type")) || strings.Contains(get("call_type"), "pass") && tokens > 0
		return cmp.Or(when(isTrue(get("cache_hit")), fromCache), when(!generates, "not a generation"))
	},
}, {
	// Its variant is a price class, and its generation time covers the whole call.
	name: "OpenRouter", marks: []string{"generation_id model_permaslug"},
	columns: map[string]string{
		"id": "generation_id", "arm": "", "model": "model_permaslug", "total": "generation_time_ms",
		"finish_reason": "finish_reason_normalized", "ending": "cancelled",
	},
}, {
	// Its Latency is the time to the first byte.
	name: "JMeter", marks: []string{"timeStamp elapsed label success"},
	columns: map[string]string{"total": "elapsed:ms", "ending": "success~and~responseCode"},
	derived: map[string]func(lookup) string{"success~and~responseCode": func(get lookup) string {
		return string(failure(!isTrue(get("success")), get("responseCode")+" "+get("responseMessage")))
	}},
}, {
	name: "k6", marks: []string{"metric data type=Metric|Point", "metric_name metric_value"},
	columns: map[string]string{
		"total": "data.value:ms metric_value:ms", "started_at": "data.time timestamp", "arm": "",
		"ending": "data.tags.status data.tags.error status error",
	},
	skip: func(get lookup) string {
		return when(cmp.Or(get("metric"), get("metric_name")) != "http_req_duration" || get("type") == "Metric", "not the duration of a request")
	},
}}

// toolOf returns the tool of that name, or else the one that the first row shows, or else the zero tool.
func toolOf(name string, h *header, cells []string) tool {
	lacks := func(mark string) bool {
		column, values, _ := strings.Cut(mark, "=")
		value := h.lookup(cells)(column)
		return !h.has(column) && (value == "" || !strings.Contains(column, ".")) || values != "" && !slices.Contains(strings.Split(values, "|"), value)
	}
	for _, t := range tools {
		if t.name == name || name == "" && slices.ContainsFunc(t.marks, func(marks string) bool { return !slices.ContainsFunc(strings.Fields(marks), lacks) }) {
			return t
		}
	}
	return tool{}
}

func when(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

func isTrue(cell string) bool {
	truth, _ := callfile.ParseTruth(cell)
	return truth
}

func failure(failed bool, message string) arms.Ending {
	if failed {
		return arms.FailureIn(message)
	}
	return arms.OK
}

// A failure's call type is empty.
var litellmGeneration = regexp.MustCompile(`^a?((text_)?completion|responses|anthropic_messages|generate_content(_stream)?)?$`)

// langfuseUsage adds up the kinds of usage that start with a word, as Langfuse does: "input" leaves out the cached tokens.
func langfuseUsage(word string) func(lookup) string {
	return func(get lookup) (total string) {
		var sum int64
		for kind, count := range gjson.Parse(get("usageDetails")).ForEach {
			if strings.HasPrefix(kind.Str, word) {
				sum += count.Int()
				total = strconv.FormatInt(sum, 10)
			}
		}
		return total
	}
}

// promptfooTest is the same for each repeat of a test, as testIdx is not. It is a hash, since the variables are the prompt.
func promptfooTest(get lookup) string {
	variables := gjson.Get(cmp.Or(get("testCase.vars"), get("vars")), "@ugly").Raw
	if isBlank(variables) {
		return get("testIdx")
	}
	return fmt.Sprintf("%016x", xxhash.Sum64String(variables))
}

// promptfooEnding takes a failed assertion, which also sets error, for a finished call.
func promptfooEnding(get lookup) string {
	const providerFailed = "2"
	message, _, _ := strings.Cut(get("error"), "\n") // a stack follows
	unanswered := message != "" && get("response") == "" && get("gradingResult") == ""
	return string(failure(get("failureReason") == providerFailed || get("response.error") != "" || unanswered, message))
}
