package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestTheDemoShowsAWinnerAndTheTrapAndLeavesNothingBehind(t *testing.T) {
	if testing.Short() {
		t.Skip("the demo's traffic takes 20 seconds, and runs the same binary either way")
	}
	scratch := t.TempDir()
	result := finish(t, command(scratch, []string{"TMPDIR=" + scratch}, "demo", "--exit")).expect(t, 0, "simulated", "Sending calls")
	winner, trap, _ := strings.Cut(result.stdout, "The trap")
	for text, parts := range map[string][]string{winner: {"concise is faster"}, trap: {"small-model is slower", "mismatch from timeouts", "Finished calls alone would have called small-model"}} {
		for _, part := range parts {
			if !strings.Contains(text, part) {
				t.Errorf("want %q in:\n%s", part, text)
			}
		}
	}
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v %v", left, err)
	}
}
