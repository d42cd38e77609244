//go:build unix

package localdb

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// lease is the right to run Postgres's programs on a cluster. They inherit its
// locked file, and so do their children. The lock is therefore free exactly
// when all of them have gone, which no process id can tell.
type lease struct {
	*cluster
	directory, lock *os.File
}

// claim waits until nothing of an earlier run is left.
func (c *cluster) claim(ctx context.Context) (*lease, error) {
	directory, dirErr := os.Open(c.dir)
	lock, lockErr := os.OpenFile(c.path("running.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	l := &lease{cluster: c, directory: directory, lock: lock}
	err := errors.Join(dirErr, lockErr)
	if err == nil {
		err = l.acquire(ctx)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *lease) acquire(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("processes of an earlier Postgres are still running there"))
	defer cancel()
	for {
		err := syscall.Flock(int(l.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			// These are stale, but Postgres would believe them if their process id has been reused.
			return errors.Join(os.RemoveAll(l.cluster.path(dataDir, "postmaster.pid")), l.removeSocketLock())
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return fmt.Errorf("lock %s: %w", l.lock.Name(), err)
		}
		l.stopOrphan()
		if err := sleep(ctx, 4*pollPause); err != nil {
			return err
		}
	}
}

func (l *lease) removeSocketLock() error {
	if l.socketDir == "" {
		return nil
	}
	return os.RemoveAll(filepath.Join(l.socketDir, socketName+".lock"))
}

const socketName = ".s.PGSQL.5432"

// stopOrphan stops a postmaster that has outlived both its owner and its
// watchdog. That it answers on its socket shows that the id is still its own.
func (l *lease) stopOrphan() {
	orphan := l.postmaster()
	if orphan.pid <= 0 || orphan.status == "stopping" {
		return
	}
	if conn, err := net.DialTimeout("unix", filepath.Join(orphan.socketDir, socketName), time.Second); err == nil {
		conn.Close()
		_ = syscall.Kill(orphan.pid, syscall.SIGINT) // if it fails, acquire gives up in time
	}
}

func (l *lease) close() {
	l.directory.Close()
	l.lock.Close()
}

// path names a file of the cluster for Postgres's programs. Through the
// inherited descriptor the name is short, and needs no right to enter the
// directory's parents.
func (l *lease) path(name string) string {
	if _, err := os.Stat("/proc/self/fd"); errors.Is(err, fs.ErrNotExist) {
		return l.cluster.path(name)
	}
	return "/proc/self/fd/3/" + name
}

func (l *lease) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(l.bin, program), args...)
	cmd.Dir = "/"
	cmd.Env = environment()
	cmd.ExtraFiles = []*os.File{l.directory, l.lock}
	// A session of its own keeps a terminal's Ctrl-C away: the journal has yet to drain.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: l.account.credential}
	return cmd
}

// spawn runs the postmaster as a child, so that its death is seen at once.
func (l *lease) spawn() (*server, error) {
	log, err := os.OpenFile(l.cluster.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := l.command("postgres", "-D", l.path(dataDir), "-c", "config_file="+l.path(settingsFile))
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	dismiss, err := watch(cmd.Process.Pid, l.scratch())
	if err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	running := &server{exited: make(chan struct{})}
	signals := []os.Signal{syscall.SIGINT, syscall.SIGQUIT} // Postgres's fast and immediate shutdowns
	if l.temporary {
		signals = signals[1:]
	}
	for _, signal := range signals {
		running.stoppers = append(running.stoppers, func() error {
			return errors.Join(cmd.Process.Signal(signal), cmd.Process.Signal(syscall.SIGCONT))
		})
	}
	go func() {
		_ = cmd.Wait() // the log says why
		dismiss()
		close(running.exited)
	}()
	return running, nil
}

// watchdog waits for a line from us. End of file instead means that we died,
// however that came about, and it cleans up in our place.
const watchdog = `trap '' HUP INT TERM
read -r dismissed && exit
kill -INT "$1"; kill -CONT "$1"; shift
sleep 2; rm -rf "$@"`

// watch sees to it that process pid and the scratch directories do not outlive
// this program.
func watch(pid int, scratch []string) (dismiss func(), err error) {
	cmd := exec.Command("/bin/sh", append([]string{"-c", watchdog, "tailgate-postgres-watchdog", strconv.Itoa(pid)}, scratch...)...)
	cmd.Dir = "/"
	cmd.Env = environment()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	return func() {
		fmt.Fprintln(lifeline)
		_ = cmd.Wait() // an error means that it has gone already
	}, nil
}

// environment keeps provider keys and PG variables from Postgres. On macOS it
// refuses to start without a locale.
func environment() []string {
	env := []string{"LC_ALL=C"}
	for _, name := range []string{"PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// socketParent is /tmp where it can be written: a socket's path is limited to
// about 100 bytes, and TMPDIR may be long, or closed to Postgres's account.
func socketParent() string {
	const writable = 2
	if syscall.Access("/tmp", writable) == nil {
		return "/tmp"
	}
	return os.TempDir()
}
