package logfile

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/tidwall/gjson"
)

// vllmUnpacker turns vLLM's parallel arrays into records. Runs that were
// appended to one file stay apart.
func vllmUnpacker() unpacker {
	runs := 0
	return func(document gjson.Result) iter.Seq2[record, error] {
		run := ""
		if runs++; runs > 1 {
			run = fmt.Sprintf("run %d", runs)
		}
		return func(yield func(record, error) bool) {
			requests, err := vllmRequests(document)
			if err != nil {
				yield(record{}, err)
			}
			for _, request := range requests {
				if !yield(record{gjson.Parse(request), fromDocument{run: run}}, nil) {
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
	model, finished := cmp.Or(document.Get("model_id").Raw, "null"), int64(0)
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
