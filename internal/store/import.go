package store

import (
	"context"
	"iter"

	"golang.org/x/sync/errgroup"

	"github.com/tailgate-ab/tailgate/arms"
)

// importChunk is how many calls of an import are held and stored at a time.
const importChunk = 5000

// Import stores all the calls or none, and returns how many were new. It adds
// phases, with the present set-up, until the experiment has those that the calls
// name. Other writes to the same experiment wait until it is done.
func (s *Store) Import(ctx context.Context, id int64, calls iter.Seq2[*arms.Call, error]) (added int64, err error) {
	named := false
	err = change(ctx, s.bulk, id, waitForLock, func(w *writer) error {
		if w.importing = true; w.batch == 1 {
			w.seen = make(seenIDs, seenIDWords)
		}
		job := importer{writer: w, folds: map[int]*segmentTallies{}}
		if err := job.run(ctx, calls); err != nil {
			return err
		}
		added, named = job.added, job.named
		return job.complete(ctx)
	})
	if err == nil && named { // in a batch of its own, since the import folded its calls as they came
		err = change(ctx, s.bulk, id, waitForLock, func(w *writer) (err error) {
			if w.turnIDs, err = collect[string](ctx, w.tx, `SELECT id FROM waiting_outcomes WHERE experiment_id = $1`, id); err != nil {
				return err
			}
			return w.passOnOutcomes(ctx)
		})
	}
	if err != nil {
		return 0, failed("import calls", err)
	}
	return added, nil
}

// seenIDs has a bit for each id's hash. An import into a new experiment then looks up only the ids that may have come before.
type seenIDs []uint64

const seenIDWords = 1 << 19 // 4 MB, with which 2 in 100 of a million new ids are looked up

// sift notes the ids, and returns those that it may have seen. A nil seenIDs may have seen any.
func (seen seenIDs) sift(ids []string) (maybe []string) {
	if seen == nil {
		return ids
	}
	for _, id := range ids {
		h := uint64(hash(id))
		word, bit := &seen[h/64%seenIDWords], uint64(1)<<(h%64)
		if *word&bit != 0 {
			maybe = append(maybe, id)
		}
		*word |= bit
	}
	return maybe
}

type importer struct {
	*writer
	added int64
	named bool                    // some call has a turn's id
	folds map[int]*segmentTallies // of the final rows added, by phase

	copying errgroup.Group // has the connection until it is waited for
}

func (job *importer) run(ctx context.Context, calls iter.Seq2[*arms.Call, error]) error {
	var chunk []arms.Call
	defer job.copying.Wait() //nolint:errcheck // it has nothing new to say after another error
	for call, err := range calls {
		if err == nil {
			err = checkCall(call)
		}
		if err != nil {
			return err
		}
		own := call.Clone()
		job.named = job.named || own.Turn != ""
		own.Links = arms.Links{} // files have none, and by them a call that is folded already could join a turn
		if chunk = append(chunk, own); len(chunk) == importChunk {
			if err := job.store(ctx, chunk); err != nil {
				return err
			}
			chunk = chunk[:0]
		}
	}
	if err := job.store(ctx, chunk); err != nil {
		return err
	}
	return job.copying.Wait()
}

// store returns while Postgres is still taking the chunk's rows, which is the slowest step.
// Meanwhile it folds them, which saves reading them back, and run reads the next chunk.
func (job *importer) store(ctx context.Context, chunk []arms.Call) error {
	if err := job.copying.Wait(); err != nil {
		return err
	}
	for phase, sums := range job.folds {
		if err := job.savePacks(ctx, phase, sums.packer, false); err != nil {
			return err
		}
	}
	if err := job.flushUnitsIfFull(ctx); err != nil {
		return err
	}
	added, err := job.stageBatch(ctx, &Batch{Calls: chunk})
	if err != nil {
		return err
	}
	job.added += added
	rows := job.inserts["calls"]
	job.copying.Go(func() error { return job.flush(ctx) })
	for _, r := range rows {
		if r.final() {
			job.talliesOf(r.Phase).add(r, 0)
		}
	}
	return nil
}

func (job *importer) talliesOf(phase int) *segmentTallies {
	if job.folds[phase] == nil {
		job.folds[phase] = job.states[phase].newTallies(finalRows)
	}
	return job.folds[phase]
}

func (job *importer) complete(ctx context.Context) error {
	last := 0
	for phase := range job.states {
		if err := job.checkpoint(ctx, job.talliesOf(phase)); err != nil {
			return err
		}
		delete(job.folds, phase)
		last = max(last, phase)
	}
	if err := job.flushUnits(ctx); err != nil { // before the experiment is locked against Save
		return err
	}
	return reachPhase(ctx, job.tx, job.id, last)
}
