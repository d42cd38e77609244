package store

import (
	"strings"
	"testing"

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
		if _, err := Open(t.Context(), url); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: err = %v", url, err)
		}
	}
}

func TestAnOutageIsToldFromARefusal(t *testing.T) {
	if _, err := Open(t.Context(), "postgres://app@/db?host="+t.TempDir()); !IsUnavailable(err) {
		t.Errorf("with no server, err = %v", err)
	}
	s, err := New(t.Context(), testenv.DatabaseURL(t))
	must(t, err)
	defer s.Close()
	s.config.Database = "missing"
	if err := s.Migrate(t.Context()); err == nil || IsUnavailable(err) {
		t.Errorf("with no such database, err = %v", err)
	}
	if _, err := s.Revision(t.Context()); !IsUnavailable(err) {
		t.Errorf("before the migration, err = %v", err)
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
