package callfile

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tailgate-ab/tailgate/arms"
)

// An unpacker finds the records inside a JSON object that holds many.
type unpacker func(document gjson.Result) iter.Seq2[record, error]

// unpackerOf returns nil for an object that is itself a record.
func unpackerOf(first gjson.Result) unpacker {
	switch {
	case first.Get("benchmarks").IsArray():
		return unpackGuidellm
	case first.Get("ttfts").IsArray():
		return vllmUnpacker()
	case hasKeys(first, "completed", "total_input_tokens"):
		return summaryOnly("vLLM", "run it again with --save-detailed")
	case hasKeys(first, "results_ttft_s_mean"):
		return summaryOnly("LLMPerf", "use its file of individual responses")
	case hasKeys(first, "request_latency.avg"), hasKeys(first, "records.request_latency"):
		return summaryOnly("AIPerf", "use profile_export.jsonl")
	}
	for key := range first.ForEach {
		if isTiming(usualField(key.Str)) {
			return nil
		}
	}
	for _, path := range []string{"results.results", "data", "calls", "requests", "records", "results", "rows", "logs"} {
		if list := first.Get(path); list.IsArray() && list.Get("0").IsObject() {
			return listUnpacker(path)
		}
	}
	return nil
}

func summaryOnly(name, advice string) unpacker {
	return func(gjson.Result) iter.Seq2[record, error] {
		return func(yield func(record, error) bool) {
			yield(record{}, fmt.Errorf("this is a summary by %s, with no single calls in it: %s", name, advice))
		}
	}
}

func listUnpacker(path string) unpacker {
	return func(document gjson.Result) iter.Seq2[record, error] {
		return func(yield func(record, error) bool) {
			list := document.Get(path)
			if !list.IsArray() {
				yield(record{}, fmt.Errorf("the first object has a list %q of calls, and this one has none", path))
				return
			}
			list.ForEach(func(_, item gjson.Result) bool { return yield(record{json: item}, nil) })
		}
	}
}

func unpackGuidellm(document gjson.Result) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		benchmarks := document.Get("benchmarks").Array()
		for i, benchmark := range benchmarks {
			for r, err := range guidellmRequests(benchmark) {
				if len(benchmarks) > 1 {
					r.part = fmt.Sprintf("benchmark %d", i)
				}
				if !yield(r, err) {
					return
				}
			}
		}
	}
}

func guidellmRequests(benchmark gjson.Result) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		from, to := benchmark.Get("start_time"), benchmark.Get("end_time")
		requests, totals := benchmark.Get("requests"), firstOf(benchmark, "request_totals", "metrics.request_totals")
		for _, list := range []string{"successful", "errored", "incomplete"} {
			var listed int64
			for _, request := range requests.Get(list).Array() {
				r := record{json: request, ending: guidellmEnding(list, request)}
				start, end := request.Get("request_start_time"), request.Get("request_end_time")
				if end.Num > 0 && end.Num < from.Num || to.Num > 0 && start.Num > to.Num {
					r.leftOut = warmUp
				}
				if listed++; !yield(r, nil) {
					return
				}
			}
			// Each list is sampled by itself, so what is left misstates how many calls fail.
			if total := totals.Get(list).Int(); listed < total {
				yield(record{}, fmt.Errorf("guidellm kept %d of its %d %s requests: run it again without sampling requests", listed, total, list))
				return
			}
		}
	}
}

// guidellmEnding does not believe that an incomplete request timed out: guidellm
// says so of those that it cuts off at the end of a run.
func guidellmEnding(list string, request gjson.Result) arms.Ending {
	switch list {
	case "errored":
		return failureIn(firstOf(request, "error", "info.error").Str)
	case "incomplete":
		return arms.Abandoned
	}
	return arms.OK
}

func firstOf(object gjson.Result, path, otherPath string) gjson.Result {
	if found := object.Get(path); found.Exists() {
		return found
	}
	return object.Get(otherPath)
}

// vllmUnpacker turns vLLM's parallel arrays into records. Runs that were
// appended to one file stay apart.
func vllmUnpacker() unpacker {
	runs := 0
	return func(document gjson.Result) iter.Seq2[record, error] {
		part := ""
		if runs++; runs > 1 {
			part = fmt.Sprintf("run %d", runs)
		}
		return func(yield func(record, error) bool) {
			requests, err := vllmRequests(document)
			if err != nil {
				yield(record{}, err)
			}
			for _, request := range requests {
				if !yield(record{json: gjson.Parse(request), part: part}, nil) {
					return
				}
			}
		}
	}
}

func vllmRequests(document gjson.Result) ([]string, error) {
	requests := make([]string, document.Get("ttfts.#").Int())
	if len(requests) == 0 {
		return nil, errors.New("ttfts lists no requests")
	}
	for _, key := range []string{"ttfts", "itls", "latencies", "input_lens", "output_lens", "errors"} {
		items := document.Get(key).Array()
		if len(items) != len(requests) && (len(items) > 0 || key == "itls") {
			return nil, fmt.Errorf("%s lists %d requests, and ttfts %d", key, len(items), len(requests))
		}
		for i, item := range items {
			if key == "itls" {
				requests[i] += vllmGaps(item)
			} else {
				requests[i] += fmt.Sprintf("%q:%s,", key, item.Raw)
			}
		}
	}
	model, finished := cmp.Or(document.Get("model_id").Raw, null), int64(0)
	for i, members := range requests {
		requests[i] = "{" + members + `"model_id":` + model + "}"
		if gjson.Get(requests[i], "errors").Str != "" {
			continue
		}
		if gjson.Get(requests[i], "ttfts").Num > 0 {
			finished++
		} else { // a failure's message can be empty
			requests[i] = strings.TrimSuffix(requests[i], "}") + `,"errors":"failed"}`
		}
	}
	if completed := document.Get("completed"); completed.Exists() && completed.Int() != finished {
		return nil, fmt.Errorf("completed is %d, yet %d requests show no failure, so the failed ones cannot be told", completed.Int(), finished)
	}
	return requests, nil
}

func vllmGaps(gaps gjson.Result) string {
	var sum, longest float64
	for _, gap := range gaps.ForEach {
		sum, longest = sum+gap.Num, max(longest, gap.Num)
	}
	if longest == 0 {
		return `"sum_of_itls":0,`
	}
	return fmt.Sprintf(`"sum_of_itls":%g,"max_of_itls":%g,`, sum, longest)
}
