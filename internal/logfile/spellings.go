package logfile

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// spellings makes one value of "Control" and "control". Its keys are folded.
type spellings map[string]string

func (s spellings) of(text string) string {
	folded := strings.ToLower(strings.TrimSuffix(norm.NFKC.String(text), "."))
	if _, ok := s[folded]; !ok && len(s) < sampleRows {
		s[folded] = strings.Clone(text)
	}
	return cmp.Or(s[folded], text)
}

// learn lets the commonest spelling of each value stand.
func (s spellings) learn(cells []string, clean func(cell string) string) spellings {
	counts := map[string]int{}
	for _, cell := range cells {
		counts[cell]++
	}
	slices.SortStableFunc(cells, func(a, b string) int { return counts[b] - counts[a] })
	for _, cell := range cells {
		s.of(clean(cell))
	}
	return s
}
