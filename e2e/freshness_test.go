//go:build unix

package e2e

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/tidwall/gjson"
)

// importCalls adds 400 calls to each arm: the control's take about a second, and the other's so many times that.
func (s *site) importCalls(batch string, times float64) {
	s.t.Helper()
	var file strings.Builder
	for i := range 400 {
		const line = `{"id":"%s-%s-%d","arm":%[2]q,"ending":"ok","streamed":true,"ttft_ms":%[4]g,"first_answer_ms":%[4]g,"total_ms":%[4]g,"source":"file"}` + "\n"
		fmt.Fprintf(&file, line, batch, "control", i, 1000+float64(i)/10)
		fmt.Fprintf(&file, line, batch, "concise", i, times*(1000+float64(i)/10))
	}
	writeFile(s.t, s.dir, batch+".jsonl", file.String())
	s.run(s.t, "import", "bot", batch+".jsonl").expect(s.t, 0)
}

func TestAGateDoesNotPassWhilePostgresIsReadOnly(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.importCalls("even", 1)
	s.run(t, "gate", "bot").expect(t, 0)
	execSQL(t, s.database, `DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET default_transaction_read_only = on', current_database()); END $$`)
	s.relay.PassTo(t, s.database) // the setting is for new connections
	s.call(20)
	s.run(t, "gate", "bot").expect(t, 4)
	s.await("/readyz", `"ready":true,"database":"read-only"`)
	s.await("/experiments/bot", "Postgres is read-only")
	s.run(t, "pause", "bot").expect(t, 0, "only on the server")

	execSQL(t, s.database+"&default_transaction_read_only=off", `DO $$ BEGIN EXECUTE format('ALTER DATABASE %I RESET ALL', current_database()); END $$`)
	s.await("/api/v1/experiments/bot/history", "paused")
	if stored, _ := s.report(); stored != 820 {
		t.Errorf("%d calls are stored", stored)
	}
}

func TestAGateDoesNotPassWhileAnyServersCallsAreHeldUp(t *testing.T) {
	for _, fault := range []string{"a long import", "a server cut off"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.importCalls("even", 1)
			idle := &site{t: t, process: serve(t, t.TempDir(), nil, "--database-url", s.database)}
			s.call(1)
			conn, err := pgx.Connect(t.Context(), s.database)
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close(t.Context())
			waitUntil(t, "the server has said that it takes calls", func() bool {
				return conn.QueryRow(t.Context(), `SELECT FROM servers WHERE behind::text <> '{}'`).Scan() == nil
			})
			if fault == "a server cut off" {
				s.relay.Down()
			} else if _, err := conn.Exec(t.Context(), `BEGIN; SELECT FROM heads FOR UPDATE`); err != nil {
				t.Fatal(err)
			}
			s.call(20)
			if fault == "a long import" {
				s.run(t, "gate", "bot").expect(t, 4)
				s.await("/readyz", `"journal":"behind"`)
			}
			idle.await("/api/v1/experiments/bot/report", `"stale":true`)
			idle.run(t, "gate", "bot").expect(t, 4, "another server")

			conn.Close(t.Context())
			s.relay.PassTo(t, s.database)
			if stored, _ := idle.report(); stored != 821 {
				t.Errorf("the first fresh report has %d calls", stored)
			}
		})
	}
}

func TestStalledImportsHoldUpNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var rows strings.Builder
	for i := range 12_000 {
		fmt.Fprintf(&rows, `{"id":"%d","arm":"control","total_ms":5,"phase":2}`+"\n", i)
	}
	for range 6 {
		upload, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		defer upload.Close()
		fmt.Fprintf(upload, "POST /api/v1/experiments/bot/import HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", rows.Len()+1, &rows)
	}
	s.call(10)
	if stored := s.get("/api/v1/experiments/bot/report"); gjson.Get(stored, "stale").Bool() || gjson.Get(stored, "arms.0.calls").Int()+gjson.Get(stored, "arms.1.calls").Int() != 10 {
		t.Errorf("the report is %.1000s", stored)
	}
	writeFile(t, s.dir, "guarded.yaml", `experiments: [{name: bot, provider: p, guardrails: ["total.p50 <= +50%"], arms: [{name: control}, {name: concise}]}]`)
	s.run(t, "apply", "guarded.yaml").expect(t, 0)
	s.importCalls("slow", 3)
	s.await("/api/v1/experiments/bot/history", `"by":"guardrail"`)
	s.run(t, "resume", "bot").expect(t, 0)
	if paused := s.run(t, "pause", "bot").expect(t, 0, "everyone gets control"); paused.stderr != "" {
		t.Errorf("the pause was not stored: %s", paused)
	}
}

func TestReportsAreRightAfterARestoreWithNoRestart(t *testing.T) {
	t.Parallel()
	needProgram(t, "pg_dump")
	s := newSite(t)
	dump := filepath.Join(s.dir, "dump")
	finish(t, exec.Command("pg_dump", "--format", "custom", "--file", dump, s.database)).expect(t, 0)
	s.importCalls("even", 1)
	verdicts := func() (all []string) {
		for _, query := range []string{"", "?source=file"} { // from a stored tally, and from the calls
			all = append(all, gjson.Get(s.get("/api/v1/experiments/bot/report"+query), "comparisons.0.verdict").String())
		}
		return all
	}
	if got := fmt.Sprint(verdicts()); got != "[same same]" {
		t.Fatalf("before the restore: %s", got)
	}
	finish(t, exec.Command("pg_restore", "--clean", "--single-transaction", "--dbname", s.database, dump)).expect(t, 0)
	s.importCalls("slow", 3) // under the batch number that the lost calls had
	if got := fmt.Sprint(verdicts()); got != "[slower slower]" {
		t.Errorf("after the restore: %s", got)
	}
}
