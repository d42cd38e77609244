// Package sharedtest finds recorded streams and public latency files, which
// belong to other people and so are kept in a "shared" folder beside the clone.
package sharedtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Path returns the path of a shared file. It skips the test only when the whole
// folder is absent.
func Path(tb testing.TB, name string) string {
	tb.Helper()
	goMod, err := exec.CommandContext(tb.Context(), "go", "env", "GOMOD").Output()
	if err != nil {
		tb.Fatal(err)
	}
	folder := filepath.Join(filepath.Dir(string(goMod)), "..", "shared")
	if _, err := os.Stat(folder); err != nil {
		tb.Skipf("no third-party test data beside the clone: %v", err)
	}
	return filepath.Join(folder, filepath.FromSlash(name))
}
