package recorder

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
)

const (
	segmentBytes = 4 << 20
	suffix       = ".log"
)

// ErrFull means that the journal, or its disk, has no room for the records.
var ErrFull = errors.New("the journal is full")

// segment is one file of records.
type segment struct {
	// name is unique among all journals. Names sort from oldest to newest.
	name    string
	size    int64
	written time.Time // known of those that an earlier process left
}

// journal is a queue of records on disk, safe for concurrent use. A record survives
// the death of the process once append returns, and a power cut once sync has.
// Records are read and released a sealed segment at a time, so there is no cursor
// to keep and no file is read while it is written.
type journal struct {
	dir   string
	owner *flock.Flock
	bytes atomic.Int64 // in the segments not yet released

	// syncing keeps release from a file that sync has open, which Windows refuses.
	syncing sync.Mutex

	mu       sync.Mutex
	unsynced map[*segment]bool
	unseen   []*segment // those that takeSealed has yet to return
	active   *os.File   // the last of unseen, unless it is sealed
	sequence uint64
	closed   bool
}

// openJournal takes the journal in dir for this process alone. What an earlier process
// left there is sealed.
func openJournal(dir string) (*journal, error) {
	j := &journal{dir: dir, unsynced: map[*segment]bool{}, owner: flock.New(filepath.Join(dir, "owner.lock"))}
	if err := j.load(); err != nil {
		return nil, errors.Join(fmt.Errorf("open the journal in %s: %w", dir, err), j.owner.Close())
	}
	return j, nil
}

func (j *journal) load() error {
	if err := os.MkdirAll(j.dir, 0o700); err != nil {
		return err
	}
	if locked, err := j.owner.TryLock(); err != nil {
		return err
	} else if !locked {
		return errors.New("another server is using it; give each server its own data directory")
	}
	entries, err := os.ReadDir(j.dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		number, _, _ := strings.Cut(entry.Name(), "-")
		sequence, err := strconv.ParseUint(number, 10, 64)
		if err != nil || filepath.Ext(entry.Name()) != suffix || entry.IsDir() {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		s := &segment{name: entry.Name(), size: info.Size(), written: info.ModTime()}
		j.unseen, j.unsynced[s] = append(j.unseen, s), true
		j.bytes.Add(info.Size())
		j.sequence = max(j.sequence, sequence)
	}
	return nil
}

func (j *journal) path(s *segment) string { return filepath.Join(j.dir, s.name) }

// append adds all the frames or none. It refuses to grow the journal past limit bytes.
func (j *journal) append(frames []byte, limit int64) error {
	size := int64(len(frames))
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return fmt.Errorf("append to the journal: %w", fs.ErrClosed)
	}
	if j.bytes.Load()+size > limit {
		return ErrFull
	}
	if j.active == nil {
		if err := j.begin(); err != nil {
			return err
		}
	}
	last := j.unseen[len(j.unseen)-1]
	if _, err := j.active.WriteAt(frames, last.size); err != nil {
		return errors.Join(err, j.active.Truncate(last.size)) // a full disk may have taken a part
	}
	last.size, j.unsynced[last] = last.size+size, true
	j.bytes.Add(size)
	if last.size >= segmentBytes {
		j.seal()
	}
	return nil
}

func (j *journal) begin() error {
	s := &segment{name: fmt.Sprintf("%016d-%s%s", j.sequence+1, rand.Text(), suffix)}
	file, err := os.OpenFile(j.path(s), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	j.active, j.unseen = file, append(j.unseen, s)
	j.sequence++
	return nil
}

func (j *journal) seal() {
	if j.active != nil {
		j.active.Close() // a write that failed late shows as damage when it is read
		j.active = nil
	}
}

// takeSealed ends the segment being written, and returns those that it has not
// returned before, oldest first.
func (j *journal) takeSealed() (sealed []*segment) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.seal()
	sealed, j.unseen = j.unseen, nil
	return sealed
}

// read visits the records of a sealed segment.
// What has been deleted or cannot be read is damage; an error is worth another try.
func (j *journal) read(s *segment, visit func(data []byte) (understood bool)) (damage, error) {
	data := make([]byte, s.size)
	if file, err := os.Open(j.path(s)); err == nil {
		_, _ = file.ReadAt(data, 0)
		file.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return damage{}, err
	}
	return readFrames(data, visit), nil
}

// release deletes a sealed segment.
func (j *journal) release(s *segment) error {
	j.syncing.Lock()
	defer j.syncing.Unlock()
	if err := os.Remove(j.path(s)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.unsynced, s)
	j.bytes.Add(-s.size)
	return nil
}

// sync puts on disk what was appended before. It does not hold up append.
func (j *journal) sync() error {
	j.syncing.Lock()
	defer j.syncing.Unlock()
	j.mu.Lock()
	unsynced := j.unsynced
	j.unsynced = map[*segment]bool{}
	j.mu.Unlock()
	var errs []error
	for s := range unsynced {
		errs = append(errs, syncPath(j.path(s), os.O_WRONLY))
	}
	if len(errs) > 0 {
		_ = syncPath(j.dir, os.O_RDONLY) // for the new names; Windows neither needs nor allows it
	}
	return errors.Join(errs...)
}

func syncPath(path string, flag int) error {
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// close syncs the journal and leaves it to the next process.
func (j *journal) close() error {
	j.mu.Lock()
	j.seal()
	j.closed = true
	j.mu.Unlock()
	return errors.Join(j.sync(), j.owner.Close())
}
