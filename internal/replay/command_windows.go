package replay

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// shell hands the line over as it is, since cmd.exe has its own rules for quotes.
func shell(ctx context.Context, line string) *exec.Cmd {
	process := exec.CommandContext(ctx, "cmd.exe")
	process.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + line + `"`}
	return process
}

func killTree(process *os.Process) error {
	// Once the process has been waited for, its number may be another's.
	if err := process.WithHandle(func(uintptr) {}); err != nil {
		return os.ErrProcessDone
	}
	return exec.Command("taskkill", "/t", "/f", "/pid", strconv.Itoa(process.Pid)).Run()
}
