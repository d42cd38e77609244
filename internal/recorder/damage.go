package recorder

import (
	"context"
	"math"
)

// usualCallBytes is what the start and end of a proxied call take in the journal.
const usualCallBytes = 340

// density is how many records to store have come out of how many bytes.
type density struct{ records, bytes int64 }

func (n *density) add(data []byte) bool {
	if n.bytes += int64(headerSize + len(data)); kind(data[0]) != proxiedStart {
		n.records++
	}
	return true
}

// estimate returns how many records the damage took. One usual call stands in while nothing is intact.
func (n *density) estimate(d damage) float64 {
	return max(float64(d.stretches), float64(d.bytes)*float64(n.records+1)/float64(n.bytes+usualCallBytes))
}

// countDamage adds what damage took to the batches. It hides whose the records
// were, so they are shared out as the segment's intact ones are. If it has none,
// any running experiment may have lost them all.
func (f *flusher) countDamage(ctx context.Context, s *segment, d damage) error {
	records, intact := f.intact.estimate(d), map[[2]string]bool{} // one record may be in several batches
	f.log.Error("skipping damaged records in the journal", "segment", s.name, "bytes", d.bytes, "estimated_records", math.Round(records))
	f.dropped.Add(int64(math.Round(records)))
	for _, b := range f.batches {
		for r := range recordsOf(0, b) {
			intact[[2]string{kindNames[r.kind], r.call.ID}] = true
		}
	}
	if len(intact) > 0 {
		for _, b := range f.batches {
			if size(b) > 0 {
				b.Dropped += max(1, int64(math.Round(records*float64(size(b))/float64(len(intact)))))
			}
		}
		return nil
	}
	return f.retry(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, f.writeTimeout)
		defer cancel()
		running, err := f.db.Running(ctx)
		for _, experiment := range running {
			f.batches.add(&record{kind: dropNote, experiment: experiment, dropped: int64(math.Round(records))})
		}
		return err
	})
}
