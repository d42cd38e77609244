package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// Breakdown repeats the comparison on the primary measure for each value of a
// tag. Alpha is split over the values, so its intervals hold all together.
type Breakdown struct {
	Tag      string    `json:"tag"`
	Segments []Segment `json:"segments"` // most calls first
	Text     string    `json:"text"`
}

// Segment is the calls that have one value of the tag.
type Segment struct {
	Value     string       `json:"value"`
	Calls     int64        `json:"calls"`
	Diagnosis Diagnosis    `json:"diagnosis"`
	Arms      []SegmentArm `json:"arms"` // control first
	// Report has all the segment's figures and decisions, without curves or notes.
	Report *Report `json:"report"`
}

// SegmentArm is one arm within a segment. Control has no Gap or Verdict.
type SegmentArm struct {
	Name       string      `json:"name"`
	Calls      int64       `json:"calls"`
	Unfinished *float64    `json:"unfinished"`
	Primary    *Percentile `json:"primary"`
	Gap        *Gap        `json:"gap,omitempty"`
	Verdict    Verdict     `json:"verdict,omitempty"`
	Decision   Decision    `json:"decision,omitempty"`
}

// Tag is a tag that the report's calls carry, for filtering by.
type Tag struct {
	Name   string     `json:"name"`
	Values []TagValue `json:"values"` // most calls first
	// TooMany is true when there are more than arms.MaxTagValues. None is then listed.
	TooMany bool `json:"too_many,omitempty"`
}

// TagValue counts the calls that have one value of a tag.
type TagValue struct {
	Value string `json:"value"`
	Calls int64  `json:"calls"`
}

func breakdownOf(r *Report, in Input) *Breakdown {
	if in.By == "" {
		return nil
	}
	experiment := *in.Experiment
	experiment.Primary = r.Primary
	segment := Input{Experiment: &experiment, Filter: in.Filter, Look: in.Look, Budget: in.Budget, Per: r.Per, whole: r}
	b := &Breakdown{Tag: in.By, Segments: []Segment{}}
	for value, calls := range in.Segments {
		segment.Tally = calls
		b.Segments = append(b.Segments, segmentOf(value, compare(segment, reportAlpha/float64(len(in.Segments))), r))
	}
	slices.SortFunc(b.Segments, func(x, y Segment) int {
		return cmp.Or(cmp.Compare(y.Calls, x.Calls), cmp.Compare(x.Value, y.Value))
	})
	b.Text = b.describe(r)
	return b
}

func segmentOf(value string, part, whole *Report) Segment {
	segment := Segment{Value: value, Diagnosis: part.SRM.Diagnosis, Report: part}
	for i := range part.Arms {
		arm := &part.Arms[i]
		segment.Calls += arm.Calls
		row := SegmentArm{Name: arm.Name, Calls: arm.Calls, Unfinished: arm.Unfinished.Value}
		if p, ok := arm.Metrics[whole.Primary.Metric][whole.Primary.Statistic]; ok {
			row.Primary = &p
		}
		if i > 0 {
			comparison := &part.Comparisons[i-1]
			row.Verdict, row.Decision = comparison.Verdict, comparison.Decision
			if gap, ok := comparison.Metrics[whole.Primary.Metric][whole.Primary.Statistic]; ok {
				row.Gap = &gap
			}
		}
		segment.Arms = append(segment.Arms, row)
	}
	return segment
}

func (b *Breakdown) describe(r *Report) string {
	if len(b.Segments) == 0 {
		return fmt.Sprintf("No call has the tag %s.", b.Tag)
	}
	var sentences []string
	if values := b.valuesWhere(func(s *Segment) bool { return s.Diagnosis != Healthy }); values != "" {
		sentences = append(sentences, fmt.Sprintf("A mismatch shows where %s is %s.", b.Tag, values))
	}
	for i, comparison := range r.Comparisons {
		if values := b.valuesWhere(func(s *Segment) bool {
			c := &s.Report.Comparisons[i]
			return len(c.Harms) > 0 && c.Verdict != Slower && c.Verdict != Failing
		}); values != "" {
			sentences = append(sentences, fmt.Sprintf("Where %s is %s, %s does harm on another measure.", b.Tag, values, comparison.Arm))
		}
		for _, verdict := range []Verdict{Slower, Failing, Faster} {
			if values := b.valuesWhere(func(s *Segment) bool { return s.Arms[i+1].Verdict == verdict }); values != "" {
				sentences = append(sentences, fmt.Sprintf("Where %s is %s, %s is %s.", b.Tag, values, comparison.Arm, r.inTermsOfPrimary(string(verdict))))
			}
		}
	}
	if r.SRM.Diagnosis.Untrustworthy() {
		return strings.Join(append(sentences, "The mismatch rules out a verdict for any value."), " ")
	}
	if len(sentences) == 0 {
		sentences = append(sentences, fmt.Sprintf("No arm is shown to differ from %s at any value of %s.", r.Control, b.Tag))
	}
	if len(b.Segments) > 1 {
		sentences = append(sentences, "Intervals are widened to hold for every value at once.")
	}
	if untagged := b.untagged(r); untagged > 0 {
		sentences = append(sentences, fmt.Sprintf("This leaves out %s without the tag.", phrase.Counted(untagged, "call")))
	}
	return strings.Join(sentences, " ")
}

func (b *Breakdown) untagged(r *Report) (calls int64) {
	for i := range r.Arms {
		calls += r.Arms[i].Calls
	}
	for i := range b.Segments {
		calls -= b.Segments[i].Calls
	}
	return calls
}

// valuesWhere names the largest few segments that pass the test.
func (b *Breakdown) valuesWhere(test func(*Segment) bool) string {
	const named = 4
	var values []string
	for i := range b.Segments {
		if test(&b.Segments[i]) {
			values = append(values, b.Segments[i].Label())
		}
	}
	if len(values) > named+1 {
		values = append(values[:named], "any of "+phrase.Counted(int64(len(values)-named), "other"))
	}
	return phrase.Choice(values)
}

// Label returns the segment's value as it is shown.
func (s *Segment) Label() string { return cmp.Or(s.Value, "(empty)") }

func (a *analysis) tags() []Tag {
	byName := map[string]*tally.TagValues{}
	for _, s := range a.arms {
		for name, values := range s.Detail.Tags.All() {
			if byName[name] == nil {
				byName[name] = new(tally.TagValues)
			}
			byName[name].Merge(values)
		}
	}
	var tags []Tag
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		tag := Tag{Name: name, Values: []TagValue{}, TooMany: byName[name].TooMany}
		for value, calls := range byName[name].Calls {
			tag.Values = append(tag.Values, TagValue{Value: value, Calls: *calls})
		}
		slices.SortFunc(tag.Values, func(x, y TagValue) int {
			return cmp.Or(cmp.Compare(y.Calls, x.Calls), cmp.Compare(x.Value, y.Value))
		})
		tags = append(tags, tag)
	}
	return tags
}
