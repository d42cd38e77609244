package live

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/tailgate-ab/tailgate/internal/store"
)

// known is what a server keeps in a file, so that it can start without the database.
type known struct {
	store.Directory                  // its Revision is empty after a change here, which forces the next refresh
	IDs             map[string]int64 // by name, since an experiment's JSON has none
	Server          string           // tells this data directory from the others

	// What the database has yet to be told.
	Pauses   map[string]pause
	SignOuts map[string]time.Time
}

// Recall takes the experiments from the file in which the catalog keeps them, and
// reports whether it had any knowledge. From then on it keeps that file up to date.
func (c *Catalog) Recall(path string) (bool, error) {
	var last known
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &last)
	}
	if err != nil {
		last = known{Server: rand.Text()}
	}
	last.Revision = "" // another version of Tailgate may have read less
	for name, experiment := range last.Experiments {
		experiment.ID = last.IDs[name]
		for i := range last.Phases[experiment.ID] {
			last.Phases[experiment.ID][i].Experiment.ID = experiment.ID
		}
	}
	c.update(func(next *snapshot) { next.known = last })
	c.path, c.kept = path, c.current.Load()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Keep writes the catalog's file, unless it is up to date. Each change tries
// that itself, so this is for trying again after a failure.
func (c *Catalog) Keep() error {
	c.keeping.Lock()
	defer c.keeping.Unlock()
	current := c.current.Load()
	if c.path == "" || current == c.kept {
		return nil
	}
	last := current.known
	last.IDs = map[string]int64{}
	for name, experiment := range last.Experiments {
		last.IDs[name] = experiment.ID
	}
	data, err := json.Marshal(last)
	if err == nil {
		err = replaceFile(c.path, data)
	}
	if err != nil {
		return fmt.Errorf("a start without Postgres would use older experiments: %w", err)
	}
	c.kept = current
	return nil
}

// replaceFile leaves the old content or the new, whenever it is interrupted.
func replaceFile(path string, data []byte) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
