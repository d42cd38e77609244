package migrations

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/golang-migrate/migrate/v4"
	"github.com/jackc/pgx/v5"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/tailgate-ab/tailgate/internal/testenv"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(withPostgres{m}, goleak.Cleanup(os.Exit))
}

type withPostgres struct{ *testing.M }

func (m withPostgres) Run() int { return testenv.Main(m.M) }

func connect(t *testing.T) (*pgx.Conn, *pgx.ConnConfig) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), testenv.DatabaseURL(t))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn, conn.Config()
}

func dial(t *testing.T, config *pgx.ConnConfig) *pgx.Conn {
	t.Helper()
	conn, err := pgx.ConnectConfig(t.Context(), config)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func ask(t *testing.T, conn *pgx.Conn, query string) (answer string) {
	t.Helper()
	must(t, conn.QueryRow(t.Context(), query).Scan(&answer))
	return answer
}

const listTables = `SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_tables WHERE schemaname = current_schema()`

func TestMigrationsGoUpDownAndUp(t *testing.T) {
	conn, config := connect(t)
	must(t, Up(t.Context(), dial(t, config)))
	tables := ask(t, conn, listTables)
	if !strings.Contains(tables, " calls ") {
		t.Fatalf("tables = %s", tables)
	}
	must(t, run(t.Context(), dial(t, config), files, (*migrate.Migrate).Down))
	if left := ask(t, conn, listTables); left != "tailgate_migrations" {
		t.Errorf("down left %s", left)
	}
	must(t, Up(t.Context(), dial(t, config)))
	must(t, Up(t.Context(), dial(t, config)))
	if again := ask(t, conn, listTables); again != tables {
		t.Errorf("tables = %s, want %s", again, tables)
	}
}

func TestSeveralServersMayStartAtOnce(t *testing.T) {
	conn, config := connect(t)
	var servers errgroup.Group
	for range 4 {
		server := dial(t, config)
		servers.Go(func() error { return Up(t.Context(), server) })
	}
	must(t, servers.Wait())
	if state := ask(t, conn, `SELECT count(*)::text FROM tailgate_migrations`); state != "1" {
		t.Errorf("%s versions", state)
	}
}

// A pooler hands a session to the next client, with any lock that it still holds.
func TestNoLockIsTakenForTheSession(t *testing.T) {
	conn, _ := connect(t)
	scripts := fstest.MapFS{"1_look.up.sql": {Data: []byte(`SELECT pg_advisory_unlock_all();
		CREATE TABLE held AS SELECT count(*) AS locks FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()`)}}
	must(t, run(t.Context(), conn, scripts, (*migrate.Migrate).Up))
	if locks := ask(t, conn, `SELECT locks::text FROM held`); locks != "1" {
		t.Errorf("the transaction held %s locks", locks)
	}
}

func TestAnotherProgramsMigrationsAreLeftAlone(t *testing.T) {
	conn, _ := connect(t)
	_, err := conn.Exec(t.Context(), `CREATE TABLE schema_migrations AS SELECT 37::bigint AS version, false AS dirty`)
	must(t, err)
	must(t, Up(t.Context(), conn))
	if state := ask(t, conn, `SELECT version || ' ' || (SELECT count(*) FROM calls) FROM schema_migrations`); state != "37 0" {
		t.Errorf("their version and our calls = %s", state)
	}
}

func TestNewerSchemaIsRefused(t *testing.T) {
	conn, config := connect(t)
	must(t, Up(t.Context(), dial(t, config)))
	ask(t, conn, `UPDATE tailgate_migrations SET version = 9000 RETURNING ''`)
	if err := Up(t.Context(), dial(t, config)); err == nil || !strings.Contains(err.Error(), "version 9000, newer than this build") {
		t.Errorf("err = %v", err)
	}
}

// The script stops at a lock that the test holds, so the cut comes in the middle
// of it.
func TestServerKilledWhileMigratingStartsAgain(t *testing.T) {
	scripts := fstest.MapFS{"1_slow.up.sql": {Data: []byte(`CREATE TABLE a (); SELECT pg_advisory_xact_lock(77001); CREATE TABLE b ()`)}}
	const waiter = `FROM pg_locks WHERE locktype = 'advisory' AND objid = 77001 AND NOT granted`
	for name, alsoPostgres := range map[string]bool{"the server": false, "the server and its session": true} {
		t.Run(name, func(t *testing.T) {
			conn, config := connect(t)
			ask(t, conn, `SELECT pg_advisory_lock(77001)::text`)
			ctx, kill := context.WithCancel(t.Context())
			defer kill()
			doomed := dial(t, config)
			ended := make(chan error, 1)
			go func() { ended <- run(ctx, doomed, scripts, (*migrate.Migrate).Up) }()
			for len(ended) == 0 && ask(t, conn, `SELECT count(*)::text `+waiter) == "0" {
				time.Sleep(5 * time.Millisecond)
			}
			kill()
			if err := <-ended; !errors.Is(err, context.Canceled) {
				t.Fatalf("err = %v", err)
			}
			if alsoPostgres {
				ask(t, conn, `SELECT count(pg_terminate_backend(pid, 60000))::text `+waiter)
			}
			ask(t, conn, `SELECT pg_advisory_unlock(77001)::text`)

			must(t, run(t.Context(), dial(t, config), scripts, (*migrate.Migrate).Up))
			if tables := ask(t, conn, listTables); tables != "a b tailgate_migrations" {
				t.Errorf("tables = %s", tables)
			}
		})
	}
}

func TestAnUpgradeRewritesNoCallAndLetsARunningServerWrite(t *testing.T) {
	old, config := connect(t)
	must(t, run(t.Context(), old, files, func(m *migrate.Migrate) error { return m.Migrate(1) }))
	const (
		insert = `INSERT INTO calls (experiment_id, phase, id, arm, ending) VALUES (1, 1, gen_random_uuid(), 'a', 'ok') RETURNING id`
		file   = `SELECT pg_relation_filenode('calls')::text`
		waiter = `SELECT count(*)::text FROM pg_locks WHERE relation = 'calls'::regclass AND NOT granted`
	)
	ask(t, old, insert)
	before := ask(t, old, file)

	export := dial(t, config)
	_, err := export.Exec(t.Context(), `BEGIN; SELECT FROM calls`)
	must(t, err)
	upgrading, upgraded := dial(t, config), make(chan error, 1)
	go func() { upgraded <- Up(t.Context(), upgrading) }()
	for len(upgraded) == 0 && ask(t, old, waiter) == "0" {
		time.Sleep(5 * time.Millisecond)
	}
	ask(t, old, `SELECT set_config('lock_timeout', '30s', false)`)
	ask(t, old, insert) // while the upgrade waits for the export
	_, err = export.Exec(t.Context(), `COMMIT`)
	must(t, errors.Join(err, <-upgraded))

	ask(t, old, insert)
	if calls := ask(t, old, `SELECT count(*)::text FROM calls WHERE cache_write_tokens IS NULL`); calls != "3" || ask(t, old, file) != before {
		t.Errorf("%s calls in file %s, want 3 in %s", calls, ask(t, old, file), before)
	}
}
