package logfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/table"
)

func TestEndingsComeFromUsualColumns(t *testing.T) {
	for text, want := range map[string]string{
		"status_code\n200\n200 OK\n429\n504\n499":               "ok ok error timeout abandoned",
		"error\n\nNone\nboom\nReadTimeout\nCancelledError":      "ok ok error timeout abandoned",
		"timed_out,error_type\nFalse,\nTRUE,network\n0,network": "ok timeout error",
		"timed_out\nFALSCH\nWAHR":                               "ok timeout",
		"failure_reason\n\ntimeout":                             "ok timeout",
		"success\nyes\nno":                                      "ok error",
		"timeout\nfalse\ntrue":                                  "ok timeout",
		"timeout\n30\n30":                                       "ok ok",
		"status,error\n,boom\nok,":                              "error ok",
		"llm_result\nSuccess\nSuccess\nFailed":                  "ok ok error",
		"cache_status\nhit\nmiss":                               "ok ok",
		"finish_reason\nstop\nerror":                            "ok error",
		"ending,status,deadline\nerror,200,\nok,,\nabandoned,,\ntimeout,504,idle": "error ok abandoned timeout",
	} {
		t.Run(text, func(t *testing.T) {
			calls, _ := readText(t, Options{}, "arm,total_ms,"+strings.ReplaceAll(text, "\n", "\na,5,"))
			wantEndings(t, calls, want)
		})
	}
}

func wantEndings(t *testing.T, calls []arms.Call, want string) {
	t.Helper()
	var endings []string
	for i := range calls {
		endings = append(endings, string(calls[i].Ending))
	}
	if got := strings.Join(endings, " "); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEndingRulesOverrideOneColumnEach(t *testing.T) {
	const text = "total_ms,status_code,late,state\n10,200,0,FINE\n20,204.0,0,FINE\n30,200,1,FINE\n9000,504,0,STUCK\n"
	for rules, want := range map[string]string{
		"status_code!=200":                         "ok error ok error",
		"timeout:late=true":                        "ok ok timeout timeout",
		"timeout=late=true error:status_code>=204": "ok error timeout error",
		"abandoned:total_ms<20":                    "abandoned ok ok timeout",
		"ok:status_code=504 lost:state~stu":        "ok ok ok lost",
		"ok:state=fine":                            "ok ok ok timeout",
	} {
		t.Run(rules, func(t *testing.T) {
			calls, _ := readText(t, Options{Endings: strings.Fields(rules)}, text)
			wantEndings(t, calls, want)
		})
	}
	for rule, message := range map[string]string{
		"status_code=200": "say which ending", "total_ms>500": "say which ending", "late": "not a condition",
		"error:total_ms>x": "needs a number", "error:nosuch=1": `--ending names "nosuch"`,
	} {
		wantRefusal(t, Options{Endings: []string{rule}}, text, message)
	}
}

func TestAFailureKeyThatFirstAppearsLateIsNotMissed(t *testing.T) {
	good := strings.Repeat(`{"variant":"a","latency_ms":5}`+"\n", 3*sampleRows)
	calls, _ := readText(t, Options{}, good+`{"variant":"a","latency_ms":9,"response":{"error":{"type":"timeout"}}}`+"\n"+good)
	wantEndings(t, calls[3*sampleRows-1:3*sampleRows+2], "ok timeout ok")

	gaveUp := Options{Endings: []string{"abandoned:gave_up=true"}}
	calls, _ = readText(t, gaveUp, good+`{"variant":"a","latency_ms":9,"gave_up":true}`)
	wantEndings(t, calls[len(calls)-2:], "ok abandoned")
	wantRefusal(t, gaveUp, good, `--ending names "gave_up"`)
	wantRefusal(t, Options{}, good+`{"arm":"b","latency_ms":9}`, "line 3001", "--column arm=NAME")
}

func TestColumnsMayBeNestedOrSummed(t *testing.T) {
	o := Options{Columns: []string{"arm=exp.arms[0]", "ttft=t.wait:s", "total_ms=t.wait:s+t.write_ms", "unit=who.id"}}
	calls, contents := readText(t, o, `{"exp":{"arms":["a"]},"t":{"wait":0.25,"write_ms":750},"who":"{\"id\":7.0}"}`)
	if wantCalls(t, calls, "a ok 250 1000"); calls[0].Unit != "7" {
		t.Errorf("the unit is %q", calls[0].Unit)
	}
	wantParts(t, contents.Account, "t.wait (s) + t.write_ms (ms)", "count as ok")
	wantRefusal(t, Options{Columns: []string{"total=a+b"}}, "a,b\n1,2\n", "not given for a and b")
	wantRefusal(t, Options{Columns: []string{"speed=a"}}, "", "The fields are arm,")
}

func TestTheArmAndTheUnitAreFoundInTheirObjects(t *testing.T) {
	calls, _ := readText(t, Options{}, `{"experiment":{"id":"e","variant":"a"},"user":{"id":7},"latency_ms":5}`)
	if wantCalls(t, calls, "a ok null 5"); calls[0].Unit != "7" {
		t.Errorf("the unit is %q", calls[0].Unit)
	}
}

func TestTheAccountSaysWhatALogLacks(t *testing.T) {
	_, contents := readText(t, Options{}, "status,ttft_ms,latency_ms\nok,1,2\nok,1,\n")
	wantParts(t, contents.Account, "calls count as independent", "latency_ms is missing in 1 call counted as ok")
}

func TestATimeoutWasStreamedIfEveryFinishedCallWas(t *testing.T) {
	for ttft, want := range map[string]bool{"1": true, "": false} {
		calls, _ := readText(t, Options{}, "status,ttft_ms,latency_ms\ntimeout,,3\nok,1,9\nok,"+ttft+",9\n")
		if calls[0].Streamed != want {
			t.Errorf("with a finished call whose TTFT is %q, streamed is %t", ttft, !want)
		}
	}
}

func TestLookalikeColumnsAreLeftAlone(t *testing.T) {
	calls, _ := readText(t, Options{TimeUnit: "s"}, "total,latency,unit,attempt,preview,phase,source,tags,timestamp,end_time\n900,2,s,1,Hello,warm,web,a b,2027-01-02,2027-01-03\n")
	wantCalls(t, calls, "stdin ok null 2000")
	if c := calls[0]; c.Unit != "" || !c.Compared() || c.Source != arms.FromFile || c.Tags != nil {
		t.Errorf("got %+v", c)
	}
}

func TestAFailedCallsZeroIsNoMeasurement(t *testing.T) {
	calls, _ := readText(t, Options{}, "status,ttft_ms,latency_ms,timeout_ms,output_tokens\n429,0,0,,-1\ntimeout,-1,,3000,\nok,0,40,,\n")
	wantCalls(t, calls, "stdin error null null; stdin timeout null 3000; stdin ok null 40")
}

func TestPromptsKeysAndAddressesDoNotBecomeTags(t *testing.T) {
	const text = "latency_ms,prompt,response,api_key_hash,client_ip,Region,team,tags.app\n5,Hi,Hello,ab12,10.0.0.1,eu,red,chat\n"
	calls, _ := readText(t, Options{Tags: []string{"team"}}, text)
	if want := map[string]string{"region": "eu", "team": "red", "app": "chat"}; !maps.Equal(calls[0].Tags, want) {
		t.Errorf("got %v, want %v", calls[0].Tags, want)
	}
	for name, want := range map[string]bool{
		"prompt": true, "raw_response": true, "metadata.user_api_key_hash": true, "requester_ip_address": true, "prompt_version": false, "team": false,
	} {
		if isPrivate(name) != want {
			t.Errorf("isPrivate(%q) is %v", name, !want)
		}
	}
}

func TestWhereFiltersOnAnyColumnBeforeARowIsRead(t *testing.T) {
	const text = "kind,n,model_name,latency_ms\nchat,1,a,10\nhealth,2,,n/a\nChat,3,b,30\n"
	for _, where := range []map[string]string{{"kind": "chat"}, {"kind!": "health"}, {"n>": "1", "model!": ""}} {
		calls, contents := readText(t, Options{Where: where}, text)
		wantCalls(t, calls, "a ok null 10; b ok null 30")
		wantParts(t, contents.Account, "1 row: by --where")
	}
	wantRefusal(t, Options{Where: map[string]string{"knid": "chat"}}, text, `--where names "knid"`, "kind, n,")
}

func TestBadRowsAreSkippedOnRequestButQuestionsAreNot(t *testing.T) {
	calls, contents := readText(t, Options{SkipBad: true}, "arm,total_ms\na,1\na,slow\na\na,4\n")
	wantCalls(t, calls, "a ok null 1; a ok null 4")
	wantParts(t, contents.Account, "2 rows: unreadable", "line 3")
	wantRefusal(t, Options{SkipBad: true}, "arm,total_ms,status\na,1,ok\na,9,STUCK\n", "--ending")
}

func TestFilesNameTheirArms(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"old.v1.csv", "x/run.csv", "y/run.csv", "date=1/log.csv"} {
		save(t, name, "model,latency_ms\ngpt,5\n")
	}
	save(t, "new.CSV.gz", gzipped("latency_ms\n5\n"))
	save(t, "both.csv", "model,latency_ms\nz,5\ngpt,5\n")
	save(t, "none.csv", "latency_ms\n")
	for files, want := range map[string]string{
		"old.v1.csv new.CSV.gz":     "old.v1 new",
		"old.v1.csv":                "gpt",
		"y/run.csv x/run.csv":       "y x",
		"a=x/run.csv b=both.csv":    "a b",
		"both.csv date=1/log.csv":   "both log",
		"old.v1.csv none.csv":       "old.v1 none",
		"a=x/run.csv a=./y/run.csv": "a",
	} {
		if _, contents := readFiles(t, Options{}, strings.Fields(files)...); strings.Join(contents.Phases[0].Arms, " ") != want {
			t.Errorf("%s: got %q, want %s", files, contents.Phases[0].Arms, want)
		}
	}
	for files, want := range map[string]string{"both.csv ./both.csv": "given twice", "missing.csv": "missing.csv: "} {
		_, _, err := tryFiles(t, Options{}, strings.Fields(files)...)
		wantParts(t, fmt.Sprint(err), want)
	}
}

func TestIDsAreStableAndNoCallSharesOne(t *testing.T) {
	ids := func(o Options, text string) (all []string) {
		o.NeedIDs = true
		calls, _ := readText(t, o, "request_id,timestamp,variant,latency_ms\n"+text)
		for i := range calls {
			all = append(all, calls[i].ID)
		}
		return all
	}
	const uuid = "0b6f7a1e-52a3-4f6c-9d0e-1c2b3a4d5e6f"
	const log = uuid + ",2027-01-02,a,5\n" + uuid + ",2027-01-02,a,5\n,2027-01-02,a,5\n1,2027-01-02,b,5\n"
	first, other := ids(Options{}, log), ids(Options{}, "1,2027-01-03,b,5\n")
	if all := slices.Concat(first, other); first[0] != uuid || len(slices.Compact(slices.Sorted(slices.Values(all)))) != 5 {
		t.Errorf("got %q", all)
	}
	if grown := ids(Options{}, log+"2,2027-01-03,b,6\n"); !slices.Equal(grown[:4], first) {
		t.Errorf("a log that grew has %q, and had %q", grown, first)
	}
	if part := ids(Options{Where: map[string]string{"variant": "b"}}, log); !slices.Equal(part, first[3:]) {
		t.Errorf("a part of the log has %q, and the whole %q", part, first)
	}
}

type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), len(p)/len(e)+1)[:len(p)]), nil
}

func TestLimitsAreRefusedByName(t *testing.T) {
	var manyArms, manyKeys strings.Builder
	for i := range table.MaxColumns + 1 {
		fmt.Fprintf(&manyArms, "v%d,1\n", i)
		fmt.Fprintf(&manyKeys, `{"total_ms":1,"k%d":1}`+"\n", i)
	}
	wantRefusal(t, Options{}, "arm,total_ms\n"+manyArms.String(), "line 22", "limit of 20", "--column arm=NAME")
	wantRefusal(t, Options{}, manyKeys.String(), "limit of 4096")
	_, _, err := tryFiles(t, Options{Stdin: io.MultiReader(strings.NewReader("arm,total_ms\n\""), endless("x"))}, "-")
	wantParts(t, fmt.Sprint(err), "line 2", "limit of 64 MiB")
}

func TestReadingStopsWhenAskedTo(t *testing.T) {
	full := errors.New("full")
	rows := &Options{Stdin: io.MultiReader(strings.NewReader("total_ms\n\n"), endless("5\n"))}
	if _, err := Read(t.Context(), []string{"-"}, rows, func(*arms.Call) error { return full }); !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
	silent, pipe := io.Pipe()
	defer pipe.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Read(ctx, []string{"-"}, &Options{Stdin: silent}, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
