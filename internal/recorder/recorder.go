package recorder

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/tailgate-ab/tailgate/internal/store"
)

var errClosed = errors.New("the recorder is closed")

// Store is where records go: a *store.Store.
type Store interface {
	Write(ctx context.Context, experimentID int64, b *store.Batch) error
}

// settings are fixed outside tests.
type settings struct {
	period       time.Duration // between syncs, and between deliveries
	writeTimeout time.Duration // after which a connection is taken for hung
	journalBytes int64
	maxUnwritten int
}

var defaults = settings{period: time.Second, writeTimeout: time.Minute, journalBytes: 1 << 30, maxUnwritten: 10_000}

// An app can send its records again and a proxied call cannot, so apps are
// refused first. Counts of what was dropped have room after all else.
func (s settings) reportedBytes() int64 { return s.journalBytes / 4 * 3 }
func (s settings) dropNoteBytes() int64 { return s.journalBytes + s.journalBytes/64 }
func (s settings) refusedBytes() int64  { return s.journalBytes / 4 }

// Recorder is safe for concurrent use.
type Recorder struct {
	settings
	journal *journal
	refused *journal // records that the store would not take
	db      Store
	log     *slog.Logger

	complaints rate.Sometimes // one fault may hit every record

	writers *semaphore.Weighted
	wake    chan struct{}
	stop    context.CancelFunc
	stopped <-chan struct{}
	workers sync.WaitGroup

	pending, dropped atomic.Int64
	failure          atomic.Pointer[error] // why delivery is stuck

	// mu makes a change to running and its entry in the journal one step.
	mu        sync.Mutex
	running   map[*RunningCall]struct{}
	unwritten []record        // ends that the disk would not take, for the next round
	drops     map[int64]int64 // by experiment, not yet in the journal
	refusal   error           // why the journal last took nothing
	fresh     bool            // the journal has had news since the last round
	added     int64           // records to store since the last round
	nextRound chan struct{}   // closed when the next round to begin has ended
	frames    []byte
}

// Open takes the journal in dir. It returns at once; what an earlier process
// left there is delivered in the background, its open calls as lost.
func Open(dir string, db Store, log *slog.Logger) (*Recorder, error) {
	return open(dir, db, log, defaults)
}

func open(dir string, db Store, log *slog.Logger, s settings) (*Recorder, error) {
	j, err := openJournal(dir)
	if err != nil {
		return nil, err
	}
	refused, err := openJournal(filepath.Join(dir, "refused"))
	if err != nil {
		return nil, errors.Join(err, j.close())
	}
	ctx, stop := context.WithCancel(context.Background())
	r := &Recorder{
		settings: s, journal: j, refused: refused, db: db, log: log, writers: semaphore.NewWeighted(parallelWrites),
		complaints: rate.Sometimes{First: 10, Interval: time.Minute},
		wake:       make(chan struct{}, 1), stop: stop, stopped: ctx.Done(),
		running: map[*RunningCall]struct{}{}, drops: map[int64]int64{}, nextRound: make(chan struct{}),
	}
	inherited, setAside := j.takeSealed(), refused.takeSealed()
	r.workers.Go(func() { r.retryRefused(ctx, setAside) })
	r.workers.Go(func() { r.run(ctx, inherited) })
	r.workers.Go(r.keepSynced)
	return r, nil
}

// Record journals the starts, calls and outcomes that an app reported: all of
// them, or none and an error.
func (r *Recorder) Record(experimentID int64, b *store.Batch) error {
	records := size(b)
	if records == 0 {
		return nil
	}
	frames := frameBatch(experimentID, b)
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.append(frames, r.reportedBytes(), records)
	if err != nil && !errors.Is(err, ErrFull) {
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	return err
}

// append needs r.mu. Of the frames, so many records are to be stored.
func (r *Recorder) append(frames []byte, limit int64, records int) error {
	r.fresh = true // also after a failure: the next round may free the room
	if err := r.journal.append(frames, limit); err != nil {
		return err
	}
	r.expect(records)
	return nil
}

func (r *Recorder) appendRecord(one *record, limit int64, records int) error {
	r.frames = one.appendTo(r.frames[:0])
	return r.append(r.frames, limit, records)
}

// expect counts records that the next round is to store. It needs r.mu.
func (r *Recorder) expect(records int) {
	r.added += int64(records)
	r.pending.Add(int64(records))
}

// keepSynced runs apart from delivery, which a database may hold up for hours.
func (r *Recorder) keepSynced() {
	ticker := time.NewTicker(r.period)
	defer ticker.Stop()
	warning := rate.Sometimes{Interval: time.Minute}
	for {
		select {
		case <-r.stopped:
			return
		case <-ticker.C:
		}
		r.mu.Lock()
		r.noteDrops()
		err := r.refusal
		r.refusal = nil
		r.mu.Unlock()
		if err = errors.Join(err, r.journal.sync(), r.refused.sync()); err != nil {
			warning.Do(func() { r.log.Error("the journal cannot keep records", "error", err, "dropped", r.dropped.Load()) })
		}
	}
}

// noteDrops moves the counts of dropped calls into the journal, if it has room. It needs r.mu.
func (r *Recorder) noteDrops() {
	for experiment, n := range r.drops {
		if r.appendRecord(&record{kind: dropNote, experiment: experiment, dropped: n}, r.dropNoteBytes(), 0) == nil {
			delete(r.drops, experiment)
		}
	}
}

// Flush returns once all that was recorded before it, and the running calls,
// are stored. While the database is down it waits until ctx ends.
func (r *Recorder) Flush(ctx context.Context) error {
	r.mu.Lock()
	done := r.nextRound
	r.mu.Unlock()
	select {
	case r.wake <- struct{}{}:
	default:
	}
	select {
	case <-done:
		return nil
	case <-r.stopped:
		return errClosed
	case <-ctx.Done():
		cause := context.Cause(ctx)
		if failure := r.failure.Load(); failure != nil {
			cause = fmt.Errorf("%w: %w", cause, *failure)
		}
		return fmt.Errorf("%d records are still in the journal: %w", r.pending.Load(), cause)
	}
}

// Stats is a recorder's state at one moment.
type Stats struct {
	Pending  int64 // records in the journal that are not yet stored
	Bytes    int64 // the journal's size
	Dropped  int64 // records that could not be kept, since Open
	InFlight int64 // calls started and not ended
}

// Stats returns the recorder's state.
func (r *Recorder) Stats() Stats {
	r.mu.Lock()
	defer r.mu.Unlock()
	return Stats{Pending: r.pending.Load(), Bytes: r.journal.bytes.Load(), Dropped: r.dropped.Load(), InFlight: int64(len(r.running))}
}

// Close delivers what it can before ctx ends. The rest waits in the journal for the
// next Open, which is no error. Calls still running will then be lost.
func (r *Recorder) Close(ctx context.Context) error {
	if err := r.Flush(ctx); errors.Is(err, errClosed) {
		return nil
	} else if err != nil && r.pending.Load() > 0 {
		r.log.Warn("the next start on this data directory will store what is left", "reason", err)
	}
	r.stop()
	r.workers.Wait()
	r.mu.Lock()
	r.noteDrops()
	r.mu.Unlock()
	return errors.Join(r.refused.close(), r.journal.close())
}
