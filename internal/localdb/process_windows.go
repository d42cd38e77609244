package localdb

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// account is empty: pg_ctl and initdb give up an administrator's rights themselves.
type account struct{}

func accountFor(*cluster) (account, error) { return account{}, nil }

func (account) own(string) error { return nil }

// lease is the right to run Postgres's programs on a cluster.
type lease struct{ *cluster }

// claim stops a server that outlived its owner.
func (c *cluster) claim(context.Context) (*lease, error) {
	l := &lease{c}
	if c.postmaster().pid != 0 {
		_ = l.stopper("fast")() // fails when the file is stale, which Postgres sorts out itself
	}
	return l, nil
}

func (*lease) close() {}

func (l *lease) command(program string, args ...string) *exec.Cmd {
	const noWindow = 0x08000000 // a console of its own keeps Ctrl-C away: the journal has yet to drain
	cmd := exec.Command(filepath.Join(l.bin, program), args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: noWindow}
	return cmd
}

func (l *lease) stopper(mode string) func() error {
	return func() error { return l.command("pg_ctl", "stop", "--pgdata", l.path(dataDir), "--mode", mode).Run() }
}

func (l *lease) spawn() (*server, error) {
	start := l.command("pg_ctl", "start", "--wait", "--timeout", "3600", "--pgdata", l.path(dataDir), "--log", l.path(logFile),
		"--options", `-c "config_file=`+filepath.ToSlash(l.path(settingsFile))+`"`)
	if err := start.Run(); err != nil {
		return nil, fmt.Errorf("pg_ctl start: %w; see %s", err, l.path(logFile))
	}
	process, err := os.FindProcess(l.postmaster().pid)
	if err != nil {
		return nil, err
	}
	running := &server{exited: make(chan struct{}), stoppers: []func() error{l.stopper("fast"), l.stopper("immediate")}}
	go func() {
		_, _ = process.Wait() // the log says why
		close(running.exited)
	}()
	return running, nil
}

func socketParent() string { return os.TempDir() }
