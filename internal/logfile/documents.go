package logfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/arms"
)

// A record is one JSON object that describes a call.
type record struct {
	json gjson.Result
	fromDocument
}

// fromDocument is what a tool's file says of a record outside that record.
type fromDocument struct {
	run     string // which of several in the file
	ending  arms.Ending
	leftOut string // why it is not a call to compare
}

// An unpacker finds the records inside a JSON object that holds many. Objects are numbered from 1.
type unpacker func(document gjson.Result, number int) ([]record, error)

// unpackerOf returns nil for an object that is itself a record. It names the tool
// if the object's shape shows it.
func unpackerOf(first gjson.Result) (unpack unpacker, toolName string, err error) {
	const summary = "this is a summary by %s, with no single calls in it: %s"
	has := func(paths ...string) bool {
		return !slices.ContainsFunc(paths, func(path string) bool { return !first.Get(path).Exists() })
	}
	timed, nested, byColumn := false, true, false
	for key, member := range first.ForEach {
		isTime := isTiming(usual(key.Str).field)
		timed, nested, byColumn = timed || isTime, nested && member.Type == gjson.JSON, byColumn || isTime && member.Get("0").Exists()
	}
	switch {
	case first.Get("benchmarks").IsArray():
		return unpackGuidellm, "guidellm", nil
	case first.Get("ttfts").IsArray():
		return unpackVLLM, "vLLM", nil
	case first.Get("results.results").IsArray():
		return unpackPromptfoo, "promptfoo", nil
	case has("completed", "total_input_tokens"):
		err = fmt.Errorf(summary, "vLLM", "run it again with --save-detailed")
	case has("results_ttft_s_mean"):
		err = fmt.Errorf(summary, "LLMPerf", "use its file of individual responses")
	case has("request_latency.avg"), has("records.request_latency"):
		err = fmt.Errorf(summary, "AIPerf", "use profile_export.jsonl")
	case nested && (byColumn || has("0", "1") || has("columns.0", "data.0.0")): // a data frame by column, by index, or split
		err = errors.New("this JSON is not a record for each call: save it as CSV, or from pandas with to_json(orient='records')")
	}
	// An API's answer has its calls in a list. A call may have lists too, but it also has a time.
	for _, path := range []string{"data", "calls", "requests", "records", "results", "rows", "logs"} {
		if err == nil && !timed && first.Get(path).IsArray() && first.Get(path+".0").IsObject() {
			return func(document gjson.Result, _ int) ([]record, error) { return recordsAt(document, path) }, "", nil
		}
	}
	return nil, "", err
}

func recordsAt(document gjson.Result, path string) (records []record, err error) {
	list := document.Get(path)
	if !list.IsArray() {
		return nil, fmt.Errorf("the first object has a list %q of calls, and this one has none", path)
	}
	for _, item := range list.ForEach {
		records = append(records, record{json: item})
	}
	return records, nil
}

// unpackPromptfoo names the arms after the providers alone when there is one prompt.
func unpackPromptfoo(document gjson.Result, _ int) ([]record, error) {
	records, err := recordsAt(document, "results.results")
	if !slices.ContainsFunc(records, func(r record) bool { return r.json.Get("promptId").Str != records[0].json.Get("promptId").Str }) {
		for i, r := range records {
			records[i].run = cmp.Or(r.json.Get("provider.label").Str, r.json.Get("provider.id").Str)
		}
	}
	return records, err
}

func unpackGuidellm(document gjson.Result, _ int) (records []record, err error) {
	benchmarks := document.Get("benchmarks").Array()
	for i, benchmark := range benchmarks {
		from, to := benchmark.Get("start_time").Num, benchmark.Get("end_time").Num
		for _, list := range []string{"successful", "errored", "incomplete"} {
			requests := benchmark.Get("requests." + list).Array()
			// Each list is sampled by itself, so what is left misstates how many calls fail.
			if total := cmp.Or(benchmark.Get("request_totals."+list).Int(), benchmark.Get("metrics.request_totals."+list).Int()); int64(len(requests)) < total {
				return nil, fmt.Errorf("guidellm kept %d of its %d %s requests: run it again without sampling requests", len(requests), total, list)
			}
			for _, request := range requests {
				ending := failure(list == "errored", cmp.Or(request.Get("error").Str, request.Get("info.error").Str))
				if list == "incomplete" { // it says that these timed out, though it cut them off at the end of the run
					ending = arms.Abandoned
				}
				start, end := request.Get("request_start_time").Num, request.Get("request_end_time").Num
				records = append(records, record{request, fromDocument{
					when(len(benchmarks) > 1, fmt.Sprintf("benchmark %d", i)), ending, when(end > 0 && end < from || to > 0 && start > to, warmUp),
				}})
			}
		}
	}
	return records, nil
}

// unpackVLLM turns parallel arrays into records. Runs that were appended to one file stay apart.
func unpackVLLM(document gjson.Result, number int) (records []record, err error) {
	members := make([]string, document.Get("ttfts.#").Int())
	for _, key := range []string{"ttfts", "itls", "latencies", "input_lens", "output_lens", "errors"} {
		items := document.Get(key).Array()
		if len(members) == 0 || len(items) != len(members) && (len(items) > 0 || key == "itls") {
			return nil, fmt.Errorf("%s lists %d requests, and ttfts %d", key, len(items), len(members))
		}
		for i, item := range items {
			if key != "itls" {
				members[i] += fmt.Sprintf("%q:%s,", key, item.Raw)
				continue
			}
			var sum, longest float64
			for _, gap := range item.ForEach {
				sum, longest = sum+gap.Num, max(longest, gap.Num)
			}
			members[i] += fmt.Sprintf(`"sum_of_itls":%g,`, sum) + when(longest > 0, fmt.Sprintf(`"max_of_itls":%g,`, longest))
		}
	}
	model, finished := cmp.Or(document.Get("model_id").Raw, "null"), int64(0)
	for _, text := range members {
		request := gjson.Parse("{" + text + `"model_id":` + model + "}")
		failed := request.Get("errors").Str != "" || request.Get("ttfts").Num <= 0 // a failure's message can be empty
		if !failed {
			finished++
		}
		records = append(records, record{request, fromDocument{run: when(number > 1, fmt.Sprintf("run %d", number)), ending: failure(failed, "")}})
	}
	if completed := document.Get("completed"); completed.Exists() && completed.Int() != finished {
		return nil, fmt.Errorf("completed is %d, yet %d requests show no failure, so the failed ones cannot be told", completed.Int(), finished)
	}
	return records, nil
}
