package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestTheDemoShowsAWinnerAndBothTrapsAndLeavesNothingBehind(t *testing.T) {
	if testing.Short() {
		t.Skip("the demo's traffic takes 20 seconds, and runs the same binary either way")
	}
	scratch := t.TempDir()
	result := finish(t, command(scratch, []string{"TMPDIR=" + scratch}, "demo", "--exit")).expect(t, 0, "simulated", "Sending calls")
	winner, trap, _ := strings.Cut(result.stdout, "The trap")
	trap, twin, _ := strings.Cut(trap, "Its twin")
	for text, parts := range map[string][]string{
		winner: {"Ship concise"},
		trap:   {"Reject small-model", "mismatch from timeouts", "Finished calls alone would have called small-model"},
		twin:   {"Reject quick-model", "making more calls", "it would read:\nShip quick-model"},
	} {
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
