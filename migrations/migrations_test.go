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

	"github.com/tailgate-ab/tailgate/internal/pgtest"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(withPostgres{m}, goleak.Cleanup(os.Exit))
}

type withPostgres struct{ *testing.M }

func (m withPostgres) Run() int { return pgtest.Main(m.M) }

func connect(t *testing.T) (*pgx.Conn, *pgx.ConnConfig) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), pgtest.URL(t))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn, conn.Config()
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
	must(t, Up(t.Context(), config))
	tables := ask(t, conn, listTables)
	if !strings.Contains(tables, " calls ") {
		t.Fatalf("tables = %s", tables)
	}
	must(t, run(t.Context(), config, files, (*migrate.Migrate).Down))
	if left := ask(t, conn, listTables); left != "schema_migrations" {
		t.Errorf("down left %s", left)
	}
	must(t, Up(t.Context(), config))
	must(t, Up(t.Context(), config))
	if again := ask(t, conn, listTables); again != tables {
		t.Errorf("tables = %s, want %s", again, tables)
	}
}

func TestSeveralServersMayStartAtOnce(t *testing.T) {
	conn, config := connect(t)
	var servers errgroup.Group
	for range 4 {
		servers.Go(func() error { return Up(t.Context(), config) })
	}
	must(t, servers.Wait())
	if state := ask(t, conn, `SELECT count(*) || ' ' || bool_or(dirty) FROM schema_migrations`); state != "1 false" {
		t.Errorf("versions and dirty = %s", state)
	}
}

func TestNewerSchemaIsRefused(t *testing.T) {
	conn, config := connect(t)
	must(t, Up(t.Context(), config))
	ask(t, conn, `UPDATE schema_migrations SET version = 9000 RETURNING ''`)
	if err := Up(t.Context(), config); err == nil || !strings.Contains(err.Error(), "version 9000, newer than this build") {
		t.Errorf("err = %v", err)
	}
}

// The script stops at a lock that the test holds, so the cut comes in the middle
// of it. Postgres may then finish the script or not; either must be good.
func TestServerKilledWhileMigratingStartsAgain(t *testing.T) {
	scripts := fstest.MapFS{"1_slow.up.sql": {Data: []byte(`CREATE TABLE a (); SELECT pg_advisory_xact_lock(77001); CREATE TABLE b ()`)}}
	const waiter = `FROM pg_locks WHERE locktype = 'advisory' AND objid = 77001 AND NOT granted`
	for name, alsoPostgres := range map[string]bool{"the server": false, "the server and its session": true} {
		t.Run(name, func(t *testing.T) {
			conn, config := connect(t)
			ask(t, conn, `SELECT pg_advisory_lock(77001)::text`)
			ctx, kill := context.WithCancel(t.Context())
			defer kill()
			ended := make(chan error, 1)
			go func() { ended <- run(ctx, config, scripts, (*migrate.Migrate).Up) }()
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

			must(t, run(t.Context(), config, scripts, (*migrate.Migrate).Up))
			if tables := ask(t, conn, listTables); tables != "a b schema_migrations" {
				t.Errorf("tables = %s", tables)
			}
		})
	}
}
