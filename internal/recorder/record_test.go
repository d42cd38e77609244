package recorder

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/journal"
)

// The call is made by reflection, so a field added to it fails here until the journal keeps it.
func TestEveryFieldOfACallSurvivesTheJournal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		call := rapid.Make[arms.Call]().Draw(t, "call")
		call.StartedAt = rapid.SampledFrom([]time.Time{{}, time.Unix(0, 0), time.Unix(7e9, 999_999_999)}).Draw(t, "start")
		for data := range journal.Records(frameCall(nil, flightEnd, -1<<62, &call)) {
			var got record
			if !got.decode(data) || got.kind != flightEnd || got.experiment != -1<<62 {
				t.Fatalf("decoded %+v", got)
			}
			if diff := cmp.Diff(call, got.call, cmpopts.EquateEmpty(), cmp.Comparer(same[int64]), cmp.Comparer(same[float64])); diff != "" {
				t.Fatal(diff)
			}
			if got.decode(data[:rapid.IntRange(0, len(data)-1).Draw(t, "cut")]) {
				t.Fatal("a part of a record was accepted")
			}
		}
	})
}

func same[T int64 | float64](a, b arms.Maybe[T]) bool { return a == b || !a.Known && !b.Known }

func FuzzDecodeNeverPanics(f *testing.F) {
	f.Add(appendCall([]byte{byte(flightEnd), 2}, finish(running("id"))))
	f.Add([]byte("\x02\x02\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var r record
		if r.decode(data) && r.decode(append(data[:len(data):len(data)], 0)) {
			t.Error("a record was accepted with a byte too many")
		}
	})
}
