package localdb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	pollPause = 5 * time.Millisecond
	stopGrace = 20 * time.Second // for a clean shutdown
	// immediateWait covers the five seconds after which an immediate shutdown kills hung processes.
	immediateWait = 6 * time.Second
)

// server is one run of the postmaster.
type server struct {
	exited chan struct{}
	// stoppers ask it to stop, each more harshly than the last.
	stoppers []func() error
}

// launch starts a server and waits until it takes connections. That has no
// limit but ctx, because recovery after a crash takes as long as it takes.
func (c *cluster) launch(ctx context.Context) (*server, error) {
	lease, err := c.claim(ctx)
	if err != nil {
		return nil, err
	}
	defer lease.close()
	running, err := lease.spawn()
	if err != nil {
		return nil, err
	}
	for c.postmaster().status != "ready" {
		select {
		case <-running.exited:
			log, _ := os.ReadFile(c.path(logFile)) // without it, the message only says less
			return nil, errors.Join(fmt.Errorf("postgres exited:\n%s", lastLines(log)), c.checkRoom())
		case <-ctx.Done():
			return nil, errors.Join(context.Cause(ctx), running.stop(c.stopBy))
		case <-time.After(pollPause):
		}
	}
	return running, nil
}

func (s *server) stop(deadline time.Time) error {
	var errs []error
	for i, stop := range s.stoppers {
		errs = append(errs, stop())
		wait := time.Until(deadline)
		if i < len(s.stoppers)-1 {
			wait = min(max(wait-immediateWait, time.Second/2), stopGrace)
		}
		select {
		case <-s.exited:
			return nil
		case <-time.After(wait):
		}
	}
	return errors.Join(append(errs, errors.New("the embedded Postgres has been told to stop, and has not yet"))...)
}

// postmaster is what a server says of itself in postmaster.pid.
type postmaster struct {
	pid       int
	socketDir string
	status    string
}

// postmaster is zero while the file is missing or incomplete. The line numbers
// are those of Postgres's pidfile.h.
func (c *cluster) postmaster() postmaster {
	text, _ := os.ReadFile(c.path(dataDir, "postmaster.pid"))
	lines := strings.Split(string(text), "\n")
	if len(lines) < 8 {
		return postmaster{}
	}
	pid, _ := strconv.Atoi(strings.TrimSpace(lines[0]))
	return postmaster{pid: pid, socketDir: lines[4], status: strings.TrimSpace(lines[7])}
}
