package view

import (
	"strings"
	"unicode"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/tailgate-ab/tailgate/internal/phrase"
)

// The most bytes shown of text that stays, and of one change. A prompt may be a
// megabyte, and the page is fetched every few seconds.
const (
	longestContext = 600
	longestChange  = 6000
	longestDiff    = 24000
)

// Piece is a run of text in a diff.
type Piece struct {
	Text           string
	Removed, Added bool
}

// words cuts text into runs of space and runs of anything else.
func words(text string) (runs []string) {
	start, inSpace := 0, false
	for i, r := range text {
		if unicode.IsSpace(r) != inSpace {
			runs, start, inSpace = append(runs, text[start:i]), i, !inSpace
		}
	}
	return append(runs, text[start:])
}

// diff compares by words.
func diff(before, after string) (pieces []Piece) {
	room := longestDiff
	add := func(piece Piece, limit int) {
		if piece.Text != "" && room > 0 {
			piece.Text = abridged(piece.Text, limit)
			pieces = append(pieces, piece)
			if room -= len(piece.Text); room <= 0 {
				pieces = append(pieces, Piece{Text: " [… the rest is in the experiment's settings]"})
			}
		}
	}
	old, fresh, done := words(before), words(after), 0
	for _, edit := range joinEdits(lcs.DiffLines(old, fresh), old) {
		add(Piece{Text: strings.Join(old[done:edit.Start], "")}, longestContext)
		add(Piece{Text: strings.Join(old[edit.Start:edit.End], ""), Removed: true}, longestChange)
		add(Piece{Text: strings.Join(fresh[edit.ReplStart:edit.ReplEnd], ""), Added: true}, longestChange)
		done = edit.End
	}
	add(Piece{Text: strings.Join(old[done:], "")}, longestContext)
	return pieces
}

// joinEdits makes one edit of those with only a space between, so that a
// rewritten sentence reads as a sentence.
func joinEdits(edits []lcs.Diff, old []string) (joined []lcs.Diff) {
	for _, edit := range edits {
		last := len(joined) - 1
		if last >= 0 && strings.TrimSpace(strings.Join(old[joined[last].End:edit.Start], "")) == "" {
			joined[last].End, joined[last].ReplEnd = edit.End, edit.ReplEnd
		} else {
			joined = append(joined, edit)
		}
	}
	return joined
}

// abridged keeps both ends of a long text.
func abridged(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head, tail := strings.ToValidUTF8(text[:limit/2], ""), strings.ToValidUTF8(text[len(text)-limit/2:], "")
	return head + " [… " + phrase.Counted(int64(len(text)-len(head)-len(tail)), "byte") + " …] " + tail
}
