package socket

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"golang.org/x/net/nettest"
)

func connect() (accepted, dialled net.Conn, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, nil, err
	}
	defer listener.Close()
	if dialled, err = net.Dial("tcp", listener.Addr().String()); err != nil {
		return nil, nil, nil, err
	}
	accepted, err = DirectListener{listener}.Accept()
	return accepted, dialled, func() { _, _ = accepted.Close(), dialled.Close() }, err
}

func mustConnect(t *testing.T) (direct, plain net.Conn) {
	direct, plain, stop, err := connect()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return direct, plain
}

func TestADirectConnectionKeepsTheContractOfAny(t *testing.T) {
	nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
		direct, plain, stop, err := connect()
		return direct, Direct(plain), stop, err
	})
}

func TestWritesThatTheSocketTakesInPartsArriveWhole(t *testing.T) {
	direct, plain := mustConnect(t)
	want := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	go func() {
		defer direct.Close()
		for part := range slices.Chunk(want, 60_000) {
			if n, err := direct.Write(part); n != len(part) || err != nil {
				t.Errorf("wrote %d of %d bytes: %v", n, len(part), err)
			}
		}
	}()
	var got bytes.Buffer
	if _, err := io.CopyBuffer(struct{ io.Writer }{&got}, struct{ io.Reader }{plain}, make([]byte, 100)); err != nil || !bytes.Equal(got.Bytes(), want) {
		t.Errorf("%d bytes came, or differ: %v", got.Len(), err)
	}
}

func TestFailuresAreThoseOfPackageNet(t *testing.T) {
	describe := func(n int, err error) string {
		if op, ok := errors.AsType[*net.OpError](err); ok {
			return fmt.Sprintf("%d %s %s %T %[4]v %v", n, op.Op, op.Net, op.Err, op.Timeout())
		}
		return fmt.Sprint(n, err)
	}
	for name, fault := range map[string]func(own, other net.Conn) error{
		"closed":    func(own, _ net.Conn) error { return own.Close() },
		"hung up":   func(_, other net.Conn) error { return other.Close() },
		"timed out": func(own, _ net.Conn) error { return own.SetDeadline(time.Now()) },
		"reset": func(_, other net.Conn) error {
			return errors.Join(other.(interface{ SetLinger(int) error }).SetLinger(0), other.Close())
		},
	} {
		outcome := func(own, other net.Conn) [2]string {
			if err := fault(own, other); err != nil {
				t.Fatal(err)
			}
			return [2]string{describe(own.Read(make([]byte, 1))), describe(own.Write([]byte("x")))}
		}
		direct, plain := mustConnect(t)
		if got, want := outcome(mustConnect(t)), outcome(plain, direct); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
