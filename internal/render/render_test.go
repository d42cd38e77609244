package render_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"github.com/rivo/uniseg"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/render"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

var update = flag.Bool("update", false, "rewrite the files in testdata")

// answer is what a scenario may change of a call before it is timed.
type answer struct {
	*arms.Call
	hardness, wait, perToken, input, output float64
}

type scenario struct {
	arms   []string
	calls  int // in each arm
	change func(*answer)
	edit   func(*report.Input)
}

func (s scenario) report() *report.Report {
	experiment := &arms.Experiment{Name: "support-bot", Interface: arms.Blocking, Timeout: arms.Duration(10 * time.Second)}
	random, folder := rand.New(rand.NewPCG(1, 2)), tally.NewFolder()
	regions := map[string]*tally.Folder{"eu": tally.NewFolder(), "us": tally.NewFolder()}
	for _, arm := range s.arms {
		experiment.Arms = append(experiment.Arms, arms.Arm{Name: arm, Price: &arms.Price{Input: 1.25, Output: 10}})
		for i := range s.calls {
			region := []string{"eu", "us", "us"}[i/2%3]
			c := &arms.Call{
				Arm: arm, Unit: fmt.Sprint(arm, i/2), StartedAt: time.Date(2027, 1, 4, 9, 5*i, 0, 0, time.UTC), Source: arms.FromProxy,
				Ending: arms.OK, Streamed: true, Noted: true, FinishReason: "stop", Tags: map[string]string{"region": region},
			}
			if s.time(c, random); c.Arm != "" {
				folder.Add(c)
				regions[region].Add(c)
			}
		}
	}
	experiment.SetDefaults()
	in := report.Input{Experiment: experiment, Tally: folder.Tally(), Segments: map[string]*tally.Tally{"eu": regions["eu"].Tally(), "us": regions["us"].Tally()}}
	if s.edit != nil {
		s.edit(&in)
	}
	return report.Build(in)
}

func (s scenario) time(c *arms.Call, random *rand.Rand) {
	a := answer{Call: c, hardness: random.NormFloat64(), wait: 300 * math.Exp(0.2*random.NormFloat64()), perToken: 15, input: 800 + 1200*random.Float64()}
	a.output = 150 * math.Exp(0.4*a.hardness)
	if s.change != nil {
		s.change(&a)
	}
	ttft := a.wait + 0.06*a.input
	c.TTFT, c.Total = arms.Some(ttft), arms.Some(ttft+a.perToken*math.Floor(a.output-1))
	c.FirstAnswer = c.FirstAnswer.Or(c.TTFT)
	c.InputTokens, c.OutputTokens, c.ITL = arms.Some(int64(a.input)), arms.Some(int64(a.output)), arms.Some(a.perToken)
	if c.Total.Value > 10e3 {
		c.Ending, c.Deadline, c.Total = arms.Timeout, arms.TotalDeadline, arms.Some(10e3)
	}
}

func trap(a *answer) {
	if a.Score = arms.Some(0.8 - 0.05*a.hardness); a.Arm == "concise" {
		if a.perToken *= 0.9; a.hardness > 1.28 {
			a.perToken *= 4
		}
	}
}

var two = []string{"control", "concise"}

var scenarios = map[string]scenario{
	"trap": {arms: two, calls: 3000, change: trap},
	"faster": {arms: two, calls: 3000, change: func(a *answer) {
		if a.Stages = map[string]float64{"retrieval": a.wait / 2, "rerank": 80}; a.Arm == "concise" {
			a.input, a.output = a.input-500, a.output*0.6
			delete(a.Stages, "rerank")
		}
	}},
	"undecided": {arms: two, calls: 300, edit: func(in *report.Input) { in.Experiment.Interface = arms.Streaming }},
	"unlogged": {arms: two, calls: 10000, change: func(a *answer) {
		if a.Noted = false; a.Arm == "concise" && a.hardness > 1.28 {
			a.Arm = ""
		}
	}},
	"by_region": {arms: []string{"control", "small-model", "reasoning"}, calls: 3000, change: func(a *answer) {
		switch {
		case a.Arm == "reasoning":
			a.FirstAnswer, a.ReasoningTokens, a.output = arms.Some(a.wait+1600), arms.Some[int64](100), a.output+100
		case a.Arm == "small-model" && a.Tags["region"] == "us":
			a.perToken = 9
		}
	}, edit: func(in *report.Input) {
		in.By, in.Experiment.Phase, in.Filter = "region", 2, arms.Filter{Phase: 2, Source: arms.FromProxy}
	}},
	"no_calls": {arms: two},
	"one_arm":  {arms: two[:1], calls: 500, edit: func(in *report.Input) { in.Look = report.Once }},
}

func written(t *testing.T, write func(io.Writer, *report.Report) error, r *report.Report) string {
	t.Helper()
	var out bytes.Buffer
	if err := write(&out, r); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func matchesFile(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s differs; if that is meant, run go test ./internal/render -update\n%s", path, diff)
	}
}

func TestReportsReadAsTheFilesInTestdata(t *testing.T) {
	for name, s := range scenarios {
		r := s.report()
		matchesFile(t, name+".txt", written(t, render.Text, r))
		if name == "trap" || name == "by_region" {
			matchesFile(t, name+".md", written(t, render.Markdown, r))
		}
	}
}

func TestJSONHoldsAllThatTheTextShows(t *testing.T) {
	for name, s := range scenarios {
		r, read := s.report(), new(report.Report)
		if err := json.Unmarshal([]byte(written(t, render.JSON, r)), read); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(written(t, render.Text, r), written(t, render.Text, read)); diff != "" {
			t.Errorf("%s reads otherwise after a trip through JSON:\n%s", name, diff)
		}
	}
}

// jsonFields lists the fields of a type and of each type below it, once.
func jsonFields(t reflect.Type, seen map[reflect.Type]bool) (lines []string) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || seen[t] {
		return nil
	}
	seen[t] = true
	var names []string
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names, lines = append(names, name), append(lines, jsonFields(field.Type, seen)...)
		}
	}
	if names == nil {
		return nil
	}
	return slices.Insert(lines, 0, t.Name()+": "+strings.Join(names, " "))
}

func TestJSONFieldsKeepTheirNamesWhichTheManualUses(t *testing.T) {
	lines := jsonFields(reflect.TypeFor[report.Report](), map[reflect.Type]bool{})
	matchesFile(t, "json_fields.txt", strings.Join(lines, "\n")+"\n")
	fields := strings.Fields(strings.Join(lines, " "))
	_, section, _ := strings.Cut(readManual(t), "| Field | Holds |")
	section, _, _ = strings.Cut(section, "\n\n")
	named := regexp.MustCompile("`(\\w+)`").FindAllStringSubmatch(section, -1)
	if len(named) == 0 {
		t.Error("docs/reports.md has no table of fields")
	}
	for _, name := range named {
		if !slices.Contains(fields, name[1]) {
			t.Errorf("docs/reports.md names the field %s, which a report does not have", name[1])
		}
	}
}

func readManual(t *testing.T) string {
	t.Helper()
	manual, err := os.ReadFile("../../docs/reports.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(manual)
}

func TestTheManualsExampleIsRealOutput(t *testing.T) {
	_, example, _ := strings.Cut(readManual(t), "```text\n")
	example, _, _ = strings.Cut(example, "```")
	if text := written(t, render.Text, scenarios["trap"].report()); example == "" || !strings.Contains(text, example) {
		t.Errorf("the example in docs/reports.md is no part of testdata/trap.txt:\n%s", example)
	}
}

func TestTwentyArmsWithAnyNamesFitTheTerminal(t *testing.T) {
	names := []string{strings.Repeat("long-", 20), strings.Repeat("日本語", 11), "\x1b[2Jred\r\nline\u202e", "a b c d e f g h i j k l m n o p q r s t u v w x y z"}
	for len(names) < arms.MaxArms {
		names = append(names, fmt.Sprint("variant-", len(names)))
	}
	r := scenario{arms: names, calls: 300, edit: func(in *report.Input) {
		in.By, in.Experiment.Name = "re\agion", "\x1b]0;title\a"
		in.Segments[strings.Repeat("\u009b값", 50)] = in.Segments["eu"]
	}}.report()
	text := written(t, render.Text, r)
	for line := range strings.SplitSeq(text, "\n") {
		if uniseg.StringWidth(line) > 100 || strings.ContainsFunc(line, unicode.IsControl) || strings.ContainsRune(line, '\u202e') {
			t.Errorf("too wide, or not plain: %q", line)
		}
	}
	_, averages, _ := strings.Cut(text, "Averages of finished calls")
	for _, name := range names[4:] {
		if !strings.Contains(averages, name) {
			t.Errorf("%s is missing from the averages", name)
		}
	}
}

func TestFirstAnswerIsShownOnceAndAsTTFTUnlessAModelReasons(t *testing.T) {
	decidedByAnswer := func(in *report.Input) {
		in.Experiment.Primary = arms.Measure{Metric: arms.FirstAnswer, Statistic: arms.P99}
	}
	reasons := func(a *answer) { a.FirstAnswer = arms.Some(2000.0) }
	for want, change := range map[string]func(*answer){
		"TTFT p50, TTFT p95, TTFT p99, total":                                             nil,
		"TTFT p50, TTFT p95, first answer p50, first answer p95, first answer p99, total": reasons,
	} {
		r := scenario{arms: two, calls: 50, change: change, edit: decidedByAnswer}.report()
		var labels []string
		for _, head := range render.Of(r).SideBySide().Header[1:] {
			labels = append(labels, head.Text)
		}
		if got := strings.Join(labels, ", "); !strings.HasPrefix(got, want) {
			t.Errorf("headlines are %s, want them to start with %s", got, want)
		}
	}
}

func TestALongBreakdownSaysWhatItLeavesOut(t *testing.T) {
	r := scenario{arms: two, calls: 30, edit: func(in *report.Input) {
		for in.By = "region"; len(in.Segments) < 80; {
			in.Segments[fmt.Sprint("r", len(in.Segments))] = in.Segments["eu"]
		}
	}}.report()
	if text := written(t, render.Text, r); !strings.Contains(text, "has 30 more values") {
		t.Error(text)
	}
}

func TestAWriteErrorIsReturned(t *testing.T) {
	reader, closed := io.Pipe()
	reader.Close()
	for _, write := range []func(io.Writer, *report.Report) error{render.Text, render.Markdown, render.JSON} {
		if err := write(closed, scenarios["no_calls"].report()); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("error = %v", err)
		}
	}
}

func TestAShadowHasNoEmptyRowsAndAPooledReportNamesItsPhases(t *testing.T) {
	r := scenario{arms: two, calls: 50, edit: func(in *report.Input) { in.Experiment.Shadow = true }}.report()
	r.Phase, r.Phases = 3, []int{2, 3}
	if text := written(t, render.Text, r); strings.Contains(text, "typical") || !strings.Contains(text, "(phases 2 and 3)") {
		t.Error(text)
	}
}
