package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// serving comes before a server's URL in its log.
const serving = "msg=serving url="

// process is a server that this program started.
type process struct {
	cmd    *exec.Cmd
	url    string
	logged chan struct{} // closed at the end of its log
}

// launch returns once the server says that it is serving. Its warnings and errors are passed on.
func launch(cmd *exec.Cmd) (*process, error) {
	log, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p, address := &process{cmd: cmd, logged: make(chan struct{})}, make(chan string, 1)
	go func() {
		defer close(p.logged)
		for lines := bufio.NewScanner(log); lines.Scan(); {
			if _, rest, ok := strings.Cut(lines.Text(), serving); ok {
				address <- strings.Fields(rest)[0]
			} else if !strings.Contains(lines.Text(), "level=INFO") {
				fmt.Fprintln(os.Stderr, lines.Text())
			}
		}
	}()
	select {
	case p.url = <-address:
		return p, nil
	case <-p.logged:
		return nil, errors.Join(fmt.Errorf("%s did not start", cmd.Path), cmd.Wait())
	}
}

func (p *process) stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	<-p.logged
	_ = p.cmd.Wait() // its log has said what went wrong
}

func (p *process) pid() string { return strconv.Itoa(p.cmd.Process.Pid) }

// execute runs a command to its end, discarding its results, and returns how long that took.
func execute(cmd *exec.Cmd) (time.Duration, error) {
	var complaint bytes.Buffer
	cmd.Stdout, cmd.Stderr = io.Discard, &complaint
	took, err := timed(cmd.Run)
	if err != nil {
		return took, fmt.Errorf("%.200s: %w\n%s", cmd, err, &complaint)
	}
	return took, nil
}

func timed(do func() error) (time.Duration, error) {
	start := time.Now()
	err := do()
	return time.Since(start), err
}

// cpu returns the time that a process has used, and if asked, its children too.
// A process that has just gone reads as 0, and is in its parent's figure.
func cpu(pid string, children bool) time.Duration {
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) == 0 {
		return 0
	}
	ticks := func(n int) time.Duration { // numbered as in proc(5)
		count, _ := strconv.Atoi(fields[n-3])
		return time.Duration(count) * 10 * time.Millisecond
	}
	used := ticks(14) + ticks(15)
	if children {
		used += ticks(16) + ticks(17)
		list, _ := os.ReadFile(filepath.Join("/proc", pid, "task", pid, "children"))
		for _, child := range strings.Fields(string(list)) {
			used += cpu(child, true)
		}
	}
	return used
}

// memory returns a line of a process's status in KiB: VmRSS now, or VmHWM at its peak.
func memory(pid, line string) (kib float64, err error) {
	status, err := os.ReadFile("/proc/" + pid + "/status")
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), line+":")
	_, err = fmt.Sscan(rest, &kib)
	return kib, err
}

func megabytes(kib float64) float64 { return kib * 1024 / 1e6 }
