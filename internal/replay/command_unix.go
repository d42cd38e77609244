//go:build unix

package replay

import (
	"context"
	"os"
	"os/exec"
	"syscall"
)

// shell runs a line in a process group of its own, so that its children can be found.
func shell(ctx context.Context, line string) *exec.Cmd {
	process := exec.CommandContext(ctx, "/bin/sh", "-c", line)
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return process
}

func killTree(process *os.Process) error { return syscall.Kill(-process.Pid, syscall.SIGKILL) }
