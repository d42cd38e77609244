package logfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/table"
)

// The first rows, from which a mapping is made.
const (
	sampleRows  = 1000
	sampleBytes = 16 << 20
)

// A file is one file while it is read.
type file struct {
	batch  *batch
	input  input
	source *source
	style  *style
	out    *relay[arms.Call]

	// These are nil until the first rows are in.
	mapping *mapping
	decoder *decoder
	ids     *idMaker

	columns int // that the mapping has seen
	armOf   table.Memo[string]
	unsent  int // bytes since the last call, of text that the next may hold on to
	counts  counts
}

func (f *file) read(ctx context.Context) error {
	s, h := f.source, f.source.header
	size, toolKnown := 0, false
	err := s.each(ctx, func(r *row) error {
		if r.Err == nil && !toolKnown {
			s.tool, toolKnown = toolOf(s.tool.name, h, r.Cells), true
		}
		if r.Err != nil {
			r.Cells = r.Cells[:min(len(r.Cells), 1)] // the first may show a row of totals
		} else if s.tool.skip != nil {
			r.leftOut = s.tool.skip(h.lookup(r.Cells))
		}
		switch {
		case r.Err == nil && r.leftOut != "":
			f.counts.leftOut[r.leftOut]++
			return nil
		case f.mapping != nil:
			return f.take(r)
		case r.Err != nil && h.columns == nil && !f.batch.options.SkipBad:
			return r.wrap(r.Err)
		}
		h.sample = append(h.sample, *r)
		h.sample[len(h.sample)-1].Cells = slices.Clone(r.Cells)
		if size += r.size(); len(h.sample) < sampleRows && size < sampleBytes {
			return nil
		}
		return f.start(s.separator == 0)
	})
	if err != nil {
		return err
	}
	if f.mapping == nil {
		return f.start(false)
	}
	return f.mapping.checkColumns(false)
}

// start maps the first rows, and takes them.
func (f *file) start(moreColumns bool) error {
	s, h := f.source, f.source.header
	s.own = h.has("arm") && (h.has("ttft_ms") || h.has("first_answer_ms") || h.has("total_ms") || h.has("e2e_ms"))
	s.export = s.own && h.has("id", "phase", "ending", "deadline", "source", "preview", "stages", "in_flight", "noted", "flags")
	if err := f.remap(); err != nil || h.columns == nil && h.sample == nil {
		return err
	}
	if err := cmp.Or(f.mapping.checkColumns(moreColumns), f.decoder.survey()); err != nil {
		return err
	}
	arm := f.input.arm
	if terms := f.mapping.terms["arm"]; terms != nil {
		arm = ""
		f.batch.arms.spellings.learn(h.values(terms[0].column), s.clean)
	}
	f.ids = newIDMaker(f.decoder, h.sample, arm)
	for i := range h.sample {
		if err := f.take(&h.sample[i]); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) remap() (err error) {
	f.columns = len(f.source.header.columns)
	if f.mapping, err = newMapping(f.source, f.batch.flags, f.style); err != nil {
		return err
	}
	f.mapping.chooseArm(f.input.named, len(f.batch.inputs) == 1)
	f.mapping.chooseTags(f.batch.options.Tags)
	err = f.mapping.checkTimes()
	f.decoder = newDecoder(f.mapping)
	return err
}

// adopt maps again when JSON brings a key that matters, such as the first "error".
func (f *file) adopt(r *row) error {
	h, before, finished := f.source.header, f.mapping, f.decoder.finished
	matters := func(c column) bool {
		read, _ := meaningOf(c.name)
		return read != nil || c.usual.field != "" || usualTags[c.stem] || slices.Contains(fieldNames, c.name)
	}
	added := h.columns[f.columns:]
	if f.columns = len(h.columns); f.source.tool.name == "" && before.missing == nil && !slices.ContainsFunc(added, matters) {
		return nil
	}
	h.sample = append(h.sample, row{Row: table.Row{Cells: slices.Clone(r.Cells)}})
	if err := f.remap(); err != nil {
		return err
	}
	f.decoder.finished = finished
	for field, terms := range before.terms {
		if now := f.mapping.terms[field]; now != nil && now[0].name != terms[0].name && h.firstValue(terms[0].column) != "" {
			return fmt.Errorf("%s appears, and earlier records gave %s as %s: choose one with --column %[2]s=NAME", now[0].name, field, terms[0].name)
		}
	}
	return nil
}

func (f *file) take(r *row) error {
	if len(f.source.header.columns) > f.columns {
		if err := f.adopt(r); err != nil {
			return r.wrap(err)
		}
	}
	f.counts.rows, f.unsent = f.counts.rows+1, f.unsent+r.Bytes
	err := r.Err
	if err == nil && !f.mapping.keeps(r.Cells) {
		f.counts.leftOut["by --where"]++
		return nil
	}
	if err == nil {
		err = f.convert(r)
	}
	if err == nil {
		*f.out.next() = f.decoder.call
		bytes := f.unsent
		f.unsent = 0
		return f.out.send(bytes)
	}
	if f.source.separator != 0 {
		err = cmp.Or(asTotals(r.Cells), err)
	}
	if _, needsFlag := errors.AsType[unsettled](err); needsFlag || !f.batch.options.SkipBad {
		return r.wrap(err)
	}
	f.counts.leftOut["unreadable"]++
	f.counts.firstBad = cmp.Or(f.counts.firstBad, r.wrap(err))
	return nil
}

func (f *file) convert(r *row) (err error) {
	c := &f.decoder.call
	if err = f.decoder.decode(r); err == nil {
		err = f.nameArm(c, r)
	}
	if err != nil {
		return err
	}
	if c.Turn != "" && f.mapping.terms["arm"] == nil { // each run may have numbered its turns alike
		c.Turn = c.Arm + "/" + c.Turn
	}
	f.identify(c)
	if err = c.Check(); err == nil {
		c.Unit = arms.StoredUnit(c.Unit)         // as a server would, so that both group the units alike
		c.Tags, err = f.mapping.tags.of(r.Cells) // checked once for each set of values
	}
	if err == nil {
		err = f.batch.arms.add(c)
	}
	if err == nil {
		f.counts.add(c, f.decoder.finished.haveTotals)
	}
	return err
}

func (f *file) nameArm(c *arms.Call, r *row) (err error) {
	switch {
	case c.Arm != "" && !f.source.export:
		c.Arm, err = f.armOf.Get(c.Arm, f.spellArm)
		return err
	case c.Arm != "":
		return nil
	case f.mapping.terms["arm"] != nil:
		return fmt.Errorf("%s is empty, so the call has no arm", f.mapping.terms["arm"][0].name)
	}
	run := r.run
	if run == "" && f.source.tool.run != nil {
		run = f.source.tool.run(f.source.header.lookup(r.Cells))
	}
	switch f.counts.runs = f.counts.runs || run != ""; {
	case run == "" || f.input.named:
		c.Arm = f.input.arm
	case len(f.batch.inputs) == 1:
		c.Arm = run
	default:
		c.Arm = f.input.arm + "/" + run
	}
	return nil
}

func (f *file) spellArm(name string) (string, error) {
	if strings.ContainsFunc(name, unicode.IsControl) {
		return "", fmt.Errorf("the arm %.60q has a line break or another control character", name)
	}
	return f.batch.arms.spellings.of(name), nil
}
