//go:build unix

package localdb

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres/v2"
	"github.com/jackc/pgx/v5"
	"go.uber.org/goleak"
)

const ownerVariable = "LOCALDB_TEST_OWNER"

func TestMain(m *testing.M) {
	if dir, ok := os.LookupEnv(ownerVariable); ok {
		own(dir)
	}
	goleak.VerifyTestMain(m)
}

// own is the process that tests kill. It runs a Postgres until its input ends.
func own(dir string) {
	begin := StartTemporary
	if dir != "" {
		begin = func(ctx context.Context) (*DB, error) { return launchAndWait(ctx, dir) }
	}
	db, err := begin(context.Background())
	if err != nil {
		panic(err)
	}
	fmt.Printf("%s\n%s\n", db.URL(), db.cluster.dir)
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

func startOwner(t *testing.T, dir string) (kill func(), url string, c *cluster) {
	t.Helper()
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), ownerVariable+"="+dir), os.Stderr
	_, inErr := cmd.StdinPipe()
	output, outErr := cmd.StdoutPipe()
	must(t, errors.Join(inErr, outErr, cmd.Start()))
	kill = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	t.Cleanup(kill)
	var lines [2]string
	for i, scanner := 0, bufio.NewScanner(output); i < len(lines); i++ {
		if !scanner.Scan() {
			t.Fatal("the owner did not start")
		}
		lines[i] = scanner.Text()
	}
	return kill, lines[0], &cluster{dir: lines[1]}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func launchAndWait(ctx context.Context, dir string) (*DB, error) {
	db, err := Launch(ctx, dir)
	if err != nil {
		return nil, err
	}
	return db.await(ctx)
}

func mustStart(t *testing.T, dir string) *DB {
	t.Helper()
	db, err := launchAndWait(t.Context(), dir)
	must(t, err)
	t.Cleanup(func() { must(t, db.Stop()) })
	return db
}

// query returns the first value of the last statement's result.
func query(url, sql string) (string, error) {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	results, err := conn.PgConn().Exec(ctx, sql).ReadAll()
	if err != nil {
		return "", err
	}
	return string(results[len(results)-1].Rows[0][0]), nil
}

func expect(t *testing.T, url, sql, want string) {
	t.Helper()
	if got, err := query(url, sql); got != want || err != nil {
		t.Fatalf("%s gave %q, %v; want %q", sql, got, err, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func gone(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// idle reports whether every process of the cluster has gone, by the lock that they all inherit.
func idle(t *testing.T, c *cluster) func() bool {
	lock, err := os.Open(c.path("running.lock"))
	must(t, err)
	t.Cleanup(func() { lock.Close() })
	return func() bool {
		return syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil && syscall.Flock(int(lock.Fd()), syscall.LOCK_UN) == nil
	}
}

const (
	writeRow = "CREATE TABLE kept AS SELECT 'row' AS value; TABLE kept"
	readRow  = "TABLE kept"
)

func TestDataSurvivesEveryWayOfStopping(t *testing.T) {
	// Too long for a socket, awkward to quote, and closed to every other account.
	parent := filepath.Join(t.TempDir(), strings.Repeat("it's long é ", 15))
	must(t, os.Mkdir(parent, 0o700))
	dir := filepath.Join(parent, "postgres")
	must(t, os.MkdirAll(filepath.Join(dir, stagingDir, "left by an interrupted first start"), 0o700))

	kill, url, c := startOwner(t, dir)
	expect(t, url, writeRow, "row")
	if _, err := launchAndWait(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Fatalf("a second owner got %v", err)
	}
	expect(t, url, readRow, "row")

	t.Log("the owner is killed, and replaced at once")
	kill()
	db := mustStart(t, dir)
	expect(t, db.URL(), readRow, "row")

	t.Log("Postgres is killed")
	killed := c.postmaster().pid
	must(t, syscall.Kill(killed, syscall.SIGKILL))
	eventually(t, "it runs again", func() bool { p := c.postmaster(); return p.pid != killed && p.status == "ready" })
	expect(t, db.URL(), readRow, "row")

	t.Log("an orderly stop")
	stale, err := os.ReadFile(c.path(dataDir, "postmaster.pid"))
	must(t, err)
	must(t, db.Stop())
	if !idle(t, c)() || !gone(db.cluster.socketDir) {
		t.Error("a process or the socket outlived Stop")
	}

	t.Log("a power cut, after which another process has the old id")
	_, rest, _ := strings.Cut(string(stale), "\n")
	must(t, os.WriteFile(c.path(dataDir, "postmaster.pid"), []byte("1\n"+rest), 0o644))
	expect(t, mustStart(t, dir).URL(), readRow, "row")

	if info, err := os.Stat(parent); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the parent is now %v, %v", info.Mode(), err)
	}
}

func TestNothingOutlivesAKilledOwner(t *testing.T) {
	kill, _, c := startOwner(t, "")
	stopped, socketDir := idle(t, c), c.postmaster().socketDir
	if stopped() || gone(socketDir) {
		t.Fatal("Postgres is not running")
	}
	kill()
	eventually(t, "all is cleaned up", func() bool { return stopped() && gone(c.dir) && gone(socketDir) })
}

func TestTheServerIsPrivateAndDurable(t *testing.T) {
	t.Setenv("PGPORT", "1") // the user's own settings must not reach it
	db := mustStart(t, t.TempDir())
	expect(t, db.URL(), "SHOW listen_addresses", "")
	expect(t, db.URL(), "SELECT current_setting('fsync') || current_setting('synchronous_commit')", "onon")
	if _, err := query(strings.Replace(db.URL(), db.cluster.password, "wrong", 1), "SELECT 1"); err == nil {
		t.Error("a wrong password was let in")
	}
	for _, path := range []string{db.cluster.socketDir, db.cluster.path(passwordFile), db.cluster.path(urlFile)} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is open to others, or missing: %v", path, err)
		}
	}
}

func TestDataOfAMissingVersionIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	version := filepath.Join(dir, dataDir, "PG_VERSION")
	must(t, errors.Join(os.Mkdir(filepath.Dir(version), 0o700), os.WriteFile(version, []byte("99\n"), 0o600)))
	if _, err := launchAndWait(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "apt install postgresql-99") || gone(version) {
		t.Fatalf("got %v", err)
	}
}

func TestTheVersionThatMadeTheDataIsChosen(t *testing.T) {
	var dirs []string
	for _, version := range []string{"13.1", "15.4 (Debian 15.4-1)", "17beta1", "16.2"} {
		dir := t.TempDir()
		for _, program := range []string{"initdb", "postgres"} {
			script := fmt.Sprintf("#!/bin/sh\necho '%s (PostgreSQL) %s'\n", program, version)
			must(t, os.WriteFile(filepath.Join(dir, program), []byte(script), 0o755))
		}
		dirs = append(dirs, dir)
	}
	for major, want := range map[string]string{"": dirs[2], "15": dirs[1], "16": dirs[3], "14": ""} {
		if got := installed(dirs, major); got != want {
			t.Errorf("for version %q got %q, want %q", major, got, want)
		}
	}
	if got := installed(dirs[:1], ""); got != "" {
		t.Errorf("chose %s, which is too old", got)
	}
}

func TestAFailedDownloadNamesThePackageToInstall(t *testing.T) {
	mirror := httptest.NewServer(http.NotFoundHandler())
	defer mirror.Close()
	provider := embeddedpostgres.DownloadProvider{BaseURL: mirror.URL, Client: mirror.Client(), CacheDir: t.TempDir()}
	for major, want := range map[string]string{"": "apt install postgresql;", "16": "apt install postgresql-16;"} {
		if _, _, err := download(t.Context(), provider, major); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "404") {
			t.Errorf("for version %q got %v", major, err)
		}
	}
}
