package callfile_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/callfile"
	"github.com/tailgate-ab/tailgate/internal/logfile"
)

var awkwardTexts = []string{
	"=1+1", "+cmd", "-2", "@SUM(A1)", "＝1", "\t=1", "\r=1", " =1", "'", "''", "'=1", "'tis", `'"a"`, `"`, "a,b", "a;b", "a\r\nb", "a\nb", "a ",
	"null", "NaN", "-", "#", "e\u0301", "\ufeffa", "Control", "control", "{}", "<b>", "a.b", "*",
}

func anyCall(t *rapid.T) arms.Call {
	text := rapid.OneOf(rapid.SampledFrom(awkwardTexts), rapid.StringN(1, 8, 40).Filter(func(s string) bool { return !strings.Contains(s, "\x00") }))
	optional := rapid.OneOf(rapid.Just(""), text)
	span := rapid.Float64Range(0, 1e9)
	ms := rapid.OneOf(rapid.Just(arms.Maybe[float64]{}), rapid.Map(span, arms.Some))
	tokens := rapid.OneOf(rapid.Just(arms.Maybe[int64]{}), rapid.Map(rapid.Int64Range(0, arms.MaxTokens), arms.Some))
	moment := rapid.OneOf(rapid.Just(time.Time{}), rapid.Map(rapid.Int64Range(1, 1.7e18), func(ns int64) time.Time { return time.Unix(0, ns).UTC() }))
	return arms.Call{
		ID: text.Draw(t, "id"), StartedAt: moment.Draw(t, "start"), Phase: rapid.IntRange(0, arms.MaxPhases).Draw(t, "phase"),
		Arm: text.Draw(t, "arm"), Unit: arms.StoredUnit(optional.Draw(t, "unit")), Ending: rapid.SampledFrom(arms.Endings).Draw(t, "ending"),
		Deadline: rapid.SampledFrom(append([]arms.Deadline{""}, arms.Deadlines...)).Draw(t, "deadline"), Streamed: rapid.Bool().Draw(t, "streamed"),
		TTFT: ms.Draw(t, "ttft"), FirstAnswer: ms.Draw(t, "answer"), ITL: ms.Draw(t, "itl"), Stall: ms.Draw(t, "stall"),
		Total: arms.Some(span.Draw(t, "total")), E2E: ms.Draw(t, "e2e"), Timeout: ms.Draw(t, "timeout"),
		InputTokens: tokens.Draw(t, "in"), OutputTokens: tokens.Draw(t, "out"), CachedTokens: tokens.Draw(t, "cached"),
		CacheWriteTokens: tokens.Draw(t, "written"), ReasoningTokens: tokens.Draw(t, "reasoning"),
		FinishReason: optional.Draw(t, "finish"), Attempt: rapid.IntRange(0, 3).Draw(t, "attempt"), Source: arms.Source(optional.Draw(t, "source")),
		Preview: rapid.Bool().Draw(t, "preview"), Tags: rapid.MapOfN(text, optional, 0, 3).Draw(t, "tags"), Stages: rapid.MapOfN(text, span, 0, 3).Draw(t, "stages"),
		Score: arms.Some(rapid.Float64Range(-1e12, 1e12).Draw(t, "score")), Model: optional.Draw(t, "model"), Status: tokens.Draw(t, "status"),
		InFlight: tokens.Draw(t, "in flight"), Noted: rapid.Bool().Draw(t, "noted"), Flags: arms.Flags(rapid.Uint16().Draw(t, "flags")),
	}
}

func write(t rapid.TB, format string, sparse bool, calls ...arms.Call) string {
	var file bytes.Buffer
	writer, err := callfile.NewWriter(&file, format)
	if err != nil {
		t.Fatal(err)
	}
	writer.Sparse = sparse
	for i := range calls {
		if err := writer.Write(&calls[i]); err != nil {
			t.Fatal(err)
		}
	}
	if err := writer.Flush(); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestEveryFieldSurvivesAnExport(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		calls := rapid.SliceOfN(rapid.Custom(anyCall), 1, 4).Draw(t, "calls")
		same := func(how string, got []arms.Call) {
			if diff := cmp.Diff(calls, got, cmpopts.EquateEmpty()); diff != "" {
				t.Fatalf("%s (-written +read):\n%s", how, diff)
			}
		}
		for _, format := range []string{"jsonl", "csv"} {
			for _, sparse := range []bool{false, true} {
				var got []arms.Call
				for record, err := range callfile.Records(strings.NewReader(write(t, format, sparse, calls...)), format) {
					if err != nil || record.Err != nil {
						t.Fatal(record, err)
					}
					got = append(got, record.Call)
				}
				same("Records of "+format, got)
			}
			same("Read of "+format, readAsLog(outer, write(t, format, false, calls...)))
		}
		var standard arms.Call
		if err := json.Unmarshal([]byte(write(t, "jsonl", false, calls[0])), &standard); err != nil {
			t.Fatal(err)
		}
		same("encoding/json", append([]arms.Call{standard}, calls[1:]...))
	})
}

func readAsLog(t *testing.T, text string) (calls []arms.Call) {
	t.Helper()
	_, err := logfile.Read(t.Context(), []string{"-"}, &logfile.Options{Stdin: strings.NewReader(text), NeedIDs: true}, func(c *arms.Call) error {
		calls = append(calls, *c)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return calls
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func TestAnExportWithoutTheNewerFieldsIsStillTakenAsItIs(t *testing.T) {
	const released = "id,started_at,phase,arm,unit,ending,deadline,streamed,ttft_ms,first_answer_ms,itl_ms,stall_ms,total_ms,e2e_ms,input_tokens,output_tokens," +
		"cached_tokens,reasoning_tokens,finish_reason,attempt,source,preview,tags,stages,score,model,status,timeout_ms,in_flight,noted,flags\n" +
		"1,,2,a,none,ok,,false,0,,,,5,,,,,,abort,0,proxy,false,,,,,,,,true,1\n"
	want := arms.Call{
		ID: "1", Phase: 2, Arm: "a", Unit: "none", Ending: arms.OK, TTFT: arms.Some(0.0), Total: arms.Some(5.0),
		FinishReason: "abort", Source: arms.FromProxy, Noted: true, Flags: arms.PassageMissing,
	}
	if diff := cmp.Diff([]arms.Call{want}, readAsLog(t, released)); diff != "" {
		t.Error(diff)
	}
}

func TestNoExportedCellRunsAsAFormula(t *testing.T) {
	for _, text := range awkwardTexts {
		call := arms.Call{ID: text, Arm: text, Unit: text, Model: text, FinishReason: text, Source: arms.Source(text), Tags: map[string]string{text: text}}
		rows, err := csv.NewReader(strings.NewReader(write(t, "csv", false, call))).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		for _, cell := range rows[1] {
			if strings.IndexAny(cell, "=+-@＝\t\r ") == 0 {
				t.Errorf("%q is written as %q", text, cell)
			}
		}
	}
}

// outcomes gives each record as its line and its fault or arm.
func outcomes(text, format string) string {
	var all []string
	for record, err := range callfile.Records(strings.NewReader(text), format) {
		switch {
		case err != nil:
			all = append(all, "fatal "+err.Error())
		case record.Err != nil:
			all = append(all, fmt.Sprint(record.Line, " ", record.Err))
		default:
			all = append(all, fmt.Sprint(record.Line, " arm ", record.Call.Arm))
		}
	}
	return strings.Join(all, "\n")
}

func TestABadRecordIsNamedAndTheRestGoOn(t *testing.T) {
	wantParts(t, outcomes("\ufeff"+`{"arm":"a","unit":7,"output_tokens":76.0}

{"arm":"a","latency":1}
{"arm":"a","total_ms":"12"}
{"arm":5}
{"arm":"a","input_tokens":1.5}
{"arm":"a","flags":70000}
{"arm":"a","started_at":"yesterday"}
{"arm":"a","tags":{"x":[1]}}
{"arm":"a"
[1]
{"tags":`+strings.Repeat("[", 200)+strings.Repeat("]", 200)+`}
{"total_ms":1e999}
{"total_ms":1,"arm":"b"}`, "jsonl"),
		"1 arm a", `3 "latency" is not a field`, "4 total_ms must be a number", "5 arm must be a string", `6 input_tokens: "1.5" is not a whole number`,
		"7 flags: 70000 is out of range", "8 started_at:", `9 tags: "x"`, "10 the record is not valid JSON", `11 "[1]" is not a JSON object`,
		"12 the JSON is nested deeper", "13 total_ms:", "14 arm b")
	wantParts(t, outcomes("Arm,total_ms,tags\r\na,1,\"region=eu,plan=pro\"\r\na,slow,\r\na\r\n\r\na\"b,1,\r\nb,2,\r\n", "csv"),
		"2 arm a", `3 total_ms: "slow" is not a number`, "4 the row has 1 cells", `6 arm a"b`, "7 arm b")
}

func TestAFaultOfTheWholeBodyEndsTheRecords(t *testing.T) {
	long := strings.Repeat("x", 2<<20)
	for _, c := range [][3]string{
		{"csv", "arm,latency\na,1\n", `fatal line 1: "latency" is not a field`},
		{"csv", "arm,arm\na,b\n", "fatal line 1: the header has arm twice"},
		{"csv", "arm\n\"a\nb\n", "fatal line 2: a quoted cell does not end"},
		{"csv", "arm\n" + long, "fatal line 2: the row is longer than the limit of 1 MiB"},
		{"jsonl", long, "fatal line 1: the row is longer than the limit of 1 MiB"},
		{"xml", "", `fatal the format "xml"`},
	} {
		if got := outcomes(c[1], c[0]); !strings.HasPrefix(got, c[2]) {
			t.Errorf("got %.200q, want %q", got, c[2])
		}
	}
}

func TestNewColumnsFollowThoseOfTheFirstRelease(t *testing.T) {
	const released = "id,started_at,phase,arm,unit,ending,deadline,streamed,ttft_ms,first_answer_ms,itl_ms,stall_ms,total_ms,e2e_ms," +
		"input_tokens,output_tokens,cached_tokens,reasoning_tokens,finish_reason,attempt,source,preview,tags,stages,score," +
		"model,status,timeout_ms,in_flight,noted,flags,"
	var header string
	for _, f := range callfile.Fields(new(arms.Call)) {
		header += f.Name + ","
	}
	if !strings.HasPrefix(header, released) {
		t.Errorf("a program that reads columns by position would misread %s", header)
	}
}
