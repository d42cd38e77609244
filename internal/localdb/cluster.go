package localdb

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// What a cluster's directory holds.
const (
	dataDir      = "data"
	stagingDir   = "data.new" // renamed once whole, so that an interrupted first start leaves no half-made data
	passwordFile = "password"
	urlFile      = "url" // for psql and pg_dump
	settingsFile = "postgresql.conf"
	logFile      = "postgres.log"
)

const role = "tailgate"

// settings suit a few connections that append in batches. They are rewritten at
// each start; ALTER SYSTEM overrides them.
const settings = `cluster_name = 'tailgate'
listen_addresses = ''
port = 5432
unix_socket_permissions = 0700
shared_buffers = 256MB
work_mem = 32MB
maintenance_work_mem = 128MB
random_page_cost = 1.1
jit = off
wal_level = minimal
max_wal_senders = 0
max_wal_size = 2GB
checkpoint_timeout = 10min
log_checkpoints = off
timezone = 'UTC'
`

const temporarySettings = `fsync = off
full_page_writes = off
synchronous_commit = off
wal_init_zero = off
max_wal_size = 256MB
max_connections = 300
`

// cluster is a Postgres data directory and what it takes to run it.
type cluster struct {
	dir       string
	temporary bool

	bin             string
	releaseBinaries func() error
	account         account
	password        string
	socketDir       string
	stopBy          time.Time // set before the context of its launch ends
}

func (c *cluster) path(elem ...string) string {
	return filepath.Join(c.dir, filepath.Join(elem...))
}

func (c *cluster) url() string {
	query := url.Values{"host": {c.socketDir}, "port": {"5432"}, "sslmode": {"disable"}}
	u := url.URL{Scheme: "postgres", User: url.UserPassword(role, c.password), Path: "/postgres", RawQuery: query.Encode()}
	return u.String()
}

// scratch lists the directories to delete once the server has stopped for good.
func (c *cluster) scratch() []string {
	var dirs []string
	if c.socketDir != "" {
		dirs = append(dirs, c.socketDir)
	}
	if c.temporary {
		dirs = append(dirs, c.dir)
	}
	return dirs
}

// prepare makes everything that launch needs.
func (c *cluster) prepare(ctx context.Context) error {
	version, err := os.ReadFile(c.path(dataDir, "PG_VERSION"))
	fresh := errors.Is(err, fs.ErrNotExist)
	if err != nil && !fresh {
		return err
	}
	if c.bin, c.releaseBinaries, err = binaries(ctx, strings.TrimSpace(string(version))); err != nil {
		return err
	}
	if c.account, err = accountFor(c); err != nil {
		return err
	}
	if fresh {
		if err := c.create(ctx); err != nil {
			return err
		}
	}
	password, err := os.ReadFile(c.path(passwordFile))
	if err != nil {
		return err
	}
	c.password = strings.TrimSpace(string(password))
	if c.socketDir, err = os.MkdirTemp(socketParent(), "tailgate-"); err != nil {
		return err
	}
	// The last run's log says why it ended; older ones would only pile up.
	if err := os.Rename(c.path(logFile), c.path(logFile+".old")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(c.account.own(c.socketDir), c.writeSettings(), c.write(urlFile, c.url()+"\n"))
}

func (c *cluster) create(ctx context.Context) error {
	lease, err := c.claim(ctx)
	if err != nil {
		return err
	}
	defer lease.close()
	staging := c.path(stagingDir)
	err = errors.Join(os.RemoveAll(staging), os.Mkdir(staging, 0o700), c.account.own(staging), c.write(passwordFile, rand.Text()+"\n"))
	if err != nil {
		return err
	}
	initdb := lease.command("initdb", "--pgdata", lease.path(stagingDir), "--username", role, "--pwfile", lease.path(passwordFile),
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C")
	if c.temporary {
		initdb.Args = append(initdb.Args, "--no-sync")
	}
	if output, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, lastLines(output))
	}
	return os.Rename(staging, c.path(dataDir))
}

func (c *cluster) writeSettings() error {
	quoted := strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(c.socketDir)
	text := settings + `unix_socket_directories = '"` + quoted + "\"'\n"
	if c.temporary {
		text += temporarySettings
	}
	return c.write(settingsFile, text)
}

// write stores a file that only Postgres's account can read.
func (c *cluster) write(name, text string) error {
	file, err := os.OpenFile(c.path(name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if name == passwordFile && !c.temporary { // the data is useless without it
		err = errors.Join(err, file.Sync())
	}
	return errors.Join(err, file.Close(), c.account.own(file.Name()))
}

// checkRoom returns the error of a full disk, of which Postgres cannot tell its log.
func (c *cluster) checkRoom() error {
	defer os.Remove(c.path("room"))
	return os.WriteFile(c.path("room"), make([]byte, 64<<10), 0o600)
}

// lastLines returns the end of a program's output, where its error is.
func lastLines(output []byte) string {
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	return strings.Join(lines[max(len(lines)-6, 0):], "\n")
}
