package recorder

import (
	"encoding/hex"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/tailgate-ab/tailgate/arms"
)

func callDiff(want, got arms.Call) string {
	return cmp.Diff(want, got, cmpopts.EquateEmpty(), cmp.Comparer(same[int64]), cmp.Comparer(same[float64]))
}

func same[T int64 | float64](a, b arms.Maybe[T]) bool { return a == b || !a.Known && !b.Known }

// The call is made by reflection, so a field added to it fails here until the journal keeps it.
func TestEveryFieldOfACallSurvivesTheJournal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		call := rapid.Make[arms.Call]().Draw(t, "call")
		call.StartedAt = rapid.SampledFrom([]time.Time{{}, time.Unix(0, 0), time.Unix(7e9, 999_999_999)}).Draw(t, "start")
		parts := rapid.SliceOf(rapid.Make[arms.Part]()).Draw(t, "parts")
		data := (&record{kind: proxiedEnd, experiment: -1 << 62, call: call, parts: parts}).appendTo(nil)[headerSize:]
		data = append(data, rapid.SliceOf(rapid.Byte()).Draw(t, "fields of a later version")...)
		var got record
		if !got.decode(data) || got.kind != proxiedEnd || got.experiment != -1<<62 || !slices.Equal(got.parts, parts) {
			t.Fatalf("decoded %+v", got)
		}
		if diff := callDiff(call, got.call); diff != "" {
			t.Fatal(diff)
		}
	})
}

// firstRelease is a call's end and a note of three drops, as the first release wrote them.
const firstRelease = "ffc11ec64b16b0000000020e0469640e636f6e74726f6c14757365722d3831373233046f6b0869646c650873746f700a70726f78790a6770742d35" +
	"80c8ceb40d0a020404010001010000000000506a40010000000000c06c40019a99999999992340010000000000003f4001cdccccccccd0924001000000000070974001" +
	"000000000000e03f0100000000804f224101d80c01c8010180080128019003013e020c726567696f6e046575020c7365617263680000000000004440" +
	"ffc1409cf00003000000060e06"

func TestRecordsOfTheFirstReleaseAreReadWholeOrNotAtAll(t *testing.T) {
	want := finish(running("id"))
	want.StartedAt, want.Tags, want.Stages = time.Unix(1_800_000_000, 5), map[string]string{"region": "eu"}, map[string]float64{"search": 40}
	want.Deadline, want.Attempt, want.Flags, want.Noted = arms.IdleDeadline, 2, arms.PromptVaried, true
	want.FirstAnswer, want.E2E, want.Score = arms.Some(230.0), arms.Some(1500.0), arms.Some(0.5)
	want.CachedTokens, want.ReasoningTokens = arms.Some[int64](512), arms.Some[int64](20)
	data, err := hex.DecodeString(firstRelease)
	must(t, err)
	all := batches{}
	damaged := readFrames(data, (&decoder{into: all}).add).stretches
	b := all[7]
	if damaged != 0 || b == nil || len(b.Calls) != 1 || b.Dropped != 3 {
		t.Fatalf("read %+v with %d damaged", b, damaged)
	}
	if diff := callDiff(*want, b.Calls[0]); diff != "" {
		t.Error(diff)
	}
	readFrames(data, func(whole []byte) bool {
		for cut := range whole {
			if new(record).decode(whole[:cut]) {
				t.Errorf("%d of a record's %d bytes were accepted", cut, len(whole))
			}
		}
		return true
	})
}

func FuzzWhatDecodesCanBeWrittenAgain(f *testing.F) {
	f.Add((&record{kind: proxiedEnd, call: *finish(running("id"))}).appendTo(nil)[headerSize:])
	f.Add([]byte("\x02\x02\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var r, again record
		if r.decode(data) && (!again.decode(r.appendTo(nil)[headerSize:]) || again.call.ID != r.call.ID) {
			t.Errorf("%+v came back as %+v", r, again)
		}
	})
}
