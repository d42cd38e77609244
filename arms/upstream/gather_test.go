package upstream

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"testing"
)

// A net.Pipe hands each write to one read, and takes none before it is read.
func gatheringPipe(t *testing.T) (ours *gatheringConn, theirs net.Conn) {
	near, far := net.Pipe()
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return &gatheringConn{Conn: near}, far
}

func TestGatheredWritesArriveWholeAndInOrder(t *testing.T) {
	ours, theirs := gatheringPipe(t)
	source := rand.NewChaCha8([32]byte{})
	want := make([]byte, 40*gatherBytes)
	_, _ = source.Read(want)
	go func() {
		for r, rest := rand.New(source), want; len(rest) > 0; {
			part := rest[:min(len(rest), r.IntN(1<<r.IntN(19)))]
			if n, err := ours.Write(part); n != len(part) || err != nil {
				t.Errorf("wrote %d of %d bytes: %v", n, len(part), err)
			}
			rest = rest[len(part):]
		}
	}()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(theirs, got); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the bytes differ: %v", err)
	}
}

func TestWritesThatWaitLeaveTogether(t *testing.T) {
	ours, theirs := gatheringPipe(t)
	got := make([]byte, 100)
	_, _ = ours.Write([]byte("12"))
	_, _ = theirs.Read(got[:1]) // so that this send is under way
	_, _ = ours.Write([]byte("head, "))
	_, _ = ours.Write([]byte("body"))
	_, _ = theirs.Read(got)
	if n, _ := theirs.Read(got); string(got[:n]) != "head, body" {
		t.Errorf("the next write was %q", got[:n])
	}
}

func TestAWriterWaitsForASlowReaderAndLearnsOfItsEnd(t *testing.T) {
	ours, theirs := gatheringPipe(t)
	go func() {
		_, _ = theirs.Read(make([]byte, 1))
		_ = theirs.Close()
	}()
	if n, err := ours.Write(make([]byte, 10*gatherBytes)); n > 2*gatherBytes || !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("%d bytes were taken: %v", n, err)
	}
}
