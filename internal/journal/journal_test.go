package journal

import (
	"bytes"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const unlimited = math.MaxInt64

func frames(records ...string) (data []byte) {
	for _, record := range records {
		data = Frame(data, func(b []byte) []byte { return append(b, record...) })
	}
	return data
}

func parse(data []byte) (intact []string, damaged int) {
	for record, ok := range Records(data) {
		if ok {
			intact = append(intact, string(record))
		} else {
			damaged++
		}
	}
	return intact, damaged
}

func mustOpen(t *testing.T, dir string) *Journal {
	t.Helper()
	j, err := Open(dir)
	must(t, err)
	t.Cleanup(func() { j.Close() })
	return j
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect reads and releases all that the journal holds.
func expect(t *testing.T, j *Journal, want ...string) {
	t.Helper()
	var all []byte
	for _, segment := range j.Seal() {
		data, err := j.Read(segment, nil)
		must(t, errors.Join(err, j.Release(segment)))
		all = append(all, data...)
	}
	if got, damaged := parse(all); !slices.Equal(got, want) || damaged > 0 {
		t.Fatalf("read %.20q with %d damaged, want %.20q", got, damaged, want)
	}
}

func TestUnreleasedRecordsComeBackInOrder(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "notes.log"), []byte("not a segment"), 0o600))
	j := mustOpen(t, dir)
	must(t, j.Append(frames("released"), unlimited))
	must(t, j.Release(j.Seal()[0]))
	want := []string{"first", strings.Repeat("x", segmentBytes), "", "last"}
	for _, record := range want {
		must(t, j.Append(frames(record), unlimited))
	}
	must(t, j.Close())

	j = mustOpen(t, dir)
	if got, want := j.Bytes(), int64(len(frames(want...))); got != want || len(j.segments) != 2 {
		t.Errorf("%d bytes in %d segments, want %d in 2", got, len(j.segments), want)
	}
	must(t, j.Append(frames("after"), unlimited))
	expect(t, j, append(want, "after")...)
}

func TestAFullJournalTakesNothingUntilReleased(t *testing.T) {
	j := mustOpen(t, t.TempDir())
	limit := int64(len(frames("a", "b")))
	must(t, j.Append(frames("a"), limit))
	if err := j.Append(frames("b", "c"), limit); !errors.Is(err, ErrFull) {
		t.Fatalf("got %v, want ErrFull", err)
	}
	expect(t, j, "a")
	must(t, j.Append(frames("b", "c"), limit))
	expect(t, j, "b", "c")
}

func TestTwoProcessesCannotShareAJournal(t *testing.T) {
	dir := t.TempDir()
	first := mustOpen(t, dir)
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "another server") {
		t.Fatalf("the second Open gave %v", err)
	}
	must(t, first.Close())
	mustOpen(t, dir)
	if first.Append(frames("late"), unlimited) == nil {
		t.Error("a closed journal took a record")
	}
}

func TestADeletedSegmentReadsAsDamage(t *testing.T) {
	j := mustOpen(t, t.TempDir())
	must(t, j.Append(frames("gone"), unlimited))
	segment := j.Seal()[0]
	must(t, os.Remove(j.path(segment)))
	data, err := j.Read(segment, frames("stale content of the buffer"))
	must(t, err)
	if intact, damaged := parse(data); len(intact) != 0 || damaged != 1 {
		t.Errorf("read %q and %d damaged", intact, damaged)
	}
	must(t, j.Release(segment))
}

func TestDamageCostsOnlyTheRecordsItTouches(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		record := rapid.OneOf(rapid.String(), rapid.Just(marker+marker))
		records := rapid.SliceOfN(record, 1, 20).Draw(t, "records")
		whole := frames(records...)
		data := bytes.Clone(whole)
		for _, at := range rapid.SliceOfN(rapid.IntRange(0, len(data)-1), 0, 4).Draw(t, "flips") {
			data[at] ^= rapid.ByteMin(1).Draw(t, "bits")
		}
		data = data[:len(data)-rapid.IntRange(0, len(data)).Draw(t, "torn")]

		var want []string
		at := 0
		for _, record := range records {
			end := at + headerSize + len(record)
			if end <= len(data) && bytes.Equal(data[at:end], whole[at:end]) {
				want = append(want, record)
			}
			at = end
		}
		got, damaged := parse(data)
		if !slices.Equal(got, want) || (damaged > 0) != (len(frames(want...)) < len(data)) {
			t.Fatalf("read %q with %d damaged, want %q", got, damaged, want)
		}
	})
}
