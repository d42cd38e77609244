//go:build unix

package journal

import (
	"strings"
	"syscall"
	"testing"
)

// A limit on file size fails a write part-way, as a full disk does.
func TestAWriteCutShortLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	j := mustOpen(t, dir)
	must(t, j.Append(frames("before"), unlimited))

	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: usual.Max}))
	err := j.Append(frames("fits", strings.Repeat("x", 1<<20)), unlimited)
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	if err == nil {
		t.Fatal("the write did not fail")
	}

	must(t, j.Append(frames("after"), unlimited))
	must(t, j.Close())
	expect(t, mustOpen(t, dir), "before", "after")
}
