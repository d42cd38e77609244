package logfile

import (
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
)

const vllmRun = `{"model_id":"m","request_rate":Infinity,"completed":2,"total_input_tokens":30,"p99_ttft_ms":200,"ttfts":[0.1,0.2,0,0],` +
	`"itls":[[0.01,0.03],[0.05],[],[]],"input_lens":[10,10,5,5],"output_lens":[5,2,0,0],"errors":["","","asyncio.TimeoutError",""],"generated_texts":["a","b","",""]}`

const guidellmRun = `{"metadata": {"version": 1}, "benchmarks": [{"start_time": 1800000010, "end_time": 1800000020,
 "metrics": {"request_totals": {"successful": 1, "errored": 1, "incomplete": 1}},
 "requests": {
  "successful": [
   {"request_start_time": 1800000001, "request_end_time": 1800000002, "request_latency": 1, "time_to_first_token_ms": 900},
   {"request_start_time": 1800000009, "request_end_time": 1800000011, "request_latency": 2, "time_to_first_token_ms": 150}],
  "errored": [{"request_latency": 5, "time_to_first_token_ms": null, "info": {"error": "ReadTimeout"}}],
  "incomplete": [{"request_latency": 0.1, "time_to_first_token_ms": null, "error": "TimeoutError"}]}}]}`

const promptfooRun = `{"evalId": "e", "results": {"version": 3, "results": [
 {"provider": {"id": "openai:gpt", "label": ""}, "promptId": "abcdef12", "testIdx": 0, "testCase": {}, "vars": {"topic": "tax"}, "latencyMs": 800,
  "success": false, "failureReason": 1, "error": "Expected a timeout policy", "response": {"tokenUsage": {"prompt": 9, "completion": 30}}},
 {"provider": {"id": "x", "label": "local"}, "promptId": "abcdef12", "testIdx": 0, "testCase": {}, "latencyMs": 12, "success": false, "failureReason": 2, "error": "500"},
 {"provider": {"id": "x", "label": "local"}, "promptId": "abcdef12", "testIdx": 1, "testCase": {}, "latencyMs": 2, "success": true, "failureReason": 0, "response": {"cached": true}}]}}`

const aiperfRun = `{"metadata":{"x_request_id":"w","benchmark_phase":"warmup"},"metrics":{"request_latency":{"value":9,"unit":"ms"}}}
{"metadata":{"x_request_id":"a","benchmark_phase":"profiling"},"metrics":{"time_to_first_token":{"value":30,"unit":"ms"},"request_latency":{"value":1.5,"unit":"sec"}}}
{"metadata":{"x_request_id":"b","request_start_ns":1800000000000000000,"request_end_ns":1800000002000000000,"was_cancelled":false},"metrics":{},"error":{"type":"TimeoutError"}}
{"metadata":{"x_request_id":"c"},"metrics":{},"error":{"code":499,"type":"RequestCancellationError"}}`

func TestBenchmarkToolsNeedNoFlags(t *testing.T) {
	for _, c := range []struct{ tool, text, want, leftOut string }{
		{"LLMPerf", `[{"error_code":null,"ttft_s":0.5,"end_to_end_latency_s":2},{"error_code":429,"error_msg":"","ttft_s":0,"end_to_end_latency_s":0},
			{"error_code":-100,"ttft_s":0.4,"end_to_end_latency_s":1}]`, "stdin ok 500 2000; stdin error null null; stdin error 400 1000", ""},
		{"vLLM", vllmRun, "stdin ok 100 140; stdin ok 200 250; stdin timeout null null; stdin error null null", ""},
		{"vLLM", `{"ttfts":[0.1],"itls":[[0.1]],"latencies":[0.3]}` + "\n" + `{"ttfts":[0.2],"itls":[[]],"latencies":[0.2]}`, "stdin ok 100 300; run 2 ok 200 200", ""},
		{"guidellm", guidellmRun, "stdin ok 150 2000; stdin timeout null 5000; stdin abandoned null 100", "1 row: warm-up"},
		{"AIPerf", aiperfRun, "stdin ok 30 1500; stdin timeout null 2000; stdin abandoned null null", "1 row: warm-up"},
		{"promptfoo", promptfooRun, "openai:gpt ok null 800; local error null 12", "1 row: answered from a cache"},
		{"promptfoo", strings.Replace(promptfooRun, "abcdef", "123456", 1), "openai:gpt prompt 123456 ok null 800; local prompt abcdef error null 12", ""},
		{"Langfuse", `{"data":[{"type":"GENERATION","traceId":"t","startTime":"2027-01-02T09:00:00Z","endTime":"2027-01-02T09:00:01.5Z",
			"completionStartTime":"2027-01-02T09:00:00.2Z","level":"DEFAULT","model":"m","latency":1.5,"timeToFirstToken":0.2},
			{"type":"SPAN"},{"type":"GENERATION","level":"ERROR","statusMessage":"timed out","model":"m","latency":9}]}`, "m ok 200 1500; m timeout null 9000", "not a generation"},
		{"LiteLLM", `[{"call_type":"completion","model":"m","startTime":"2027-01-02 09:00:00","completionStartTime":"2027-01-02 09:00:02","endTime":"2027-01-02 09:00:02","metadata":"{\"status\":\"success\"}"},
			{"model":"m","startTime":"2027-01-02 09:00:00","completionStartTime":"2027-01-02 09:00:00.25","endTime":"2027-01-02 09:00:01","metadata":"{\"status\":\"failure\"}"},
			{"cache_hit":"True"}]`, "m ok null 2000; m error 250 1000", "from a cache"},
	} {
		t.Run(c.tool, func(t *testing.T) {
			calls, contents := readText(t, Options{}, c.text)
			wantCalls(t, calls, c.want)
			wantParts(t, contents.Account, "standard input: "+c.tool, c.leftOut)
		})
	}
}

func TestAToolsRecordsSavedAsCSVKeepTheirEndings(t *testing.T) {
	calls, contents := readText(t, Options{TimeUnit: "s"}, `traceId,type,startTime,level,statusMessage,variant,latency
t,GENERATION,2027-01-02,DEFAULT,,a,1
t,SPAN,2027-01-02,DEFAULT,,,7
t,GENERATION,2027-01-02,ERROR,Request timed out,b,9`)
	wantCalls(t, calls, "a ok null 1000; b timeout null 9000")
	wantParts(t, contents.Account, "standard input: Langfuse", "1 row: not a generation")

	calls, _ = readText(t, Options{}, `call_type,model,startTime,completionStartTime,endTime,cache_hit,metadata
completion,m,1800000000,,1800000001,False,{}
completion,m,1800000000,,1800000000,True,{}
completion,m,1800000000,,1800000009,None,"{""status"":""failure"",""error_information"":{""error_class"":""Timeout""}}"`)
	wantCalls(t, calls, "m ok null 1000; m timeout null 9000")
}

func TestToolsGiveTokensUnitsAndAnyKeyAsATag(t *testing.T) {
	calls, _ := readText(t, Options{}, vllmRun)
	if c := calls[0]; c.Stall != arms.Some(30.0) || c.ITL != arms.Some(10.0) || c.OutputTokens.Value != 5 || c.Model != "m" || c.Tags != nil {
		t.Errorf("vLLM gave %+v", c)
	}
	calls, _ = readText(t, Options{Tags: []string{"vars.topic"}}, promptfooRun)
	if c := calls[0]; c.Unit == "" || strings.Contains(c.Unit, "tax") || c.OutputTokens.Value != 30 || c.Tags["vars.topic"] != "tax" {
		t.Errorf("promptfoo gave %+v", c)
	}
}

func TestAToolsFileThatLacksCallsIsRefused(t *testing.T) {
	for text, message := range map[string]string{
		`{"completed":2,"total_input_tokens":30,"p99_ttft_ms":200}`:             "--save-detailed",
		`{"results_ttft_s_mean":0.2}`:                                           "individual responses",
		`{"request_latency":{"unit":"ms","avg":3}}`:                             "profile_export.jsonl",
		strings.Replace(vllmRun, `"completed":2`, `"completed":1`, 1):           "completed is 1, yet 2",
		strings.Replace(vllmRun, `[10,10,5,5]`, `[10]`, 1):                      "input_lens lists 1 requests",
		strings.Replace(guidellmRun, `"successful": 1`, `"successful": 500`, 1): "kept 2 of its 500 successful",
	} {
		wantRefusal(t, Options{}, text, message)
	}
}

func TestLangfuseExportsGiveTheirModelsAndWholeUsage(t *testing.T) {
	export := sample(t, "langfuse-events-export.json")
	for _, text := range []string{export, respell(export, "traceId", "trace_id", "startTime", "start_time", "providedModelName", "provided_model_name", "usageDetails", "usage_details")} {
		calls, _ := readText(t, Options{}, text)
		wantCalls(t, calls[:2], "large ok 300 2000; small ok 301 2050")
		if c := calls[0]; c.InputTokens.Value != 1000 || c.OutputTokens.Value != 450 || c.CachedTokens.Value != 900 || c.ReasoningTokens.Value != 400 {
			t.Errorf("got %+v", c)
		}
	}
	// One version wrote the first token's time with the wrong sign. A generation that was never ended did not finish.
	calls, _ := readText(t, Options{}, respell(`{@,"endTime":"2027-01-02T09:00:02.5Z","latency":2500,"timeToFirstToken":-200}`+"\n"+`{@,"endTime":null}`,
		"@", `"type":"GENERATION","traceId":"t","level":"DEFAULT","model":"m","startTime":"2027-01-02T09:00:00Z","completionStartTime":"2027-01-02T09:00:00.2Z"`))
	wantCalls(t, calls, "m ok 200 2500; m abandoned 200 null")
}

func TestLiteLLMKeepsFailuresInTheirArmAndOnlyGenerations(t *testing.T) {
	failure := sample(t, "litellm-failure.json")
	deployed := strings.Replace(failure, `"model": "small"`, `"model": "vendor/small-2027"`, 4) // but for the failure, which never reached one
	for _, text := range []string{failure, deployed} {
		calls, _ := readText(t, Options{}, text)
		if got := endingsByArm(calls); len(got) != 3 || got["large ok"] != 4 || got["small ok"] != 4 || got["small timeout"] != 1 {
			t.Errorf("got %v", got)
		}
	}
	for _, kind := range []string{"aembedding", "arerank", "aget_responses"} {
		calls, contents := readText(t, Options{}, respell(sample(t, "litellm-embeddings.json"), "aembedding", kind))
		if wantParts(t, contents.Account, "2 rows: not a generation"); len(calls) != 8 {
			t.Errorf("%s: %d calls", kind, len(calls))
		}
	}
}

func TestRepeatsOfAPromptfooTestShareAUnit(t *testing.T) {
	repeats := sample(t, "promptfoo-repeat.json")
	for _, text := range []string{repeats, strings.Replace(repeats, `{"n": 0}`, `{ "n":0 }`, 2)} {
		calls, _ := readText(t, Options{}, text)
		units := map[string]int{}
		for i := range calls {
			units[calls[i].Unit]++
		}
		if len(units) != 3 || units[calls[0].Unit] != 4 {
			t.Errorf("got %v", units)
		}
	}
}

func TestAStackThatMentionsATimeoutIsNotOne(t *testing.T) {
	calls, _ := readText(t, Options{}, sample(t, "vllm-refused.json"))
	wantEndings(t, calls, "ok ok error error")
	calls, _ = readText(t, Options{}, respell(promptfooRun, `"500"`, `"Error: refused\n    at Timeout._onTimeout (a.js:1)"`))
	wantEndings(t, calls, "ok error")
}

func TestLoadToolsAndGatewaysGiveTheWholeCall(t *testing.T) {
	for text, want := range map[string]string{
		sample(t, "jmeter-after.jtl"): "stdin ok null 4000; stdin ok null 4001",
		"timeStamp,elapsed,label,responseCode,success,Latency\n1796000000000,9000,a,Non HTTP response code: java.net.SocketTimeoutException,false,0\n" +
			"1796000000000,40,a,200,false,30\n": "stdin timeout null 9000; stdin error null 40",
		sample(t, "k6.json"): "stdin ok null 900; stdin ok null 950",
		"metric_name,timestamp,metric_value,error,status\nhttp_reqs,1796000000,1,,200\nhttp_req_duration,1796000000,900.5,,200\n" +
			"http_req_duration,1796000001,60000,request timeout,0\n": "stdin ok null 900.5; stdin timeout null 60000",
		sample(t, "activity.csv"): "m-fast ok 200 1000; m-slow ok 901 5001",
	} {
		calls, _ := readText(t, Options{}, text)
		wantCalls(t, calls[:2], want)
	}
	if calls, _ := readText(t, Options{}, sample(t, "k6.json")); len(calls) != 5 {
		t.Errorf("k6 gave %d calls", len(calls))
	}
}
