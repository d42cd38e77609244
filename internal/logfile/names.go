package logfile

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// usualNames lists what logs call each field, best first. Case, punctuation, the
// order of words and a unit at the end do not count. A bar sets off vaguer names.
// ended_at and first_token_at stand in for total and ttft, or bear them out. The
// record's other fields are read only from Tailgate's own files, since in other
// logs those words mean other things.
var usualNames = map[string]string{
	"id":                 "id call_id request_id",
	"started_at":         "started_at start_time request_start_time request_start launch_time start start_ts timestamp created_at request_created_at datetime ts time created date",
	"ended_at":           "ended_at end_time finish_time finished_at request_end_time request_end completed_at end end_ts",
	"first_token_at":     "first_token_at completion_start_time",
	"arm":                "arm arm_name experiment_arm variant variant_name variant_id variation variation_id treatment prompt_variant experiment_group test_group ab_group group cohort bucket condition prompt_version",
	"unit":               "unit unit_id end_user user_id request_user_id user customer_id visitor_id distinct_id conversation_id session_id thread_id chat_id",
	"turn":               "turn_id turn trace_id",
	"model":              "model model_name model_id request_model",
	"streamed":           "streamed stream streaming",
	"finish_reason":      "finish_reason stop_reason done_reason",
	"status":             "status_code http_status http_status_code http_code response_status response_code status",
	"ttft":               "ttft time_to_first_token first_token_latency first_token ttft_latency | time_to_first_chunk",
	"first_answer":       "first_answer time_to_first_answer time_to_first_output_token",
	"itl":                "itl inter_token_latency tpot time_per_output_token",
	"stall":              "stall",
	"total":              "total total_time total_latency total_duration end_to_end_latency e2e_latency e2el | latency request_latency llm_latency duration request_duration response_time elapsed elapsed_time | delay",
	"e2e":                "e2e",
	"timeout":            "timeout",
	"input_tokens":       "input_tokens prompt_tokens number_input_tokens num_input_tokens tokens_in input_len prompt_len prompt_eval_count",
	"output_tokens":      "output_tokens completion_tokens generation_tokens generated_tokens number_output_tokens num_output_tokens tokens_out output_len eval_count",
	"cached_tokens":      "cached_tokens cached_input_tokens",
	"cache_write_tokens": "cache_write_tokens",
	"reasoning_tokens":   "reasoning_tokens",
	"score":              "score",
	"tags":               "tags",
}

// usualPaths lead into objects whose other keys, such as id, would be misread.
var usualPaths = map[string]string{
	"arm": "experiment.arm experiment.variant", "unit": "user.id",
	"finish_reason": "choices.0.finish_reason response.choices.0.finish_reason llm_response.finish_reason",
}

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

// timeFields are those that the record gives in milliseconds, and fieldNames all that a flag can name.
var timeFields, fieldNames = func() (times, all []string) {
	for _, f := range new(decoder).fields() {
		name, isTime := strings.CutSuffix(f.Name, "_ms")
		if all = append(all, name); isTime {
			times = append(times, name)
		}
	}
	return times, all
}()

var unitNames = map[float64]string{1e-6: "ns", 1e-3: "us", 1: "ms", 1e3: "s", 60e3: "minutes"}

func isMoment(field string) bool { return strings.HasSuffix(field, "_at") }

// A usualName is a name's place in usualNames.
type usualName struct {
	field      string
	tier, rank int
}

var byUsualName = func() map[string]usualName {
	all := map[string]usualName{}
	for field, tiers := range usualNames {
		for tier, names := range strings.Split(tiers, "|") {
			for rank, name := range strings.Fields(names) {
				all[squash(name)], all[inOrder(words(name))] = usualName{field, tier, rank}, usualName{field, tier, rank}
			}
		}
	}
	return all
}()

func inOrder(parts []string) string { return strings.Join(slices.Sorted(slices.Values(parts)), " ") }

// usual says which field a column of this name usually holds, if any.
func usual(name string) usualName {
	stem, _ := splitUnit(leaf(name))
	return cmp.Or(byUsualName[strings.Join(stem, "")], byUsualName[inOrder(stem)])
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

// splitUnit returns a name's words without its unit of time or "UTC", and the
// milliseconds in that unit, which are 0 if it has none.
func splitUnit(name string) (parts []string, scale float64) {
	parts = words(name)
	if last := len(parts) - 1; last > 0 && (timeUnits[parts[last]] != 0 || parts[last] == "utc") && parts[last-1] != "per" {
		scale, parts = timeUnits[parts[last]], parts[:last]
		if last > 1 && parts[last-1] == "in" {
			parts = parts[:last-1]
		}
	}
	return parts, scale
}

var privateWords = wordSet("prompt prompts response output completion content message messages text answer question input key apikey hash secret password authorization ip ipaddress addr address email")

// isPrivate reports whether a column's name suggests a prompt, an answer, a key
// or an address, none of which may be stored.
func isPrivate(name string) bool {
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
