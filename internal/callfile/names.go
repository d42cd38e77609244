package callfile

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// usualNames lists what logs call each field, best first. Case, punctuation and
// a unit at the end do not count. ended_at and first_token_at stand in for total
// and ttft in logs that hold moments and no lengths of time.
var usualNames = map[string]string{
	"id":               "id call_id request_id",
	"started_at":       "started_at start_time request_start_time request_start launch_time start timestamp created_at request_created_at datetime ts time created date",
	"ended_at":         "ended_at end_time finish_time finished_at request_end_time request_end completed_at end",
	"first_token_at":   "first_token_at completion_start_time",
	"arm":              "arm arm_name experiment_arm variant variant_name variant_id variation variation_id treatment prompt_variant experiment_group test_group ab_group group cohort bucket condition prompt_version",
	"unit":             "unit unit_id end_user user_id request_user_id user customer_id visitor_id distinct_id conversation_id session_id thread_id chat_id",
	"model":            "model model_name model_id request_model",
	"streamed":         "streamed stream streaming",
	"finish_reason":    "finish_reason stop_reason done_reason",
	"status":           "status_code http_status http_status_code http_code response_status response_code status",
	"ttft":             "ttft time_to_first_token first_token_latency first_token ttft_latency time_to_first_chunk",
	"first_answer":     "first_answer time_to_first_answer time_to_first_output_token",
	"itl":              "itl inter_token_latency tpot time_per_output_token",
	"stall":            "stall",
	"total":            "total total_time total_latency total_duration latency request_latency end_to_end_latency e2e_latency e2el duration request_duration response_time elapsed elapsed_time delay",
	"e2e":              "e2e",
	"timeout":          "timeout",
	"input_tokens":     "input_tokens prompt_tokens number_input_tokens num_input_tokens tokens_in input_len prompt_len prompt_eval_count",
	"output_tokens":    "output_tokens completion_tokens generation_tokens generated_tokens number_output_tokens num_output_tokens tokens_out output_len eval_count",
	"cached_tokens":    "cached_tokens cached_input_tokens",
	"reasoning_tokens": "reasoning_tokens",
	"score":            "score",
	"tags":             "tags",
}

// usualPaths lead into objects whose other keys, such as id, would be misread.
var usualPaths = map[string]string{"arm": "experiment.arm experiment.variant", "unit": "user.id"}

// ownFields are read only from files in Tailgate's own format, since in other
// logs these words mean other things.
var ownFields = []string{"phase", "deadline", "attempt", "source", "preview", "stages", "in_flight", "noted", "flags"}

// usualTags become tags without being asked for. Any other column might hold a
// prompt, an answer, a key or an address.
var usualTags = wordSet("region country language locale plan tier platform device environment env provider feature app_version")

// containers are the nested objects that are searched for usual names.
var containers = wordSet("usage usage_details token_usage prompt_tokens_details completion_tokens_details metrics metadata latency timing timings stats perf request response llm attributes")

// timeUnits gives the milliseconds in each unit.
var timeUnits = map[string]float64{
	"ns": 1e-6, "nanos": 1e-6, "nanoseconds": 1e-6,
	"us": 1e-3, "μs": 1e-3, "micros": 1e-3, "microseconds": 1e-3,
	"ms": 1, "msec": 1, "msecs": 1, "millis": 1, "milliseconds": 1,
	"s": 1e3, "sec": 1e3, "secs": 1e3, "second": 1e3, "seconds": 1e3,
	"minutes": 60e3, // "min" may as well be a minimum
}

func isTiming(field string) bool {
	return field == "ttft" || field == "first_answer" || field == "total" || field == "e2e"
}

func isTime(field string) bool {
	return isTiming(field) || field == "itl" || field == "stall" || field == "timeout"
}

func isMoment(field string) bool { return strings.HasSuffix(field, "_at") }

var fieldByName = func() map[string]string {
	fields := map[string]string{}
	for field, names := range usualNames {
		for name := range strings.FieldsSeq(names) {
			fields[squash(name)] = field
		}
	}
	return fields
}()

// usualField returns the field that a column of this name usually holds, if any.
func usualField(name string) string {
	stem, _ := splitUnit(leaf(name))
	return fieldByName[stem]
}

// leaf drops the containers before a nested key: usage.prompt_tokens is prompt_tokens.
func leaf(name string) string {
	for {
		outer, inner, nested := strings.Cut(name, ".")
		if !nested || !containers[squash(outer)] {
			return name
		}
		name = inner
	}
}

// words splits "latencyMs", "Latency (ms)" and "LATENCY_MS" alike.
func words(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range norm.NFKC.String(name) {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) })
}

func squash(name string) string { return strings.Join(words(name), "") }

func wordSet(names string) map[string]bool {
	set := map[string]bool{}
	for name := range strings.FieldsSeq(names) {
		set[squash(name)] = true
	}
	return set
}

// splitUnit returns a name squashed and without its unit of time, and the
// milliseconds in that unit, which are 0 if it has none.
func splitUnit(name string) (stem string, scale float64) {
	parts := words(name)
	if last := len(parts) - 1; last > 0 && timeUnits[parts[last]] != 0 && parts[last-1] != "per" {
		scale, parts = timeUnits[parts[last]], parts[:last]
		if last > 1 && parts[last-1] == "in" {
			parts = parts[:last-1]
		}
	}
	return strings.Join(parts, ""), scale
}

var privateWords = wordSet("prompt prompts response output completion content message messages text answer question input key apikey hash secret password authorization ip ipaddress addr address email")

// IsPrivate reports whether a column's name suggests a prompt, an answer, a key
// or an address, none of which may be stored.
func IsPrivate(name string) bool {
	parts := words(name)
	return len(parts) > 0 && privateWords[parts[len(parts)-1]] || slices.Contains(parts, "ip")
}

// isNull reports whether a cell is one of the ways to write "no value".
func isNull(cell string) bool {
	if len(cell) > len("undefined") {
		return false
	}
	switch cell {
	case "", "-", `\N`, "null", "NULL", "Null", "None", "NONE", "none", "nil", "undefined",
		"NaN", "nan", "NAN", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaT":
		return true
	}
	return false
}
