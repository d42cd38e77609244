package view

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func TestARewrittenPhraseIsOneChange(t *testing.T) {
	want := []Piece{{Text: "Please "}, {Text: "explain every step.", Removed: true}, {Text: "be very brief.", Added: true}, {Text: "\nCite it."}}
	if diff := cmp.Diff(want, diff("Please explain every step.\nCite it.", "Please be very brief.\nCite it.")); diff != "" {
		t.Error(diff)
	}
}

func TestADiffHoldsBothTexts(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("abé \n")), 0, 200, -1)
	rapid.Check(t, func(t *rapid.T) {
		want, got := [2]string{text.Draw(t, "before"), text.Draw(t, "after")}, [2]string{}
		for _, piece := range diff(want[0], want[1]) {
			if !piece.Added {
				got[0] += piece.Text
			}
			if !piece.Removed {
				got[1] += piece.Text
			}
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestAChangeInAHugePromptIsShownWithLittleAroundIt(t *testing.T) {
	half := strings.Repeat("déjà vu ", 50_000)
	pieces := diff(half+"old "+half, half+"new "+half)
	if len(pieces) != 4 || pieces[1].Text != "old" || pieces[2].Text != "new" {
		t.Fatalf("%d pieces: %.200v", len(pieces), pieces)
	}
	if context := pieces[0].Text; len(context) > 2*longestContext || !utf8.ValidString(context) {
		t.Errorf("context = %.2000q", context)
	}
}
