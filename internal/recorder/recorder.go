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
	WasDeleted(ctx context.Context, experimentID int64) (bool, error)
	Running(ctx context.Context) ([]int64, error)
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
	refused *journal      // records that the store would not take, or has no experiment for
	strays  sync.Map      // the ids of such experiments
	found   chan struct{} // one of them has turned up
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
	mu         sync.Mutex
	running    map[*RunningCall]struct{}
	unwritten  []record        // ends that the disk would not take, for the next round
	drops      map[int64]int64 // by experiment, not yet in the journal
	refusal    error           // why the journal last took nothing
	fresh      bool            // the journal has had news since the last round
	added      int64           // records to store since the last round
	nextRound  chan struct{}   // closed when the next round to begin has ended
	frames     []byte
	full       bool // the journal did not take the last record of a proxied call
	unkept     *unkept
	next       map[int64]*backlog    // of the next round, by experiment
	backlogs   map[*backlog]struct{} // of all rounds
	lastRecord map[int64]time.Time   // by experiment, to the nearest round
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
		found: make(chan struct{}, 1), unkept: openUnkept(filepath.Join(dir, "unkept")),
		next: map[int64]*backlog{}, backlogs: map[*backlog]struct{}{}, lastRecord: map[int64]time.Time{},
	}
	for _, left := range r.unkept.slots {
		if left.Calls > 0 {
			r.drops[left.Experiment] += left.Calls
			r.dropped.Add(left.Calls)
		}
	}
	if len(r.drops) > 0 {
		log.Error("the last run could not keep some calls; counting them as dropped", "calls", r.dropped.Load())
	}
	inherited, left := j.takeSealed(), r.backlogOf(anyExperiment)
	if clear(r.next); len(inherited) > 0 {
		left.since = inherited[0].written
	}
	setAside := refused.takeSealed()
	r.workers.Go(func() { r.retrySetAside(ctx, setAside) })
	r.workers.Go(func() { r.run(ctx, inherited, left) })
	r.workers.Go(r.keepSynced)
	return r, nil
}

// Record journals the starts, calls and outcomes that an app reported: all of
// them, or none and an error.
func (r *Recorder) Record(experimentID int64, b *store.Batch) error {
	return r.appendReported(experimentID, frameBatch(experimentID, b), size(b))
}

func (r *Recorder) appendReported(experimentID int64, frames []byte, records int) error {
	if records == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.append(frames, r.reportedBytes())
	if err == nil {
		r.expect(experimentID, records)
	} else if !errors.Is(err, ErrFull) {
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	return err
}

// append needs r.mu.
func (r *Recorder) append(frames []byte, limit int64) error {
	r.fresh = true // also after a failure: the next round may free the room
	return r.journal.append(frames, limit)
}

func (r *Recorder) appendRecord(one *record, limit int64) error {
	r.frames = one.appendTo(r.frames[:0])
	return r.append(r.frames, limit)
}

// expect counts records that the next round is to store. It needs r.mu.
func (r *Recorder) expect(experiment int64, records int) {
	r.backlogOf(experiment).records = true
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
		err := errors.Join(r.refusal, r.unkept.err)
		unkept := r.full
		r.refusal = nil
		r.mu.Unlock()
		if unkept {
			err = errors.Join(err, r.unkept.file.Sync())
		}
		if err = errors.Join(err, r.journal.sync(), r.refused.sync()); err != nil {
			warning.Do(func() { r.log.Error("the journal cannot keep records", "error", err, "dropped", r.dropped.Load()) })
		}
	}
}

// noteDrops moves the counts of dropped calls into the journal, if it has room. It needs r.mu.
func (r *Recorder) noteDrops() {
	for experiment, n := range r.drops {
		if r.appendRecord(&record{kind: dropNote, experiment: experiment, dropped: n}, r.dropNoteBytes()) == nil {
			r.expect(experiment, 0)
			delete(r.drops, experiment)
			r.unkept.add(experiment, -n)
		}
	}
}

// Flush returns once all that was recorded before it, and the running calls,
// are stored. While the database is down it waits until ctx ends.
func (r *Recorder) Flush(ctx context.Context) error {
	r.mu.Lock()
	done := r.nextRound
	r.mu.Unlock()
	r.wakeFlusher()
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
		return fmt.Errorf("%d records are not stored yet: %w", r.pending.Load(), cause)
	}
}

func (r *Recorder) wakeFlusher() { signal(r.wake) }

// signal wakes whoever waits on a channel with room for one.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// Stats is a recorder's state at one moment.
type Stats struct {
	Pending  int64         // records in the journal that are not yet stored
	Bytes    int64         // the journal's size
	Dropped  int64         // records that could not be kept, since Open
	InFlight int64         // calls started and not ended
	Behind   time.Duration // the age of the oldest record that is not yet stored
	Full     bool          // the journal, or its disk, is not taking records
}

// Stats returns the recorder's state.
func (r *Recorder) Stats() Stats {
	r.mu.Lock()
	defer r.mu.Unlock()
	stats := Stats{Full: r.full, Pending: r.pending.Load(), Bytes: r.journal.bytes.Load(), Dropped: r.dropped.Load(), InFlight: int64(len(r.running))}
	for b := range r.backlogs {
		stats.Behind = max(stats.Behind, time.Since(b.since))
	}
	return stats
}

// Close delivers what it can before ctx ends. What the journal holds waits for the
// next Open, which is no error. Calls still running will then be lost.
func (r *Recorder) Close(ctx context.Context) error {
	cause := r.Flush(ctx)
	if errors.Is(cause, errClosed) {
		return nil
	}
	r.stop()
	r.workers.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteDrops()
	var loss error
	if calls := r.unkept.total(); calls > 0 && r.unkept.err == nil {
		loss = fmt.Errorf("neither the disk nor Postgres took %d calls: the next start on this data directory will count them as dropped", calls)
	} else if calls > 0 {
		loss = fmt.Errorf("neither the disk nor Postgres took %d calls, and their count may be lost too: %w", calls, r.unkept.err)
	}
	if cause != nil && r.journal.bytes.Load() > 0 {
		r.log.Warn("the next start on this data directory will store what the journal holds", "reason", cause)
	}
	_, _ = r.unkept.file.Sync(), r.unkept.file.Close() // a fault of that file has been told already
	return errors.Join(loss, r.refused.close(), r.journal.close())
}
