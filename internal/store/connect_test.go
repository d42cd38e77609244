package store

import (
	"context"
	"net"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/internal/testenv"
)

func TestErrorsNeverShowThePassword(t *testing.T) {
	missing := t.TempDir() // a socket directory with no server in it
	for _, url := range []string{
		"postgres://app:s3cret@/db?host=" + missing,
		"postgres://app@/db?password=s3cret&host=" + missing,
		"postgres://app:s3cret@/db?sslmode=wrong&host=" + missing,
		"postgres://app:s3cret%zz@/db?host=" + missing,
		"postgres://app:1/s3cret@/db?host=" + missing,
		"host=" + missing + " password='s3cret",
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			if _, err := Open(t.Context(), url); err == nil || strings.Contains(err.Error(), "s3cret") || time.Since(began) > startWait+time.Second {
				t.Errorf("%s: after %v, err = %v", url, time.Since(began), err)
			}
		})
	}
}

func TestAStartWaitsForPostgresButNotAfterARefusal(t *testing.T) {
	config, err := pgx.ParseConfig(testenv.DatabaseURL(t))
	must(t, err)
	dial, dials := config.DialFunc, 0
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if dials++; dials <= 2 {
			return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
		}
		return dial(ctx, network, address)
	}
	must(t, migrate(t.Context(), config))

	config.Database = "missing"
	if err := migrate(t.Context(), config); err == nil || dials > 6 {
		t.Errorf("after %d dials, err = %v", dials, err)
	}
}

func TestAnotherProgramsTableIsNamedAndLeftAlone(t *testing.T) {
	url := testenv.DatabaseURL(t)
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), `CREATE TABLE alerts ()`)
	must(t, err)
	if _, err := Open(t.Context(), url); err == nil || !strings.Contains(err.Error(), `"alerts"`) || !strings.Contains(err.Error(), "a database of its own") {
		t.Errorf("err = %v", err)
	}
	tables, err := collect[string](t.Context(), conn, `SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()`)
	must(t, err)
	same(t, "tables", tables, []string{"alerts"})
}

func TestCloseDoesNotWaitForAConnectionThatHangs(t *testing.T) {
	f := newFixture(t)
	stuck, err := f.live.Acquire(t.Context())
	must(t, err)
	defer stuck.Release()
	f.Close()
}
