package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/callfile"
)

// savedCalls counts measured calls, and writes them to the file of --save if there is one.
type savedCalls struct {
	count  int64
	file   *os.File
	writer *callfile.Writer
}

func (c *replayCommand) createSaved() (saved *savedCalls, err error) {
	saved = &savedCalls{}
	if c.save == "" {
		return saved, nil
	}
	if sameFile(c.save, c.prompts) || sameFile(c.save, c.config) {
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

// write flushes each call, so that a job that is killed keeps what it paid for.
func (s *savedCalls) write(call *arms.Call) error {
	s.count++
	if s.file == nil {
		return nil
	}
	return errors.Join(s.writer.Write(call), s.writer.Flush())
}

func (s *savedCalls) close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}
