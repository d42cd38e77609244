package logfile

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

const cleanLog = `timestamp,variant,status,ttft_ms,latency_ms,output_tokens,region
2027-01-02 09:00:00,control,ok,250.5,1234.5,1200,São Paulo
2027-01-02 09:30:00,short,ok,300,987,80,eu
2027-01-20 15:00:00,control,timeout,410.25,10000,,eu
2027-01-21 16:00:00,control,ok,199,2500,12,eu
`

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func utf16(text string, order unicode.Endianness) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func respell(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }

func withDates(spell func(time.Time) string) string {
	lines := strings.SplitAfter(cleanLog, "\n")
	for i, line := range lines {
		stamp, rest, _ := strings.Cut(line, ",")
		if t, err := time.Parse(time.DateTime, stamp); err == nil {
			lines[i] = `"` + spell(t) + `",` + rest
		}
	}
	return strings.Join(lines, "")
}

const cleanRecords = `{"timestamp":"2027-01-02T09:00:00Z","variant":"control","status":"ok","ttft_ms":250.5,"latency_ms":1234.5,"usage":{"completion_tokens":1200},"region":"S\u00e3o Paulo"}
{"timestamp":"2027-01-02T09:30:00Z","variant":"short","status":"ok","ttft_ms":"300","latency_ms":987,"usage":{"completion_tokens":80},"region":"eu"}
{"timestamp":"2027-01-20T15:00:00Z","variant":"control","status":"timeout","usage":{"completion_tokens":NaN},"ttft_ms":410.25,"latency_ms":1e4,"region":"eu"}
{"region":"eu","timestamp":"2027-01-21T16:00:00Z","variant":"control","status":"ok","ttft_ms":199,"latency_ms":2500,"usage":{"completion_tokens":12.0}}`

func respelledLogs() map[string]string {
	semicolons, array := respell(cleanLog, ",", ";"), "[\n"+respell(cleanRecords, "}\n", "},\n", `,"`, ",\n  \"")+"\n]"
	all := map[string]string{
		"semicolons":             semicolons,
		"tabs":                   respell(cleanLog, ",", "\t"),
		"bars":                   respell(cleanLog, ",", "|"),
		"decimal commas":         respell(semicolons, ".", ","),
		"quoted decimal commas":  respell(cleanLog, "250.5", `"250,5"`, "1234.5", `"1234,5"`, "410.25", `"410,25"`),
		"thousands commas":       respell(cleanLog, "1234.5", `"1,234.5"`, "1200", `"1,200"`, "10000", `"10,000"`),
		"thousands points":       respell(semicolons, "1234.5", "1.234,5", "1200", "1.200", "10000", "10.000", ".", ","),
		"thousands spaces":       respell(semicolons, "1234.5", "1\u00a0234,5", "10000", "10\u202f000", ".", ","),
		"units in cells":         respell(cleanLog, "latency_ms", "latency", "1234.5", "1.2345 s", "987", "987ms", "10000", "0m10s", "2500", "2.5s"),
		"seconds":                respell(cleanLog, "latency_ms", "Response time [s]", "1234.5", "1.2345", "987", "0.987", "10000", "10", "2500", "2.5"),
		"stopwatch times":        respell(cleanLog, "latency_ms", "latency", "1234.5", "0 days 00:00:01.234500", "987", "0:00:00.987", "10000", "0:00:10", "2500", "00:00:02.5"),
		"psql":                   respell(cleanLog, ",", " | ", "region\n", "region\n---+---+---\n") + "(4 rows)\n",
		"rule of dashes":         respell(cleanLog, ",", " | ", "region\n", "region\n---|---|---\n"),
		"row of units":           respell(cleanLog, "_ms", "", "region\n", "region\n,,,(ms),ms,tokens,\n"),
		"byte order mark":        "\ufeff" + cleanLog,
		"UTF-16 little-endian":   utf16(respell(cleanLog, ",", "\t", "\n", "\r\n"), unicode.LittleEndian),
		"UTF-16 big-endian":      utf16(cleanRecords, unicode.BigEndian),
		"CRLF":                   respell(cleanLog, "\n", "\r\n"),
		"CR":                     respell(cleanLog, "\n", "\r"),
		"gzip":                   gzipped(cleanLog),
		"letter case":            respell(cleanLog, "variant", "VARIANT", "ttft_ms", "TTFT (ms)", "latency_ms", "latencyMs", "control,timeout", "Control,Timed Out", "ok", "OK", "80,eu", "80,EU"),
		"decomposed accent":      respell(cleanLog, "ã", "a\u0303"),
		"spaces":                 respell(cleanLog, ",", " , "),
		"a space before a quote": respell(cleanLog, ",eu", `, "eu"`),
		"empty rows":             "\n" + respell(cleanLog, "eu\n", "eu\n\n,,,,,,\n  \n"),
		"trailing separator":     respell(cleanLog, "\n", ",\n"),
		"title":                  "Latency, January; all models\nModel,gpt\nTotal,4\n\n" + cleanLog,
		"Excel's separator":      "sep=;\n" + semicolons,
		"code fence":             "```csv\n" + cleanLog + "```\n",
		"header again":           respell(cleanLog, "Paulo\n", "Paulo\n"+cleanLog[:strings.Index(cleanLog, "\n")+1]),
		"JSON Lines":             cleanRecords,
		"JSON array":             array,
		"JSON from an API":       `{"page": 1, "data": ` + array + "}",
		"Unix seconds":           withDates(func(t time.Time) string { return fmt.Sprint(t.Unix()) }),
		"grouped Unix seconds":   withDates(func(t time.Time) string { return phrase.Count(t.Unix()) }),
		"Unix nanoseconds":       withDates(func(t time.Time) string { return fmt.Sprint(t.UnixNano()) }),
		"another zone":           withDates(func(t time.Time) string { return t.In(time.FixedZone("", -5*3600)).Format("2006-01-02 15:04:05-07") }),
	}
	for _, layout := range []string{"02/01/2006 15:04", "1/2/2006 3:04:05 PM", "02.01.2006 15:04:05", "2006/01/02 15:04", "2 Jan 2006 15:04", "Jan 2, 2006, 3:04 PM", time.RFC1123,
		time.ANSIC, "20060102T150405Z", "20060102150405", "Jan 2, 2006 @ 15:04:05.000", "02.01.06 15:04", "2006年01月02日 15:04"} {
		all[layout] = withDates(func(t time.Time) string { return t.Format(layout) })
	}
	return all
}

func TestAFileAsPeopleSaveItGivesTheCleanFilesCalls(t *testing.T) {
	want, _ := readText(t, Options{}, cleanLog)
	wantCalls(t, want, "control ok 250.5 1234.5; short ok 300 987; control timeout 410.25 10000; control ok 199 2500")
	if first := want[0]; first.Tags["region"] != "São Paulo" || first.OutputTokens != arms.Some[int64](1200) || first.StartedAt.Format(time.DateTime) != "2027-01-02 09:00:00" {
		t.Errorf("the first call is %+v", first)
	}
	for name, text := range respelledLogs() {
		t.Run(name, func(t *testing.T) {
			got, _ := readText(t, Options{}, text)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAnAmbiguityNamesTheFlagThatSettlesIt(t *testing.T) {
	for _, c := range []struct {
		text    string
		message []string
		flags   Options
		want    string
	}{
		{"arm,latency\na,1.5\n", []string{"latency", "--time-unit s", "--column 'total=latency:UNIT'"}, Options{TimeUnit: "s"}, "a ok null 1500"},
		{"arm,latency\na,1.5s\na,2\n", []string{"line 3", "--time-unit"}, Options{TimeUnit: "ms"}, "a ok null 1500; a ok null 2"},
		{"arm;total_ms\na;900\na;1.234\n", []string{"line 3", `"1.234"`, "--decimal"}, Options{Decimal: "comma"}, "a ok null 900; a ok null 1234"},
		{"arm,total_ms\na,\"1,234\"\n", []string{"line 2", "--decimal"}, Options{Decimal: "comma"}, "a ok null 1.234"},
		{"date,arm,total_ms\n03/03/2027,a,1\n03/04/2027,a,2\n", []string{"line 3", "--dates"}, Options{Dates: "mdy"}, "a ok null 1; a ok null 2"},
		{"arm,total_ms,status\na,1,ok\na,2,QUEUED\n", []string{"line 3", "--ending 'ok:status=QUEUED'"}, Options{Endings: []string{"lost:status=queued"}}, "a ok null 1; a lost null 2"},
		{"arm,total_ms,status\na,1,\n", []string{"line 2", "--ending 'ok:status='"}, Options{Endings: []string{"ok:status="}}, "a ok null 1"},
		{"arm,total_ms\na,1\na,NaN\n", []string{"line 3", "--ending 'timeout:total_ms='"}, Options{Endings: []string{"timeout:total_ms="}}, "a ok null 1; a timeout null null"},
		{"arm,ttft_ms,total_ms\na,1,2\na,1,\n", []string{"line 3", "--ending 'timeout:total_ms='"}, Options{Endings: []string{"timeout:total_ms="}}, "a ok 1 2; a timeout 1 null"},
		{"arm,ttft_ms,total_ms\na,1,\na,1,2\n", []string{"line 2", "the same with ok"}, Options{Endings: []string{"ok:total_ms="}}, "a ok 1 null; a ok 1 2"},
		{"arm,total_ms,timed_out\na,1,EI\n", []string{"line 2", "--ending 'ok:timed_out=EI'"}, Options{Endings: []string{"ok:timed_out=EI"}}, "a ok null 1"},
		{`{"msg":"up"}` + "\n" + `{"variant":"a","total_ms":1,"status":200}`, []string{"line 1", "--where 'variant!='"}, Options{Where: map[string]string{"variant!": ""}}, "a ok null 1"},
		{"arm,dauer\na,3\n", []string{"--column total=NAME:ms", "arm, dauer"}, Options{Columns: []string{"total=Dauer:ms"}}, "a ok null 3"},
	} {
		t.Run(c.text, func(t *testing.T) {
			wantRefusal(t, Options{}, c.text, append(c.message, "standard input: ")...)
			calls, _ := readText(t, c.flags, c.text)
			wantCalls(t, calls, c.want)
		})
	}
}

func TestSpreadsheetDaysAreReadOnlyOnRequest(t *testing.T) {
	const text = "timestamp,arm,total_ms\n46389.5,a,1\n"
	calls, contents := readText(t, Options{}, text)
	if wantParts(t, contents.Account, "started_at=timestamp:days"); !calls[0].StartedAt.IsZero() {
		t.Errorf("the time was guessed: %v", calls[0].StartedAt)
	}
	calls, _ = readText(t, Options{Columns: []string{"started_at=timestamp:days"}}, text)
	wantParts(t, calls[0].StartedAt.String(), "2027-01-02 12:00:00")
}

func TestBadInputNamesItsLineAndCause(t *testing.T) {
	for text, message := range map[string]string{
		"Title\n\nprompt,total_ms\n\"a\nb\",1\na,about 3\n":           `line 6: total_ms: "about 3" is not a number`,
		"arm,total_ms\na,12,5\n":                                      "line 2: the row has 3 cells and the header 2",
		"arm,ttft_ms,total_ms\na,1,2\na,1":                            "line 3: the row has only 2",
		"arm;total_ms\na;12,5\na;12.5\n":                              `line 3: total_ms: "12.5" is not written with a decimal comma`,
		"arm,total_ms\na,\"1\nb,2\n":                                  "line 2: a quoted cell does not end",
		"arm,total_ms\n\"a,1\n\"b\",2\n":                              "line 2: a quoted cell does not end where",
		"arm,total_ms\na,-5\n":                                        "line 2: total_ms is -5",
		"arm,total_ms\na,5 kg\n":                                      `line 2: total_ms: "kg" is not a unit of time`,
		"arm,total_ms\n\"a\nb\",1\n":                                  "line 2: the arm",
		"arm,total_ms\na,1\n,2\n":                                     "line 3: arm is empty",
		"arm,total_ms\ncaf\xe9,1\n":                                   "line 2: arm is not valid UTF-8",
		"arm,total_ms,total_ms\na,1,2\n":                              `two columns are named "total_ms"`,
		"n,latency_ms\n1,10\n2,20\nTotal,30\n":                        `line 4: the row starts with "Total"`,
		"date,latency_ms\n2027-01-02,10\nTotal,10\n":                  `line 3: the row starts with "Total"`,
		"arm,latency_ms\na,10\nSumme,10\n":                            `line 3: the row starts with "Summe"`,
		"arm\ttotal_ms\n1\ta\t5\n":                                    "row.names = FALSE",
		`{"arm":{"0":"a"},"latency_ms":{"0":5}}`:                      "orient='records'",
		`{"arm":["a"],"latency_ms":[5]}`:                              "orient='records'",
		`{"columns":["latency_ms"],"data":[[5]]}`:                     "orient='records'",
		"timestamp,total_ms\n2027-01-02 09:00:00 CST,1\n":             "line 2: timestamp:",
		"\x1b[2Jarm,x\na,1\n":                                         "\ufffd[2Jarm",
		"a\x00r\x00m\x00\n\x00":                                       "UTF-16 without a byte order mark",
		"PK\x03\x04":                                                  "save it as CSV",
		gzipped(cleanLog)[:60]:                                        "cut short",
		`{"total_ms":1}` + "\n" + `{"total_ms":`:                      "line 2: the record is not valid JSON",
		`{"ttft_ms":Infinity,"total_ms":1}`:                           `line 1: ttft_ms: "Infinity" is not a number`,
		"[\n" + `{"total_ms":1},` + "\n" + `{"total_ms":"x"}]`:        `line 3 (record 2): total_ms: "x"`,
		"{\"data\":[\n" + `{"total_ms":1},` + "\n{\"total_ms\":-1}]}": "line 3 (record 2): total_ms is -1",
		"[\n" + `{"total_ms":1},`:                                     "cut short",
		"[\n" + `{"total_ms":1`:                                       "line 2: the JSON object that starts here never ends",
		`[{"a":` + strings.Repeat("[", 1000):                          "nested deeper than the limit of 128",
	} {
		t.Run(message, func(t *testing.T) { wantRefusal(t, Options{}, text, message) })
	}
}

func TestTheQuickWayWithNumbersAgreesWithTheStandardLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[0-9]{1,12}(\.[0-9]{1,12})?`).Draw(t, "text")
		want, _ := strconv.ParseFloat(text, 64)
		if got, ok := (&numbers{mark: '.'}).parsePlain(text); !ok || got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func FuzzRead(f *testing.F) {
	for _, text := range respelledLogs() {
		f.Add(text)
	}
	for _, text := range []string{vllmRun, guidellmRun, promptfooRun, aiperfRun} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		calls, _, _ := tryFiles(t, Options{Stdin: strings.NewReader(text), SkipBad: len(text)%2 == 0, NeedIDs: true}, "-")
		for i := range calls {
			if err := calls[i].Check(); err != nil || calls[i].ID == "" {
				t.Errorf("%+v: %v", calls[i], err)
			}
		}
	})
}
