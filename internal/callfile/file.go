package callfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tailgate-ab/tailgate/arms"
)

// The first rows, from which a plan is made.
const (
	sampleRows  = 1000
	sampleBytes = 16 << 20
)

// A file is one file while it is read.
type file struct {
	*plan
	batch *batch
	input
	idMaker idMaker
	armOf   memo[string]

	rowsRead  int64
	unsent    int      // bytes since the last call, of text that the next may hold on to
	endings   [5]int64 // in the order of arms.Endings
	uncounted int64    // previews, and retries without a unit
	backwards int64    // calls whose first token comes after their end
	endless   int64    // finished calls whose total time is left empty
	firstBad  error
}

func (f *file) read(ctx context.Context, s *source) error {
	var sample []row
	size := 0
	err := s.each(ctx, func(r *row) error {
		switch {
		case f.plan != nil:
			return f.take(r)
		case r.err != nil && s.columns == nil && !f.batch.options.SkipBad:
			return fmt.Errorf("%s: %w", r.place, r.err)
		}
		sample = append(sample, *r)
		sample[len(sample)-1].cells = slices.Clone(r.cells)
		if size += r.bytes; len(sample) < sampleRows && size < sampleBytes {
			return nil
		}
		return f.start(s, sample, s.separator == 0)
	})
	if err != nil {
		return err
	}
	if f.plan == nil {
		return f.start(s, sample, false)
	}
	return f.checkColumns(false)
}

// start makes the plan from the first rows, and takes them.
func (f *file) start(s *source, sample []row, moreColumns bool) error {
	f.plan = newPlan(s, sample, f.batch.options)
	f.onlyFile, f.armIsFile = len(f.batch.inputs) == 1, f.named
	if s.columns == nil && len(sample) == 0 {
		return nil
	}
	if err := f.bind(); err != nil {
		return err
	}
	if err := f.checkColumns(moreColumns); err != nil {
		return err
	}
	f.survey()
	if terms := f.terms["arm"]; terms != nil {
		f.idMaker.sow(f.plan, "")
		f.batch.arms.spellings.learn(f.values(terms[0].column), f.clean)
	} else {
		f.idMaker.sow(f.plan, f.arm)
	}
	for i := range sample {
		if err := f.take(&sample[i]); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) take(r *row) error {
	if len(f.columns) > len(f.candidates) {
		if err := f.adopt(r); err != nil {
			return fmt.Errorf("%s: %w", r.place, err)
		}
	}
	f.rowsRead, f.unsent = f.rowsRead+1, f.unsent+r.bytes
	if r.err == nil && !f.keeps(r.cells) {
		f.leftOut["by --where"]++
		return nil
	}
	err := r.err
	if err == nil {
		err = f.convert(r)
	}
	if err == nil {
		*f.batch.out.next() = f.call
		bytes := f.unsent
		f.unsent = 0
		return f.batch.out.send(bytes)
	}
	if word := totalsWord(r.cells); word != "" && f.separator != 0 {
		err = totalsError(word)
	}
	err = fmt.Errorf("%s: %w", r.place, err)
	if _, needsFlag := errors.AsType[*unsettled](err); needsFlag || !f.batch.options.SkipBad {
		return err
	}
	f.leftOut["unreadable"]++
	f.firstBad = cmp.Or(f.firstBad, err)
	return nil
}

// adopt plans again when JSON brings a key that matters, such as the first "error".
func (f *file) adopt(r *row) error {
	added := f.extend(f.columns)
	matters := func(c candidate) bool {
		return fieldByName[c.stem] != "" || usualTags[c.stem] || isSignalName(c.stem) || slices.Contains(ownFields, c.name)
	}
	if f.tool.name == "" && f.missing == nil && !slices.ContainsFunc(added, matters) {
		return nil
	}
	f.sample = append(f.sample, row{cells: slices.Clone(r.cells)})
	before := f.terms
	if err := f.bind(); err != nil {
		return err
	}
	for field, terms := range before {
		if now := f.terms[field]; now != nil && now[0].name != terms[0].name && f.firstValue(terms[0].column) != "" {
			return fmt.Errorf("%s appears, and earlier records gave %s as %s: choose one with --column %[2]s=NAME", now[0].name, field, terms[0].name)
		}
	}
	return nil
}

func (f *file) convert(r *row) (err error) {
	if err := f.decode(r); err != nil {
		return err
	}
	c := &f.call
	if err := f.nameArm(c, r.part); err != nil {
		return err
	}
	f.identify(c)
	if err = c.Check(); err == nil {
		c.Tags, err = f.tags.of(r.cells) // checked once for each set of values
	}
	if err != nil {
		return err
	}
	if err := f.checkTotal(r); err != nil {
		return err
	}
	if err := f.batch.arms.add(c); err != nil {
		return err
	}
	f.endings[slices.Index(arms.Endings, c.Ending)]++
	if !c.Compared() {
		f.uncounted++
	}
	if c.Ending == arms.OK && c.Total.Known && c.TTFT.Value > c.Total.Value*1.01+1 {
		f.backwards++
	}
	return nil
}

// checkTotal doubts a finished call with an empty total time. A stream that was cut
// off is often logged like that, and leaving it out would flatter its arm.
func (f *file) checkTotal(r *row) error {
	if f.call.Total.Known || f.call.Ending != arms.OK || !f.hasTotals || f.export || f.terms["total"] == nil {
		return nil
	}
	if endingUnsaid := len(f.signals) == 0 && r.ending == ""; endingUnsaid && (f.separator != 0 || !f.own) {
		return &unsettled{fmt.Sprintf("%s is empty, and nothing says how the call ended: add --ending 'timeout:%[1]s=', or the same with ok, abandoned, error or lost", f.terms["total"][0].name)}
	}
	f.endless++
	return nil
}

func (f *file) nameArm(c *arms.Call, part string) (err error) {
	switch {
	case c.Arm != "" && !f.export:
		c.Arm, err = f.armOf.get(c.Arm, f.spellArm)
	case c.Arm != "":
	case f.terms["arm"] != nil:
		err = fmt.Errorf("%s is empty, so the call has no arm", f.terms["arm"][0].name)
	case part == "" || f.named:
		c.Arm = f.arm
	case f.onlyFile:
		c.Arm = part
	default:
		c.Arm = f.arm + "/" + part
	}
	return err
}

func (f *file) spellArm(name string) (string, error) {
	if strings.ContainsFunc(name, unicode.IsControl) {
		return "", fmt.Errorf("the arm %.60q has a line break or another control character", name)
	}
	return f.batch.arms.spellings.of(name), nil
}
