// Package logfile reads other people's latency logs, to compare or to import them.
//
// A source turns a file of any format into rows of text under a header. From the
// first rows, a mapping chooses the columns of each field, holds the times against
// each other, and finds what says how calls ended. A decoder then makes a call of
// each row. What the file leaves open is refused, with the flag that settles it.
package logfile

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

// Read gives each call of the files to the function, checked and in order. A file
// is a path, "-", or either after "ARM=". The function must not change a call's
// Tags, nor keep the call. An error names the file and line, and ends the reading.
func Read(ctx context.Context, files []string, o *Options, each func(*arms.Call) error) (*Contents, error) {
	parsed, err := parseFlags(o)
	if err != nil {
		return nil, err
	}
	inputs, err := parseInputs(files)
	if err != nil {
		return nil, err
	}
	if parsed.columns["arm"] != "" && !slices.ContainsFunc(inputs, func(in input) bool { return !in.named }) {
		return nil, errors.New("--column arm and ARM=FILE both name the arms: give only one of them")
	}
	b := &batch{options: o, flags: parsed, inputs: inputs, arms: newArmsByPhase(), ids: map[uint64]struct{}{}}
	if err := runRelay(ctx, b.read, each); err != nil {
		return nil, err
	}
	return &Contents{Phases: b.arms.sorted(), Account: b.account.String()}, nil
}

// A batch is the files of one command.
type batch struct {
	options *Options
	flags   *flags
	inputs  []input
	arms    *armsByPhase
	ids     map[uint64]struct{} // hashes of the ids that rows brought
	account strings.Builder
	// Whether some time was read in the unit of --time-unit, and one that was not.
	inTimeUnit bool
	otherUnit  string
}

func (b *batch) read(out *relay[arms.Call]) error {
	for i, in := range b.inputs {
		b.arms.file = i
		if err := b.readFile(in, out); err != nil {
			if failed, ok := errors.AsType[*os.PathError](err); ok {
				err = failed.Err // without the path, which comes first anyway
			}
			if errors.Is(err, io.ErrUnexpectedEOF) {
				err = fmt.Errorf("%w: the file was cut short", err)
			}
			return errors.New(phrase.Plain(in.title + ": " + err.Error())) // it quotes the file
		}
	}
	if b.options.TimeUnit != "" && !b.inTimeUnit && b.otherUnit != "" {
		return fmt.Errorf("--time-unit %s applies to no column, since %s: leave it out, or overrule that with --column FIELD=NAME:UNIT", b.options.TimeUnit, phrase.Plain(b.otherUnit))
	}
	return nil
}

func (b *batch) readFile(in input, out *relay[arms.Call]) error {
	r := b.options.Stdin
	if in.path != stdinPath {
		opened, err := os.Open(in.path)
		if err != nil {
			return err
		}
		defer opened.Close()
		r = opened
	}
	s, err := openSource(r, b.flags)
	if err != nil {
		return err
	}
	f := &file{batch: b, input: in, source: s, out: out, style: newStyle(b.options, s), counts: counts{leftOut: map[string]int64{}}}
	if err := f.read(out.ctx); err != nil {
		return err
	}
	f.writeAccount(&b.account)
	for field, terms := range f.mapping.terms {
		for _, t := range terms {
			if b.inTimeUnit = b.inTimeUnit || t.scale == b.flags.timeScale; isTiming(field) && t.scale != 0 {
				b.otherUnit = t.name + " is in " + unitNames[t.scale]
			}
		}
	}
	if f.counts.calls == 0 && f.mapping.terms["arm"] == nil && len(b.inputs) > 1 {
		return b.arms.add(&arms.Call{Arm: in.arm}) // an arm with no calls must not drop out of a gate
	}
	return nil
}
