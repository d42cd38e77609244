package logfile

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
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

// An unpacker finds the records inside a JSON object that holds many.
type unpacker func(document gjson.Result) iter.Seq2[record, error]

// unpackerOf returns nil for an object that is itself a record. It names the tool
// if the object's shape shows it.
func unpackerOf(first gjson.Result) (unpack unpacker, toolName string) {
	switch {
	case first.Get("benchmarks").IsArray():
		return unpackGuidellm, "guidellm"
	case first.Get("ttfts").IsArray():
		return vllmUnpacker(), "vLLM"
	case first.Get("results.results").IsArray():
		return unpackPromptfoo, "promptfoo"
	case hasKeys(first, "completed", "total_input_tokens"):
		return summaryOnly("vLLM", "run it again with --save-detailed"), ""
	case hasKeys(first, "results_ttft_s_mean"):
		return summaryOnly("LLMPerf", "use its file of individual responses"), ""
	case hasKeys(first, "request_latency.avg"), hasKeys(first, "records.request_latency"):
		return summaryOnly("AIPerf", "use profile_export.jsonl"), ""
	case isDataFrame(first):
		return refusal(errors.New("this JSON is not a record for each call: save it as CSV, or from pandas with to_json(orient='records')")), ""
	}
	return unpackerOfList(first), ""
}

// unpackerOfList finds the list in an API's answer. A call may have lists too, but it also has a time.
func unpackerOfList(first gjson.Result) unpacker {
	for key := range first.ForEach {
		if isTiming(usual(key.Str).field) {
			return nil
		}
	}
	for _, path := range []string{"data", "calls", "requests", "records", "results", "rows", "logs"} {
		if list := first.Get(path); list.IsArray() && list.Get("0").IsObject() {
			return listUnpacker(path)
		}
	}
	return nil
}

// isDataFrame spots a table that is saved by column, by index, or split from its header.
func isDataFrame(first gjson.Result) (byColumn bool) {
	for key, member := range first.ForEach {
		if member.Type != gjson.JSON {
			return false
		}
		byColumn = byColumn || isTiming(usual(key.Str).field) && member.Get("0").Exists()
	}
	return byColumn || hasKeys(first, "0", "1") || hasKeys(first, "columns.0", "data.0.0")
}

func summaryOnly(name, advice string) unpacker {
	return refusal(fmt.Errorf("this is a summary by %s, with no single calls in it: %s", name, advice))
}

func refusal(err error) unpacker {
	return func(gjson.Result) iter.Seq2[record, error] {
		return func(yield func(record, error) bool) { yield(record{}, err) }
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

// unpackPromptfoo names the arms after the providers alone when there is one prompt.
func unpackPromptfoo(document gjson.Result) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		results := document.Get("results.results").Array()
		onePrompt := !slices.ContainsFunc(results, func(result gjson.Result) bool {
			return result.Get("promptId").Str != results[0].Get("promptId").Str
		})
		for _, result := range results {
			r := record{json: result}
			if onePrompt {
				r.run = cmp.Or(result.Get("provider.label").Str, result.Get("provider.id").Str)
			}
			if !yield(r, nil) {
				return
			}
		}
	}
}

func unpackGuidellm(document gjson.Result) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		benchmarks := document.Get("benchmarks").Array()
		for i, benchmark := range benchmarks {
			for r, err := range guidellmRequests(benchmark) {
				if len(benchmarks) > 1 {
					r.run = fmt.Sprintf("benchmark %d", i)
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
				r := record{request, fromDocument{ending: guidellmEnding(list, request)}}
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
		return arms.FailureIn(firstOf(request, "error", "info.error").Str)
	case "incomplete":
		return arms.Abandoned
	}
	return arms.OK
}

func hasKeys(object gjson.Result, keys ...string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool { return !object.Get(key).Exists() })
}

func firstOf(object gjson.Result, path, otherPath string) gjson.Result {
	if found := object.Get(path); found.Exists() {
		return found
	}
	return object.Get(otherPath)
}
