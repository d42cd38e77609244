package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// SharedPath finds a recorded stream or a public latency file. These belong to
// other people, and so are kept in a "shared" folder beside the clone. It skips
// the test only when the whole folder is absent.
func SharedPath(tb testing.TB, name string) string {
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
