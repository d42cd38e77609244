package logfile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

// counts are what a file's account reports.
type counts struct {
	rows, calls int64
	endings     [5]int64         // in the order of arms.Endings
	leftOut     map[string]int64 // rows that are not calls to compare, by reason
	uncounted   int64            // previews, unmatched calls, and retries without a unit
	backwards   int64            // calls whose first token comes after their end
	endless     int64            // finished calls that lack the total time which others have
	runs        bool             // the file has several, which are the arms
	firstBad    error
}

func (n *counts) add(c *arms.Call, haveTotals bool) {
	n.calls++
	n.endings[slices.Index(arms.Endings, c.Ending)]++
	switch {
	case !c.Counted():
		n.uncounted++
	case c.Ending == arms.OK && backwards(c):
		n.backwards++
	case c.Ending == arms.OK && haveTotals && !c.Total.Known:
		n.endless++
	}
}

// writeAccount tells how the file was read, so that a wrong reading can be seen.
func (f *file) writeAccount(out *strings.Builder) {
	var endings []string
	for i, n := range f.counts.endings {
		if n > 0 {
			endings = append(endings, phrase.Count(n)+" "+string(arms.Endings[i]))
		}
	}
	order := map[string]string{"dmy": "day", "mdy": "month"}[f.style.moments.order]
	fmt.Fprintln(out, phrase.Plain(f.input.title+": "+when(f.source.export, "Tailgate's ")+cmp.Or(f.source.tool.name, f.source.format)+
		when(f.style.numbers.mark == ',', ", decimal commas")+when(order != "", ", "+order+" first in dates")+
		", "+phrase.Counted(f.counts.calls, "call")+when(endings != nil, " ("+strings.Join(endings, ", ")+")")))
	say := func(label, text string) {
		if text != "" {
			fmt.Fprintf(out, "  %-18s %s\n", label, phrase.Plain(text))
		}
	}
	if flags := f.batch.flags; f.counts.rows > 0 && (!f.source.export || len(flags.columns)+len(flags.rules) > 0) {
		say("arm", when(f.mapping.terms["arm"] == nil, cmp.Or(when(f.counts.runs && !f.input.named, "one for each of the file's runs"), f.input.arm)))
		f.mapping.describe(say)
	}
	n := &f.counts
	for _, reason := range slices.Sorted(maps.Keys(n.leftOut)) {
		say("left out", phrase.Counted(n.leftOut[reason], "row")+": "+reason)
	}
	if n.firstBad != nil {
		say("first unreadable", n.firstBad.Error())
	}
	say("not compared", when(n.uncounted > 0, phrase.Counted(n.uncounted, "call")+": previews, and calls that count only as part of a turn, being unmatched or retries without a unit"))
	say("warning", when(n.backwards > 0, "the first token comes after the end in "+phrase.Counted(n.backwards, "call")+": check the columns and their units"))
	say("warning", when(n.endless > 0 && !f.source.export, fmt.Sprintf("%s is missing in %s counted as ok: if such calls timed out, add --ending 'timeout:%[1]s='",
		f.mapping.timeColumn(), phrase.Counted(n.endless, "call"))))
}

func (m *mapping) describe(say func(label, text string)) {
	for _, field := range fieldNames {
		var names []string
		for _, t := range m.terms[field] {
			unit := "(" + cmp.Or(unitNames[t.scale], "unit in each cell") + ")"
			names = append(names, t.name+when(slices.Contains(timeFields, field) && !strings.HasSuffix(t.name, unit), " "+unit))
		}
		if names == nil && m.terms[endOf[field]] != nil {
			names = []string{endOf[field] + " - started_at"}
		}
		say(field, strings.Join(names, " + "))
	}
	var signals []string
	for _, s := range m.signals {
		if s.meaning != nil {
			signals = append(signals, s.column.name)
		}
	}
	for _, r := range m.flags.rules {
		signals = append(signals, string(r.ending)+" if "+r.String())
	}
	tool := m.source.tool.name
	say("ending", cmp.Or(strings.Join(signals, ", "), when(tool != "", "as "+tool+" records it"), "no column says how calls ended, so all that have a time count as ok (see --ending)"))
	say("tags", list(m.tags.columns))
	say("unit", when(m.terms["unit"] == nil && tool == "", "none, so calls count as independent (if users repeat, add --column unit=NAME)"))
	say("itl", when(!m.source.own && m.terms["itl"] == nil && m.terms["ttft"] != nil && m.terms["output_tokens"] != nil, "(total - ttft) / (output_tokens - 1)"))
	unread := slices.DeleteFunc(slices.Clone(m.header.columns), func(c column) bool {
		isTag := slices.ContainsFunc(m.tags.columns, func(tag column) bool { return tag.index == c.index })
		return m.reads(c) || isTag || c.key == "" || containers[c.key] && strings.HasPrefix(m.header.firstValue(c), "{")
	})
	say("not read", when(tool == "", list(unread)))
	for _, c := range unread {
		days, _ := bareNumber(m.header.firstValue(c))
		say("warning", when(c.usual.field == "started_at" && days > 40_000 && days < 60_000, // the years 2009 to 2064
			fmt.Sprintf("%s is not a Unix time; if it counts a spreadsheet's days, add --column 'started_at=%[1]s:days'", c.name)))
	}
}
