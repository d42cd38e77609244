package callfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

// writeAccount tells how the file was read, so that a wrong reading can be seen.
func (f *file) writeAccount(out *strings.Builder) {
	var calls int64
	var endings []string
	for i, n := range f.endings {
		if calls += n; n > 0 {
			endings = append(endings, phrase.Count(n)+" "+string(arms.Endings[i]))
		}
	}
	heading := fmt.Sprintf("%s: %s, %s", f.title(), f.kind(), phrase.Counted(calls, "call"))
	if calls > 0 {
		heading += " (" + strings.Join(endings, ", ") + ")"
	}
	fmt.Fprintln(out, phrase.Plain(heading))
	for _, line := range slices.Concat(f.columnLines(), f.warningLines()) {
		fmt.Fprintf(out, "  %-16s %s\n", line[0], phrase.Plain(line[1]))
	}
}

func (f *file) kind() string {
	kind := f.format
	switch {
	case f.export:
		kind = "Tailgate's " + kind
	case f.tool.name != "":
		kind = f.tool.name
	}
	if f.numbers.mark == ',' {
		kind += ", decimal commas"
	}
	if order := map[string]string{"dmy": "day", "mdy": "month"}[f.moments.order]; order != "" {
		kind += ", " + order + " first in dates"
	}
	return kind
}

func (f *file) columnLines() (lines [][2]string) {
	if f.rowsRead == 0 || f.export && len(f.options.columns)+len(f.options.rules) == 0 {
		return nil
	}
	if f.terms["arm"] == nil {
		lines = append(lines, [2]string{"arm", f.arm})
		if f.sample[len(f.sample)-1].part != "" && !f.named {
			lines[0][1] = "one for each of the file's runs"
		}
	}
	lines = append(lines, f.reading...)
	if f.terms["unit"] == nil && f.tool.name == "" {
		lines = append(lines, [2]string{"unit", "none, so calls count as independent (if users repeat, add --column unit=NAME)"})
	}
	for _, derived := range [][2]string{{"ttft", "first_token_at"}, {"total", "ended_at"}} {
		if f.terms[derived[0]] == nil && f.terms[derived[1]] != nil {
			lines = append(lines, [2]string{derived[0], derived[1] + " - started_at"})
		}
	}
	if !f.own && f.terms["itl"] == nil && f.terms["ttft"] != nil && f.terms["output_tokens"] != nil {
		lines = append(lines, [2]string{"itl", "(total - ttft) / (output_tokens - 1)"})
	}
	unread := slices.DeleteFunc(slices.Clone(f.candidates), func(c candidate) bool {
		return f.used[c.index] || c.key == "" || containers[c.key] && strings.HasPrefix(f.firstValue(c.column), "{")
	})
	if len(unread) > 0 && f.tool.name == "" {
		lines = append(lines, [2]string{"not read", list(unread)})
	}
	return lines
}

func (f *file) warningLines() (lines [][2]string) {
	for _, reason := range slices.Sorted(maps.Keys(f.leftOut)) {
		lines = append(lines, [2]string{"left out", phrase.Counted(f.leftOut[reason], "row") + ": " + reason})
	}
	if f.firstBad != nil {
		lines = append(lines, [2]string{"first unreadable", f.firstBad.Error()})
	}
	if f.uncounted > 0 {
		lines = append(lines, [2]string{"not compared", phrase.Counted(f.uncounted, "call") + ": previews, and retries without a unit"})
	}
	if f.backwards > 0 {
		lines = append(lines, [2]string{"warning", "the first token comes after the end in " + phrase.Counted(f.backwards, "call") + ": check the columns and their units"})
	}
	if f.endless > 0 {
		lines = append(lines, [2]string{"warning", fmt.Sprintf("%s is missing in %s counted as ok: if such calls timed out, add --ending 'timeout:%[1]s='",
			f.terms["total"][0].name, phrase.Counted(f.endless, "call"))})
	}
	for _, caution := range f.cautions {
		lines = append(lines, [2]string{"warning", caution})
	}
	return lines
}
