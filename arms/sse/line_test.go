package sse

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestALineEndsAtItsFirstCROrLFHoweverLongItIs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		data := bytes.Repeat([]byte("x"), 1+random.IntN(1600))
		for range random.IntN(4) {
			data[random.IntN(len(data))] = "\r\n"[random.IntN(2)]
		}
		if got, want := indexNewline(data), bytes.IndexAny(data, "\r\n"); got != want {
			t.Fatalf("got %d, want %d in %q", got, want, data)
		}
	}
}
