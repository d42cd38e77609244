package recorder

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
		data = appendFrame(data, func(b []byte) []byte { return append(b, record...) })
	}
	return data
}

// into keeps each record that it is given.
func into(records *[]string) func([]byte) bool {
	return func(data []byte) bool {
		*records = append(*records, string(data))
		return true
	}
}

func mustOpenJournal(t *testing.T, dir string) *journal {
	t.Helper()
	j, err := openJournal(dir)
	must(t, err)
	t.Cleanup(func() { j.close() })
	return j
}

// expect reads and releases all that the journal holds.
func expect(t *testing.T, j *journal, want ...string) {
	t.Helper()
	var got []string
	var damaged int
	for _, s := range j.takeSealed() {
		n, err := j.read(s, into(&got))
		must(t, errors.Join(err, j.release(s)))
		damaged += n.stretches
	}
	if !slices.Equal(got, want) || damaged > 0 {
		t.Fatalf("read %.20q with %d damaged, want %.20q", got, damaged, want)
	}
}

func TestUnreleasedRecordsComeBackInOrder(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "notes.log"), []byte("not a segment"), 0o600))
	j := mustOpenJournal(t, dir)
	must(t, j.append(frames("released"), unlimited))
	must(t, j.release(j.takeSealed()[0]))
	want := []string{"first", strings.Repeat("x", segmentBytes), "", "last"}
	for _, record := range want {
		must(t, j.append(frames(record), unlimited))
	}
	must(t, j.close())

	j = mustOpenJournal(t, dir)
	if got, want := j.bytes.Load(), int64(len(frames(want...))); got != want || len(j.unseen) != 2 {
		t.Errorf("%d bytes in %d segments, want %d in 2", got, len(j.unseen), want)
	}
	must(t, j.append(frames("after"), unlimited))
	expect(t, j, append(want, "after")...)
}

func TestAFullJournalTakesNothingUntilReleased(t *testing.T) {
	j := mustOpenJournal(t, t.TempDir())
	limit := int64(len(frames("a", "b")))
	must(t, j.append(frames("a"), limit))
	if err := j.append(frames("b", "c"), limit); !errors.Is(err, ErrFull) {
		t.Fatalf("got %v, want ErrFull", err)
	}
	expect(t, j, "a")
	must(t, j.append(frames("b", "c"), limit))
	expect(t, j, "b", "c")
}

func TestTwoProcessesCannotShareAJournal(t *testing.T) {
	dir := t.TempDir()
	first := mustOpenJournal(t, dir)
	if _, err := openJournal(dir); err == nil || !strings.Contains(err.Error(), "another server") {
		t.Fatalf("the second Open gave %v", err)
	}
	must(t, first.close())
	mustOpenJournal(t, dir)
	if first.append(frames("late"), unlimited) == nil {
		t.Error("a closed journal took a record")
	}
}

func TestADeletedSegmentReadsAsDamage(t *testing.T) {
	j := mustOpenJournal(t, t.TempDir())
	must(t, j.append(frames("gone"), unlimited))
	segment := j.takeSealed()[0]
	must(t, os.Remove(j.path(segment)))
	var intact []string
	damaged, err := j.read(segment, into(&intact))
	must(t, err)
	if len(intact) != 0 || damaged.stretches != 1 {
		t.Errorf("read %q and %d damaged", intact, damaged)
	}
	must(t, j.release(segment))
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
		var got []string
		damaged := readFrames(data, into(&got)).stretches
		if !slices.Equal(got, want) || (damaged > 0) != (len(frames(want...)) < len(data)) {
			t.Fatalf("read %q with %d damaged, want %q", got, damaged, want)
		}
	})
}
