// Package sharedtest finds recorded streams and public latency files, which
// belong to other people and so are kept in a "shared" folder beside the clone.
package sharedtest

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Path returns the path of a shared file. It skips the test only when the whole
// folder is absent.
func Path(tb testing.TB, name string) string {
	tb.Helper()
	_, thisFile, _, _ := runtime.Caller(0)
	folder := filepath.Join(filepath.Dir(thisFile), "..", "..", "..", "shared")
	if _, err := os.Stat(folder); err != nil {
		tb.Skipf("no third-party test data beside the clone: %v", err)
	}
	return filepath.Join(folder, filepath.FromSlash(name))
}
