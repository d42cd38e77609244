package logfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
)

func sample(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

const witnessed = "start_time,end_time,first_token_at,ttft,duration\n" +
	"2027-01-02T09:00:00.000Z,2027-01-02T09:00:02.500Z,2027-01-02T09:00:00.300Z,0.3,2500\n" +
	"2027-01-02T09:00:05.100Z,2027-01-02T09:00:06.100Z,2027-01-02T09:00:05.300Z,0.2,1000\n"

func TestTheMomentsAroundATimeShowItsUnit(t *testing.T) {
	calls, _ := readText(t, Options{}, witnessed)
	wantCalls(t, calls, "stdin ok 300 2500; stdin ok 200 1000")

	for _, o := range []Options{{}, {TimeUnit: "ms"}} {
		calls, _ = readText(t, o, sample(t, "langfuse-ms.jsonl"))
		wantCalls(t, calls, "m1 ok null 700; m1 ok null 800; m1 ok null 900; m1 ok null 1000; m1 ok null 1100")
	}
	// Whole seconds cannot tell 300 ms from 300 µs.
	wantRefusal(t, Options{}, "start_time,end_time,duration\n1800000001,1800000001,300\n", "unit of time is not given")
}

func TestTimesThatContradictEachOtherAreRefused(t *testing.T) {
	for _, c := range []struct {
		text    string
		flags   Options
		message string
		hint    []string
		want    string
	}{
		{strings.Split(sample(t, "langfuse-ms.jsonl"), "\n")[0], Options{TimeUnit: "s"}, "shows that it is in ms", []string{"total=latency:ms"}, "m1 ok null 700"},
		{respell(witnessed, "duration", "duration_s"), Options{}, "shows that it is in ms", []string{"total=duration_s:ms"}, "stdin ok 300 2500; stdin ok 200 1000"},
		{respell(witnessed, "duration", "latency_ms", "2500\n", "310\n", "1000\n", "210\n"), Options{}, "different total times", []string{"total="}, "stdin ok 300 2500; stdin ok 200 1000"},
		{"latency_ms,elapsed_ms\n300,2000\n", Options{}, "could both be the total", []string{"total=elapsed_ms"}, "stdin ok null 2000"},
		{"ttft_ms,first_token_ms\n300,2000\n", Options{}, "could both be the ttft", []string{"ttft=ttft_ms"}, "stdin ok 300 null"},
	} {
		t.Run(c.message, func(t *testing.T) {
			wantRefusal(t, c.flags, c.text, c.message, c.hint[0])
			calls, _ := readText(t, Options{Columns: c.hint}, c.text)
			wantCalls(t, calls, c.want)
		})
	}
	wantRefusal(t, Options{TimeUnit: "s"}, "ttft,latency\n300,2.5\n", "first token comes after the end")
}

func TestTwoNamesForTheTotalNeedNoFlagWhenTheyAgreeOrOneIsPlain(t *testing.T) {
	for _, text := range []string{
		"latency_ms,duration_s\n2003,2.0\n", "latency_ms,total_time_ms\n300,2003\n", "latency_ms,elapsed_ms\n2003,\n",
		`{"elapsed_ms":2003,"usage":{"total_time":0.02}}`,
	} {
		calls, _ := readText(t, Options{}, text)
		wantCalls(t, calls, "stdin ok null 2003")
	}
}

func TestAFlagIsObeyedOrRefused(t *testing.T) {
	const text = "variant,latency_ms\na,5\n"
	wantRefusal(t, Options{TimeUnit: "s"}, text, "--time-unit s applies to no column", "latency_ms is in ms")
	wantRefusal(t, Options{TimeUnit: "ms"}, vllmRun, "--time-unit ms applies to no column")
	wantRefusal(t, Options{Columns: []string{"total=a", "total_ms=latency_ms"}}, text, "given twice")
	wantRefusal(t, Options{Columns: []string{"arm=variant:s"}}, text, "cannot have that unit")
	_, _, err := tryFiles(t, Options{Columns: []string{"arm=variant"}}, "a=x.csv", "b=y.csv")
	if err == nil || !strings.Contains(err.Error(), "both name the arms") {
		t.Errorf("got %v", err)
	}
	if calls, _ := readText(t, Options{Columns: []string{"unit="}}, promptfooRun); calls[0].Unit != "" {
		t.Errorf("the unit is %q", calls[0].Unit)
	}
}

func endingsByArm(calls []arms.Call) map[string]int {
	counts := map[string]int{}
	for i := range calls {
		counts[calls[i].Arm+" "+string(calls[i].Ending)]++
	}
	return counts
}

func TestAnErrorIsFoundWhereverItIs(t *testing.T) {
	calls, contents := readText(t, Options{}, sample(t, "nested-error.jsonl"))
	if got := endingsByArm(calls); got["b error"] != 15 || got["b ok"] != 5 || got["control ok"] != 20 {
		t.Errorf("got %v", got)
	}
	wantParts(t, contents.Account, "llm_response.error")
	for _, text := range []string{
		"latency_ms,llm_response\n5,\"{\"\"text\"\":1}\"\n5,\"{\"\"error\"\":\"\"boom\"\"}\"\n",
		"latency_ms,apiErrorMessage\n5,\n5,boom\n",
		"latency_ms,level\n5,INFO\n5,ERROR\n",
		`{"arm":"a","total_ms":5,"ending":"ok"}` + "\n" + `{"arm":"a","total_ms":5,"error":"boom"}`,
		`{"latency_ms":5,"api_result":{"status_code":200}}` + "\n" + `{"latency_ms":5,"api_result":{"status_code":500}}`,
		`{"latency_ms":5}` + "\n" + `{"latency_ms":5,"response":{"choices":[{"finish_reason":"abort"}]}}`,
		`{"latency_ms":5}` + "\n" + `{"latency_ms":5,"provider":{"result":{"exception":{"type":"boom"}}}}`,
	} {
		calls, _ = readText(t, Options{}, text)
		wantEndings(t, calls, "ok error")
	}
}

func TestAnErrorThatMayNotBeTheCallsIsAskedAbout(t *testing.T) {
	for text, test := range map[string]string{
		"latency_ms,status,parse_error\n5,200,\n5,200,bad comma\n5,200,bad brace\n":                             "parse_error!=",
		"latency_ms,num_errors\n5,0\n5,2\n5,1\n":                                                                "num_errors>0",
		"latency_ms,judge_failed\n5,False\n5,True\n5,True\n":                                                    "judge_failed=True",
		respell(`{@}`+"\n"+`{@,"input":{"error":"a"}}`+"\n"+`{@,"input":{"error":"b"}}`, "@", `"latency_ms":5`): "input.error!=",
	} {
		wantRefusal(t, Options{}, text, "--ending 'ok:"+test+"'")
		for ending, want := range map[string]string{"ok:": "ok ok ok", "error:": "ok error error"} {
			calls, _ := readText(t, Options{Endings: []string{ending + test}}, text)
			wantEndings(t, calls, want)
		}
	}
	calls, _ := readText(t, Options{}, "latency_ms,word_error_rate\n5,0.25\n5,1.0\n")
	wantEndings(t, calls, "ok ok")
}

func TestARowIsOKOnlyOnEvidence(t *testing.T) {
	calls, contents := readText(t, Options{}, sample(t, "finish-reason.csv"))
	if got := endingsByArm(calls); got["b error"] != 5 || got["control ok"] != 5 || strings.Contains(contents.Account, "count as ok") {
		t.Errorf("got %v\n%s", got, contents.Account)
	}
	wantParts(t, strings.Join(strings.Fields(contents.Account), " "), "ending finish_reason")

	const reasons = "latency_ms,status,stop_reason\n5,200,end_turn\n5,200,MAX_TOKENS\n5,200,abort\n5,200,MALFORMED_RESPONSE\n5,200,mine\n5,200,\n"
	calls, _ = readText(t, Options{}, reasons)
	wantEndings(t, calls, "ok ok error error error ok")
	calls, _ = readText(t, Options{Endings: []string{"ok:stop_reason=mine"}}, reasons)
	wantEndings(t, calls, "ok ok error error ok ok")

	// An empty error does not show that a call without a total time finished.
	wantRefusal(t, Options{}, "ttft_ms,latency_ms,error\n1,5,\n1,,\n", "line 3", "--ending 'timeout:latency_ms='")
	calls, _ = readText(t, Options{Endings: []string{"timeout:latency_ms="}}, "ttft_ms,latency_ms,error\n1,5,\n1,,\n,,refused\n")
	wantEndings(t, calls, "ok timeout error")
	wantRefusal(t, Options{}, "start_time,end_time,ttft_ms\n1800000000,1800000002,5\n1800000000,,5\n", "line 3", "--ending 'timeout:end_time='")
}

func TestAFileThatIsNotCallsGetsNoHintToReadIt(t *testing.T) {
	for text, message := range map[string]string{
		sample(t, "locust_stats.csv"):            "this is a summary",
		"model,avg_latency_ms,p95_ms\na,5,9\n":   "this is a summary",
		"3.4\n2.7\n":                             "there is no header",
		"2027-01-02T09:00:00,chat,3583,True\n":   "there is no header",
		`{"model":"a","meanLatencyMs":5,"n":10}`: "this is a summary",
	} {
		_, _, err := tryFiles(t, Options{Stdin: strings.NewReader(text)}, "-")
		if err == nil || !strings.Contains(err.Error(), message) || strings.Contains(err.Error(), "--") {
			t.Errorf("%.40q gave %v, want %q and no flag", text, err, message)
		}
	}
}

func TestNamesMatchByTheirWordsInAnyOrder(t *testing.T) {
	calls, _ := readText(t, Options{}, "name_model,time_total_s,tokens_prompt,TokensCompletion,id_user,ts_utc\nm,2,50,100,u,2027-01-02\n")
	wantCalls(t, calls, "m ok null 2000")
	if c := calls[0]; c.InputTokens.Value != 50 || c.OutputTokens.Value != 100 || c.Unit != "u" || c.StartedAt.IsZero() {
		t.Errorf("got %+v", c)
	}
}

func TestABenchmarksEndToEndTimeIsItsTotal(t *testing.T) {
	for text, want := range map[string]string{
		"ttft_s,e2e_s\n0.2,2\n":                   "stdin ok 200 2000",
		`{"model":"m","E2E (ms)":2000}`:           "m ok null 2000",
		"ttft_s,e2e_s,latency_s\n0.2,2,1\n":       "stdin ok 200 1000",
		`{"arm":"a","ttft_ms":200,"e2e_ms":2000}`: "a ok 200 null", // a record of Tailgate's, where it is the app's time
	} {
		calls, _ := readText(t, Options{}, text)
		if wantCalls(t, calls, want); calls[0].E2E != arms.Some(2000.0) {
			t.Errorf("e2e is %v", calls[0].E2E)
		}
	}
}
