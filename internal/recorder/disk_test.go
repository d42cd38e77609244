//go:build unix

package recorder

import (
	"strings"
	"syscall"
	"testing"
)

// A limit on file size fails a write part-way, as a full disk does.
func TestAWriteCutShortLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	j := mustOpenJournal(t, dir)
	must(t, j.append(frames("before"), unlimited))

	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: usual.Max}))
	err := j.append(frames("fits", strings.Repeat("x", 1<<20)), unlimited)
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	if err == nil {
		t.Fatal("the write did not fail")
	}

	must(t, j.append(frames("after"), unlimited))
	must(t, j.close())
	expect(t, mustOpenJournal(t, dir), "before", "after")
}
