package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/callfile"
	"github.com/tailgate-ab/tailgate/internal/replay"
)

// savedCalls counts measured calls, and writes them to the file of --save if there is one.
type savedCalls struct {
	count  int64
	file   *os.File
	writer *callfile.Writer
}

func (c *replayCommand) createSaved(job *replay.Job) (saved *savedCalls, err error) {
	saved = &savedCalls{}
	if c.save == "" {
		return saved, nil
	}
	if inputs := slices.AppendSeq([]string{c.config}, maps.Values(job.Prompts)); slices.ContainsFunc(inputs, func(name string) bool { return sameFile(c.save, name) }) {
		return nil, fmt.Errorf("%s is an input of this replay, and would be overwritten", c.save)
	}
	if saved.file, err = os.Create(c.save); err != nil {
		return nil, err
	}
	format := "jsonl"
	if strings.EqualFold(filepath.Ext(c.save), ".csv") {
		format = "csv"
	}
	saved.writer, err = callfile.NewWriter(saved.file, format)
	return saved, err
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// write flushes each turn, so that a job that is killed keeps what it paid for.
func (s *savedCalls) write(calls []arms.Call) error {
	s.count += int64(len(calls))
	if s.file == nil {
		return nil
	}
	for i := range calls {
		if err := s.writer.Write(&calls[i]); err != nil {
			return err
		}
	}
	return s.writer.Flush()
}

func (s *savedCalls) close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}
