// Package journal is a queue of records on disk. A record survives the death of
// the process once Append returns, and a power cut once Sync has. Records are
// read and released a sealed segment at a time, so there is no cursor to keep
// and no file is read while it is written.
package journal

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"
)

const (
	segmentBytes = 4 << 20
	suffix       = ".log"
	digits       = 16
)

// ErrFull means that the records would take the journal past its limit.
var ErrFull = errors.New("the journal is full")

// Segment is one file of records.
type Segment struct {
	// Name is unique among all journals. Names sort from oldest to newest.
	Name  string
	size  int64
	dirty bool
}

// Journal is safe for concurrent use.
type Journal struct {
	dir   string
	owner *flock.Flock
	bytes atomic.Int64

	// syncing keeps Release from a file that Sync has open, which Windows refuses.
	syncing sync.Mutex

	mu       sync.Mutex
	segments []*Segment
	unseen   []*Segment // those that Seal has yet to return
	active   *os.File   // the last segment, unless it is sealed
	sequence uint64
	closed   bool
}

// Open takes the journal in dir for this process alone. What an earlier process
// left there is sealed.
func Open(dir string) (*Journal, error) {
	j := &Journal{dir: dir, owner: flock.New(filepath.Join(dir, "owner.lock"))}
	if err := j.load(); err != nil {
		return nil, errors.Join(fmt.Errorf("open the journal in %s: %w", dir, err), j.owner.Close())
	}
	return j, nil
}

func (j *Journal) load() error {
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
		j.segments = append(j.segments, &Segment{Name: entry.Name(), size: info.Size(), dirty: true})
		j.bytes.Add(info.Size())
		j.sequence = max(j.sequence, sequence)
	}
	j.unseen = slices.Clone(j.segments)
	return nil
}

func (j *Journal) path(s *Segment) string { return filepath.Join(j.dir, s.Name) }

// Append adds all the frames or none. It refuses to grow the journal past limit bytes.
func (j *Journal) Append(frames []byte, limit int64) error {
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
	last := j.segments[len(j.segments)-1]
	if _, err := j.active.WriteAt(frames, last.size); err != nil {
		return errors.Join(err, j.active.Truncate(last.size)) // a full disk may have taken a part
	}
	last.size, last.dirty = last.size+size, true
	j.bytes.Add(size)
	if last.size >= segmentBytes {
		j.seal()
	}
	return nil
}

func (j *Journal) begin() error {
	s := &Segment{Name: fmt.Sprintf("%0*d-%s%s", digits, j.sequence+1, rand.Text(), suffix)}
	file, err := os.OpenFile(j.path(s), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	j.active, j.segments, j.unseen = file, append(j.segments, s), append(j.unseen, s)
	j.sequence++
	return nil
}

func (j *Journal) seal() {
	if j.active != nil {
		j.active.Close() // a write that failed late shows as damage when it is read
		j.active = nil
	}
}

// Seal ends the segment being written, and returns those that it has not
// returned before, oldest first.
func (j *Journal) Seal() (sealed []*Segment) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.seal()
	sealed, j.unseen = j.unseen, nil
	return sealed
}

// Read returns a sealed segment, in buffer if it fits. What has been deleted or
// cannot be read comes back as damage; an error is worth another try.
func (j *Journal) Read(s *Segment, buffer []byte) ([]byte, error) {
	data := slices.Grow(buffer[:0], int(s.size))[:s.size]
	read := 0
	if file, err := os.Open(j.path(s)); err == nil {
		read, _ = file.ReadAt(data, 0)
		file.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	clear(data[read:])
	return data, nil
}

// Release deletes a sealed segment.
func (j *Journal) Release(s *Segment) error {
	j.syncing.Lock()
	defer j.syncing.Unlock()
	if err := os.Remove(j.path(s)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.segments = slices.DeleteFunc(j.segments, func(other *Segment) bool { return other == s })
	j.bytes.Add(-s.size)
	return nil
}

// Sync puts on disk what was appended before. It does not hold up Append.
func (j *Journal) Sync() error {
	j.syncing.Lock()
	defer j.syncing.Unlock()
	var errs []error
	for _, s := range j.takeDirty() {
		errs = append(errs, syncPath(j.path(s), os.O_WRONLY))
	}
	if len(errs) > 0 {
		_ = syncPath(j.dir, os.O_RDONLY) // for the new names; Windows neither needs nor allows it
	}
	return errors.Join(errs...)
}

func (j *Journal) takeDirty() (dirty []*Segment) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, s := range j.segments {
		if s.dirty {
			s.dirty, dirty = false, append(dirty, s)
		}
	}
	return dirty
}

func syncPath(path string, flag int) error {
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Bytes returns the size of the segments not yet released.
func (j *Journal) Bytes() int64 { return j.bytes.Load() }

// Close syncs the journal and leaves it to the next process.
func (j *Journal) Close() error {
	j.mu.Lock()
	j.seal()
	j.closed = true
	j.mu.Unlock()
	return errors.Join(j.Sync(), j.owner.Close())
}
