package callfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

// Contents says what a set of files held.
type Contents struct {
	// Phases has the calls that name no phase at 0.
	Phases map[int]Phase
	// Account tells the user how each file was read: its columns, units and endings.
	Account string
}

// Phase returns a phase together with the calls that name none, which join it.
func (c *Contents) Phase(number int) Phase {
	named, unnamed := c.Phases[number], c.Phases[0]
	return Phase{Arms: slices.Concat(named.Arms, unnamed.Arms), Timeout: max(named.Timeout, unnamed.Timeout)}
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
	if err := runRelay(ctx, b.read, each); err != nil {
		return nil, err
	}
	return &Contents{Phases: b.arms.sorted(), Account: b.account.String()}, nil
}

// A batch is the files of one command.
type batch struct {
	options *options
	inputs  []input
	arms    *roster
	ids     map[uint64]struct{} // hashes of the ids that rows brought
	out     *relay[arms.Call]
	account strings.Builder
}

func (b *batch) read(out *relay[arms.Call]) error {
	b.out = out
	for i, in := range b.inputs {
		b.arms.file = i
		if err := b.readFile(in); err != nil {
			if failed, ok := errors.AsType[*os.PathError](err); ok {
				err = failed.Err // without the path, which comes first anyway
			}
			if errors.Is(err, io.ErrUnexpectedEOF) {
				err = fmt.Errorf("%w: the file was cut short", err)
			}
			return errors.New(phrase.Plain(in.title() + ": " + err.Error())) // it quotes the file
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
	if err := f.read(b.out.ctx, s); err != nil {
		return err
	}
	f.writeAccount(&b.account)
	if f.endings == [len(f.endings)]int64{} && f.terms["arm"] == nil && len(b.inputs) > 1 {
		return b.arms.add(&arms.Call{Arm: in.arm}) // an arm with no calls must not drop out of a gate
	}
	return nil
}
