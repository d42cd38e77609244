package api_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/ingest"
	"github.com/tailgate-ab/tailgate/internal/servertest"
)

func gzipped(text string) string {
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return packed.String()
}

func TestAnAssignmentIsStickyAndRecordsNothing(t *testing.T) {
	s := start(t, twoArms)
	for i := range 20 {
		unit, want := fmt.Sprint("u", i), `"arm":"control","vars":{}`
		if arms.Hash("bot", unit) >= 0.5 {
			want = `"arm":"short","vars":{"style":"brief"}`
		}
		contains(t, s.send(http.StatusOK, "GET", "/bot/assignment?unit="+unit, ""), want)
	}
	s.send(http.StatusUnprocessableEntity, "GET", "/bot/assignment", "")
	if r := s.report(""); r.Arms[0].Units+r.Arms[1].Units != 0 {
		t.Errorf("units were recorded: %+v", r.Arms)
	}
}

func TestARecordNeedsOnlyItsStartsIDAndMayBeSentTwice(t *testing.T) {
	s := start(t, twoArms)
	started := s.send(http.StatusOK, "POST", "/bot/starts", `{"unit":"u1","tags":{"region":"eu"}}`)
	for range 2 {
		s.send(http.StatusOK, "POST", "/bot/calls", fmt.Sprintf(`{"id":%q,"ttft_ms":80,"total_ms":500}`, started.Get("id")))
	}
	calls := s.exported()
	if len(calls) != 1 {
		t.Fatalf("calls: %v", calls)
	}
	contains(t, calls[0], `"arm":`+started.Get("arm").Raw, `"unit":"u1"`, `"region":"eu"`, `"ending":"ok"`, `"noted":true`, `"source":"app"`)
}

func TestAStartWithNoRecordIsLostUntilTheRecordComes(t *testing.T) {
	s := start(t, "experiments: [{name: bot, timeout: 50ms, arms: [{name: only}]}]")
	id := s.send(http.StatusOK, "POST", "/bot/starts", "").Get("id")
	servertest.Eventually(t, "the call is lost", func() bool { return s.report("").Arms[0].Endings.Lost == 1 })
	s.send(http.StatusOK, "POST", "/bot/calls", fmt.Sprintf(`{"id":%q,"arm":"only","total_ms":40}`, id))
	if arm := s.report("").Arms[0]; arm.Calls != 1 || arm.Endings.OK != 1 || arm.Endings.Lost != 0 {
		t.Errorf("after the late record: %+v", arm.Endings)
	}
}

func TestABatchNamesItsBadRowsAndKeepsTheRest(t *testing.T) {
	s := start(t, twoArms)
	problem := s.send(http.StatusUnprocessableEntity, "POST", "/bot/calls", `{"arm":"control","total_ms":5}
{"arm":"shrot","total_ms":5}
{"arm":"short","total_ms":-5}

{"arm":"short","totl_ms":5}
{"arm":"short","total_ms":
{"arm":"short","ending":"timeout","total_ms":9}`)
	contains(t, problem.Get("detail"), "rejected 4 rows; stored the other 2")
	contains(t, problem.Get("errors.#.location"), `["line 2","line 3","line 5","line 6"]`)
	contains(t, problem.Get("errors.#.message"), "shrot", "total_ms is -5", "totl_ms")
	if calls := s.exported(); len(calls) != 2 {
		t.Errorf("calls: %v", calls)
	}
}

func TestCallsComeInEveryUsualWrapping(t *testing.T) {
	s := start(t, twoArms)
	const row = `{"arm":"short","total_ms":5}`
	s.send(http.StatusOK, "POST", "/bot/calls", "{\n  \"arm\": \"short\",\n  \"total_ms\": 5\n}")
	s.send(http.StatusOK, "POST", "/bot/calls", "[\n"+row+",\n"+row+"]")
	s.send(http.StatusOK, "POST", "/bot/calls", row+"\r\n"+row, "Content-Type", "application/x-www-form-urlencoded")
	s.send(http.StatusOK, "POST", "/bot/calls", gzipped(row), "Content-Encoding", "gzip")
	s.send(http.StatusOK, "POST", "/bot/calls", "arm,total_ms\nshort,5\n", "Content-Type", "text/csv; charset=utf-8")
	if got := s.report("").Arms[1].Calls; got != 7 {
		t.Errorf("%d calls, want 7", got)
	}
}

func TestOnlyCallsBegunWhileRunningCount(t *testing.T) {
	s := start(t, twoArms)
	before, earlier := s.send(http.StatusOK, "POST", "/bot/starts", "{}").Get("id"), time.Now().Format(time.RFC3339Nano)
	preview := s.send(http.StatusOK, "POST", "/bot/starts", `{"preview":"short"}`).Get("id")
	s.send(http.StatusOK, "PUT", "/bot/state", `{"state":"paused"}`)
	during := s.send(http.StatusOK, "POST", "/bot/starts", "{}").Get("id")
	contains(t, s.send(http.StatusOK, "POST", "/bot/calls", fmt.Sprintf(`{"id":%q,"total_ms":0}
{"arm":"short","started_at":%q,"total_ms":0}
{"arm":"control","total_ms":0}`, before, earlier)), `"accepted":3`, `"uncounted":1`)
	s.send(http.StatusOK, "PUT", "/bot/state", `{"state":"running"}`)
	s.send(http.StatusOK, "POST", "/bot/calls", fmt.Sprintf(`[{"id":%q,"arm":"control","total_ms":0},{"id":%q,"arm":"short","total_ms":0}]`, during, preview))
	if r := s.report(""); r.Arms[0].Calls+r.Arms[1].Calls != 2 || len(s.exported()) != 5 {
		t.Errorf("%d and %d calls count, of %d", r.Arms[0].Calls, r.Arms[1].Calls, len(s.exported()))
	}
}

func TestAnOutcomeMayComeBeforeItsCallAndItsFirstValueStands(t *testing.T) {
	s := start(t, twoArms)
	s.send(http.StatusOK, "POST", "/bot/outcomes", `{"id":"c1","e2e_ms":900,"stages":{"retrieval":300}}`)
	s.send(http.StatusOK, "POST", "/bot/calls", `{"id":"c1","arm":"control","total_ms":500}`)
	problem := s.send(http.StatusUnprocessableEntity, "POST", "/bot/outcomes", `{"id":"c1","e2e_ms":1,"score":0.75}
{"id":"c1","score":"good"}
{"id":"c1"}`)
	contains(t, problem, "rejected 2 rows; stored the other 1", "line 2", "line 3")
	contains(t, s.exported()[0], `"e2e_ms":900`, `"retrieval":300`, `"score":0.75`)
	if arm := s.report("").Arms[0]; *arm.Metrics[arms.E2E][arms.P50].Value != 900 || arm.Profile.Score.Mean != 0.75 {
		t.Errorf("report: %+v", arm)
	}
}

func TestAnImportStoresAllOrNothing(t *testing.T) {
	s := start(t, twoArms)
	const good = `{"id":"1","arm":"short","total_ms":5}` + "\n"
	contains(t, s.send(http.StatusUnprocessableEntity, "POST", "/bot/import", good+`{"id":"2","arm":"x","total_ms":5}`), "line 2", "nothing was stored")
	contains(t, s.send(http.StatusOK, "POST", "/bot/import", good), `"added":1`)
	contains(t, s.send(http.StatusOK, "POST", "/bot/import", good), `"added":0`)
}

func TestInputPastALimitIsRefusedWhole(t *testing.T) {
	s := start(t, twoArms)
	bomb := gzipped(strings.Repeat(" ", arms.MaxBodyBytes+1))
	for _, path := range []string{"/bot/calls", "/bot/outcomes", "/v1/traces"} {
		contains(t, s.send(http.StatusRequestEntityTooLarge, "POST", path, bomb, "Content-Encoding", "gzip"), "64 MiB")
	}
	rows := strings.Repeat(`{"arm":"short","total_ms":5}`+"\n", ingest.MaxBatchRows+1)
	contains(t, s.send(http.StatusRequestEntityTooLarge, "POST", "/bot/calls", rows), "nothing was stored")
	deep := strings.Repeat(`{"a":[`, 100_000)
	s.send(http.StatusBadRequest, "POST", "/v1/traces", deep)
	s.send(http.StatusBadRequest, "PUT", "/bot", deep)
	s.send(http.StatusUnprocessableEntity, "POST", "/bot/calls", deep)
	contains(t, s.send(http.StatusUnprocessableEntity, "POST", "/bot/starts", fmt.Sprintf(`{"unit":"%0300d"}`, 1)), "the limit is 256")
	if calls := s.exported(); len(calls) != 0 {
		t.Errorf("%d calls were stored", len(calls))
	}
}

func TestCurlNeedsNoContentType(t *testing.T) {
	s := start(t, twoArms)
	for _, kind := range []string{"application/x-www-form-urlencoded", "text/plain;charset=UTF-8", ""} {
		contains(t, s.send(http.StatusOK, "POST", "/bot/starts", `{"id":"mine"}`, "Content-Type", kind), "mine")
		s.send(http.StatusOK, "PUT", "/bot/state", `{"state":"running"}`, "Content-Type", kind)
	}
}

func TestABodyThatIsSmallOnlyUntilDecodedIsRefused(t *testing.T) {
	s := start(t, twoArms)
	zeros := "[" + strings.Repeat("0,", 1_000_000) + "0]"
	s.send(http.StatusRequestEntityTooLarge, "POST", "/bot/starts", zeros[:200_000])
	contains(t, s.send(http.StatusBadRequest, "PUT", "/bot", `{"arms":`+zeros+"}"), "1000000 items")
	contains(t, s.send(http.StatusUnprocessableEntity, "POST", "/bot/outcomes", `{"id":"c","stages":`+zeros+"}"), "1 MiB")
}

func TestCallsAreTakenWhileTheDatabaseCannotBeRead(t *testing.T) {
	first := start(t, twoArms)
	before := time.Now().Format(time.RFC3339Nano)
	first.send(http.StatusOK, "PUT", "/bot", `{"timeout":"1h","arms":[{"name":"control"},{"name":"short"}]}`)
	s := server{servertest.Start(t, servertest.Options{DatabaseURL: first.DatabaseURL}), t}
	db, err := pgx.Connect(t.Context(), s.DatabaseURL)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close(t.Context())
	rename := func(from, to string) {
		for _, table := range []string{"phases", "open_calls"} {
			if _, err := db.Exec(t.Context(), "ALTER TABLE "+table+from+" RENAME TO "+table+to); err != nil {
				t.Fatal(err)
			}
		}
	}
	rename("", "_away")
	s.send(http.StatusOK, "POST", "/bot/starts", `{"id":"c1"}`)
	s.send(http.StatusOK, "POST", "/bot/calls", `{"id":"c1","total_ms":5}`)
	s.send(http.StatusOK, "POST", "/bot/calls", fmt.Sprintf(`{"id":"c2","arm":"short","started_at":%q,"total_ms":5}`, before))
	rename("_away", "")
	servertest.Eventually(t, "both calls are stored", func() bool { return len(s.exported()) == 2 })
}

func TestARecordFindsAStartThatAnotherServerTook(t *testing.T) {
	first := start(t, twoArms)
	second := server{servertest.Start(t, servertest.Options{DatabaseURL: first.DatabaseURL}), t}
	arm := first.send(http.StatusOK, "POST", "/bot/starts", `{"id":"c1"}`).Get("arm")
	first.report("") // which stores the start
	contains(t, second.send(http.StatusUnprocessableEntity, "POST", "/bot/calls", `[{"id":"c1","total_ms":5},{"id":"c2","total_ms":5}]`), "rejected 1 row", "no start has this id")
	contains(t, second.exported()[0], `"id":"c1"`, `"arm":`+arm.Raw)
}

func TestABodyOfManyUnknownFieldsGetsAShortAnswer(t *testing.T) {
	s := start(t, twoArms)
	var fields []string
	for i := range 500 {
		fields = append(fields, fmt.Sprintf(`"f%d":"1"`, i))
	}
	object := "{" + strings.Join(fields, ",") + "}"
	if problem := s.send(http.StatusUnprocessableEntity, "POST", "/bot/starts", object); len(problem.Raw) > 10_000 {
		t.Errorf("the answer has %d bytes", len(problem.Raw))
	}
	contains(t, s.send(http.StatusUnprocessableEntity, "POST", "/bot/calls", `{"arm":"short","total_ms":5,"tags":`+object+"}"), "500 tags")
	contains(t, s.send(http.StatusBadRequest, "PUT", "/bot", "{"+strings.Repeat(`"a":0,`, 1_000_000)+`"a":0}`), "1000000 items")
}

func TestARecordWithNoEndingIsNotOKAgainstItsOwnStatusOrFinishReason(t *testing.T) {
	const records = `{"id":"1","arm":"control","total_ms":90,"status":500}
		{"id":"2","arm":"control","total_ms":90,"finish_reason":"abort"}
		{"id":"3","arm":"control","total_ms":90,"status":504}
		{"id":"4","arm":"control","total_ms":90,"finish_reason":"abort","ending":"abandoned"}
		{"id":"5","arm":"control","total_ms":90}`
	for _, path := range []string{"/bot/calls", "/bot/import"} {
		s := start(t, twoArms)
		s.send(http.StatusOK, "POST", path, records)
		if got := s.report("").Arms[0].Endings; got.OK != 1 || got.Error != 2 || got.Timeout != 1 || got.Abandoned != 1 {
			t.Errorf("%s: %+v", path, got)
		}
	}
}
