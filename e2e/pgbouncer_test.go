//go:build unix

package e2e

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailgate-ab/tailgate/internal/testenv"
)

// pgBouncer pools a database by transaction, and returns the URL to use.
func pgBouncer(t *testing.T, database string) string {
	t.Helper()
	config, err := pgconn.ParseConfig(testenv.NewRelay(t, database).URL) // by TCP, which any account may use
	if err != nil {
		t.Fatal(err)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := free.Addr().String()
	_, port, _ := net.SplitHostPort(address)
	free.Close()
	dir := t.TempDir()
	writeFile(t, dir, "pgbouncer.ini", fmt.Sprintf("[databases]\ndb = host=%s port=%d dbname=%s user=%s password=%s\n"+
		"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %s\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n",
		config.Host, config.Port, config.Database, config.User, config.Password, port))
	cmd := exec.Command("pgbouncer", filepath.Join(dir, "pgbouncer.ini"))
	if os.Getuid() == 0 { // as which it refuses to run
		cmd.Args = append(cmd.Args, "--user", "nobody")
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	waitUntil(t, "PgBouncer listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "postgres://app@" + address + "/db?sslmode=disable"
}

func TestASchemaIsChosenBehindPgBouncerAsTheErrorSays(t *testing.T) {
	t.Parallel()
	needProgram(t, "pgbouncer")
	database := testenv.DatabaseURL(t)
	pooled := pgBouncer(t, database)
	with, _ := url.Parse(pooled)
	with.RawQuery += "&search_path=tailgate"
	tailgate(t, t.TempDir(), "serve", "--listen", "127.0.0.1:0", "--database-url", with.String()).expect(t, 2, "search_path", "ALTER ROLE")

	execSQL(t, database, `CREATE SCHEMA tailgate; CREATE TABLE public.calls (); DO $$ BEGIN
		EXECUTE format('ALTER ROLE CURRENT_USER IN DATABASE %I SET search_path = tailgate', current_database()); END $$`)
	s := &site{t: t, dir: t.TempDir()}
	writeFile(t, s.dir, "tailgate.yaml", ramp)
	s.process = serve(t, s.dir, nil, "--database-url", pgBouncer(t, database))
	s.importCalls("even", 1)
	s.run(t, "pause", "bot").expect(t, 0)
	if stored, _ := s.report(); stored != 800 {
		t.Errorf("%d calls are stored", stored)
	}
}
