//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

// mix is a server under load, with the means to make things fail around it.
type mix struct {
	*ledger
	t        *testing.T
	database string
	relay    *testenv.Relay
	answered *atomic.Int64
	largest  []byte       // an export of 60 MiB
	accepted atomic.Int64 // posted rows
}

func TestNoCallFailsOrGoesUncountedWhateverElseDoes(t *testing.T) {
	needPeakMemory(t)
	needProgram(t, "prlimit")
	const clients = 4
	m := &mix{t: t, database: testenv.DatabaseURL(t), largest: export(2000, 30<<10)}
	m.relay = testenv.NewRelay(t, m.database)
	m.ledger = newLedger(t, mixedLengths, "--database-url", m.relay.URL)
	var stop func()

	m.answered, stop = m.load(t, clients)
	m.floodAndKill()
	m.relay.Hang()
	m.floodAndKill()
	m.relay.Down()
	m.floodAndKill()
	t.Cleanup(func() { m.setReadOnly(false) }) // the database may be one that other tests share
	m.setReadOnly(true)
	m.flood()
	waitUntil(t, "the server has noticed", func() bool { return m.metric(t, "tailgate_database_up") == 0 })
	m.floodAndKill()
	m.setReadOnly(false)
	m.flood()
	stop()
	if endings := m.reconcile(t); endings[arms.Lost] == 0 || len(endings) != 2 || m.dropped("faults") > 0 {
		t.Errorf("with a disk to write to, the endings are %v and %d calls are dropped", endings, m.dropped("faults"))
	}

	m.answered, stop = m.load(t, clients)
	m.server.Load().fillDisk(t)
	m.flood()
	m.relay.Down()
	m.floodAndKill()
	m.relay.PassTo(t, m.database)
	m.flood()
	stop()
	// A call in flight at the kill may be both stored and counted.
	_, missing := m.reconcileStored(t)
	if dropped := m.dropped("faults"); missing == 0 || dropped < missing || dropped > missing+2*clients {
		t.Errorf("%d calls are missing, and %d are counted as dropped", missing, dropped)
	}
	if stored := m.report("flood").Arms[0].Calls; stored < m.accepted.Load() || m.accepted.Load() == 0 {
		t.Errorf("%d posted calls were accepted, and %d are stored", m.accepted.Load(), stored)
	}
	m.server.Load().expectUnder512MiB(t)
	expectTallyOfRebuild(t, m.database)
}

// flood sends all kinds of side work at once, and another app's largest prompts, and waits for more of the users' calls.
func (m *mix) flood() {
	const api, rows = "/api/v1/experiments/", 1000
	server, ctx := m.server.Load(), m.t.Context()
	for range 4 {
		stall(m.t, server, api+"faults/import", []byte(`{"id":"never","arm":"control","total_ms":5}`+"\n"))
		stall(m.t, server, api+"flood/calls", tinyRows(rows))
	}
	var work sync.WaitGroup
	work.Go(func() {
		m.accepted.Add(rows * int64(postAtOnce(ctx, 20, server.url+api+"flood/calls", "text/csv", tinyRows(rows))[http.StatusOK]))
	})
	work.Go(func() { postAtOnce(ctx, 3, server.url+"/v1/traces", "application/x-protobuf", m.largest) })
	work.Go(func() { postAtOnce(ctx, 2, server.url+"/x/flood/v1/embeddings", "application/json", m.largest) })
	work.Wait()
	awaitMore(m.t, m.answered)
}

func (m *mix) floodAndKill() {
	m.flood()
	server := m.server.Load()
	server.expectUnder512MiB(m.t)
	server.stop(syscall.SIGKILL)
	m.server.Store(serve(m.t, m.dir, nil, "--database-url", m.relay.URL))
}

// setReadOnly applies to new connections, so it also cuts those that the server has.
func (m *mix) setReadOnly(on bool) {
	execSQL(m.t, m.database, fmt.Sprintf(`BEGIN READ WRITE;
		DO $$ BEGIN EXECUTE format('ALTER ROLE CURRENT_USER IN DATABASE %%I SET default_transaction_read_only = %t', current_database()); END $$; COMMIT`, on))
	m.relay.PassTo(m.t, m.database)
}

func (m *mix) report(name string) (r report.Report) {
	text := m.server.Load().run(m.t, "report", name, "--format", "json").expect(m.t, 0).stdout
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		m.t.Fatal(err)
	}
	return r
}

func (m *mix) dropped(name string) int {
	for _, note := range m.report(name).Notes {
		if note.Code == "dropped_records" {
			return int(note.Count)
		}
	}
	return 0
}
