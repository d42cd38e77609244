package callfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
)

// Contents says what a set of files held.
type Contents struct {
	// Arms lists the arms of each phase, by file and then by name. Phase 0 has the calls that name none.
	Arms map[int][]string
	// Account tells the user how each file was read: its columns, units and endings.
	Account string
}

// Read gives each call of the files to the function, checked and in order. A file
// is a path, "-", or either after "ARM=". The function must not change a call's
// Tags, nor keep the call. An error names the file and line, and ends the reading.
func Read(ctx context.Context, files []string, given *Options, each func(*arms.Call) error) (*Contents, error) {
	o, err := parseOptions(given)
	if err != nil {
		return nil, err
	}
	inputs, err := parseInputs(files)
	if err != nil {
		return nil, err
	}
	b := &batch{options: o, inputs: inputs, arms: newRoster(), ids: map[uint64]struct{}{}}
	if err := relay(ctx, b.read, each); err != nil {
		return nil, err
	}
	return &Contents{Arms: b.arms.sorted(), Account: b.account.String()}, nil
}

// A batch is the files of one command.
type batch struct {
	options *options
	inputs  []input
	arms    *roster
	ids     map[uint64]struct{} // hashes of the ids that rows brought
	emit    func(*arms.Call) error
	account strings.Builder
}

func (b *batch) read(emit func(*arms.Call) error) error {
	b.emit = emit
	for i, in := range b.inputs {
		b.arms.file = i
		if err := b.readFile(in); err != nil {
			if failed, ok := errors.AsType[*os.PathError](err); ok {
				err = failed.Err // without the path, which comes first anyway
			}
			if errors.Is(err, io.ErrUnexpectedEOF) {
				err = fmt.Errorf("%w: the file was cut short", err)
			}
			return fmt.Errorf("%s: %w", in.title(), err)
		}
	}
	return nil
}

func (b *batch) readFile(in input) error {
	r := b.options.Stdin
	if in.path != stdinPath {
		opened, err := os.Open(in.path)
		if err != nil {
			return err
		}
		defer opened.Close()
		r = opened
	}
	s, err := openSource(r, b.options)
	if err != nil {
		return err
	}
	f := &file{batch: b, input: in}
	if err := f.read(s); err != nil {
		return err
	}
	f.writeAccount(&b.account)
	if f.endings == [len(f.endings)]int64{} && f.terms["arm"] == nil && len(b.inputs) > 1 {
		return b.arms.add(&arms.Call{Arm: in.arm}) // an arm with no calls must not drop out of a gate
	}
	return nil
}

// relay produces calls on one goroutine while this one consumes them.
func relay(ctx context.Context, produce func(emit func(*arms.Call) error) error, consume func(*arms.Call) error) error {
	const loads, loadSize = 4, 512
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Each channel has room for every load, so only receiving can wait.
	full, empty := make(chan []arms.Call, loads), make(chan []arms.Call, loads)
	for range loads - 1 {
		empty <- make([]arms.Call, 0, loadSize)
	}
	var failure error
	go func() {
		load := make([]arms.Call, 0, loadSize)
		failure = produce(func(c *arms.Call) error {
			if load = append(load, *c); len(load) == loadSize {
				full <- load
				select {
				case load = <-empty:
				case <-ctx.Done():
					load = nil
					return ctx.Err()
				}
			}
			return nil
		})
		full <- load
		close(full)
	}()
	for {
		select {
		case <-ctx.Done(): // the producer may be waiting on a pipe, so it is left to end by itself
			return ctx.Err()
		case load, more := <-full:
			if !more {
				return failure
			}
			for i := range load {
				if err := consume(&load[i]); err != nil {
					return err
				}
			}
			empty <- load[:0]
		}
	}
}
