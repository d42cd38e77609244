// Package testenv gives tests a real Postgres and third-party data. It imports
// nothing that is tested with it, which is why servertest is apart.
package testenv

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/internal/localdb"
)

// externalVariable names a database to test against instead of a private server.
const externalVariable = "TAILGATE_TEST_DATABASE_URL"

var server = func() (*localdb.DB, error) { return nil, errors.New("TestMain must call testenv.Main") }

// Main runs the tests and returns their exit code. One Postgres serves them
// all. It starts when first asked for, and stops however the tests end.
func Main(m *testing.M) int {
	var db *localdb.DB
	server = sync.OnceValues(func() (_ *localdb.DB, err error) {
		db, err = localdb.StartTemporary(context.Background())
		return db, err
	})
	code := m.Run()
	if db != nil {
		if err := db.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, "testenv:", err)
			return 1
		}
	}
	return code
}

// DatabaseURL returns the address of an empty database that is dropped after the test.
// In the database of TAILGATE_TEST_DATABASE_URL it is a new schema instead,
// because Citus and its workers are set up for one database only.
func DatabaseURL(t testing.TB) string {
	t.Helper()
	name := "test_" + strings.ToLower(rand.Text())
	if external := os.Getenv(externalVariable); external != "" {
		address := create(t, external, "CREATE SCHEMA "+name, "DROP SCHEMA "+name+" CASCADE")
		query := address.Query()
		query.Set("search_path", name)
		address.RawQuery = query.Encode()
		return address.String()
	}
	db, err := server()
	if err != nil {
		t.Fatal(err)
	}
	address := create(t, db.URL(), "CREATE DATABASE "+name, "DROP DATABASE "+name+" WITH (FORCE)")
	address.Path = "/" + name
	return address.String()
}

func create(t testing.TB, adminURL, statement, undo string) *url.URL {
	t.Helper()
	address, err := url.Parse(adminURL)
	if err != nil {
		t.Fatalf("%s is not a URL", externalVariable)
	}
	execute(t, adminURL, statement)
	t.Cleanup(func() { execute(t, adminURL, undo) })
	return address
}

func execute(t testing.TB, adminURL, statement string) {
	t.Helper()
	ctx := context.WithoutCancel(t.Context()) // the test's own ends before its cleanup
	conn, err := pgx.Connect(ctx, adminURL)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, statement); err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}
