//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tailgate-ab/tailgate/internal/testenv"
)

func needProgram(t *testing.T, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		t.Skip(name + " is not installed")
	}
}

// fillDisk keeps the server's files from growing, as a full disk does.
func (p *process) fillDisk(t *testing.T) {
	t.Helper()
	needProgram(t, "prlimit")
	finish(t, exec.Command("prlimit", "--pid", strconv.Itoa(p.cmd.Process.Pid), "--fsize=32:")).expect(t, 0)
}

func TestCallsThatNothingWouldTakeAreCountedHoweverTheServerEnds(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.call(10)
			s.report()
			s.fillDisk(t)
			s.call(20) // Postgres takes these from memory
			s.report()
			s.await("/readyz", `"journal":"full"`)
			s.relay.Down()
			s.call(70)
			s.await("/metrics", "tailgate_calls_in_flight 0")
			code := s.stop(signal)
			if signal == syscall.SIGTERM && (code == 0 || !strings.Contains(s.log(), "took 70 calls") || strings.Contains(s.log(), "will store")) {
				t.Errorf("exit %d after:\n%s", code, s.log())
			}
			s.relay.PassTo(t, s.database)
			for range 2 { // and the count is taken once
				s.start()
				if stored, dropped := s.report(); stored != 30 || dropped != 70 {
					t.Errorf("of 100 calls, %d are stored and %d dropped", stored, dropped)
				}
				s.stop(syscall.SIGTERM)
			}
		})
	}
}

// leaveInJournal kills the server with so many calls that Postgres has not seen.
func (s *site) leaveInJournal(calls int) {
	s.t.Helper()
	s.relay.Down()
	s.call(calls)
	s.await("/metrics", "tailgate_calls_in_flight 0")
	s.stop(syscall.SIGKILL)
	s.relay.PassTo(s.t, s.database)
}

func TestAStartOnTheWrongDatabaseKeepsTheJournalForItsOwn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.leaveInJournal(200)
	s.start("--database-url", testenv.DatabaseURL(t))
	waitUntil(t, "it has noticed", func() bool { return strings.Contains(s.log(), "this database does not have") })
	if stored, dropped := s.report(); stored+dropped != 0 {
		t.Errorf("the other database has %d calls and %d dropped", stored, dropped)
	}
	s.stop(syscall.SIGTERM)
	s.start()
	waitUntil(t, "all 200 calls are stored", func() bool {
		stored, dropped := s.report()
		return stored == 200 && dropped == 0
	})
}

func TestWhatDamageTookIsEstimatedAboutRight(t *testing.T) {
	for name, intact := range map[string]int{"all but the start": 1500, "all": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.leaveInJournal(200)
			segments, _ := filepath.Glob(filepath.Join(s.dir, ".tailgate", "journal", "*.log"))
			for _, path := range segments {
				data, _ := os.ReadFile(path)
				clear(data[min(intact, len(data)):])
				intact = max(intact-len(data), 0)
				writeFile(t, "", path, string(data))
			}
			s.start()
			stored, dropped := s.report()
			t.Logf("%d calls are missing, and estimated as %d", 200-stored, dropped)
			if missing := 200 - stored; missing < 190 || dropped < missing*3/4 || dropped > missing*5/4 {
				t.Fail()
			}
			s.run(t, "report", "bot").expect(t, 0, "estimate")
		})
	}
}
