package view

import (
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/render"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// A tag may have a thousand values, of which a page draws and links the largest.
const (
	mostSegmentRows = 200
	linkedSegments  = 30
)

// Segments is the primary measure for each value of a tag.
type Segments struct {
	Forest
	Omitted int64
}

// Segments draws the report's breakdown, largest segments first.
func (r *Report) Segments() (s Segments) {
	var trees []Tree
	for _, segment := range r.Breakdown.Segments {
		if len(trees) >= mostSegmentRows {
			s.Omitted++
			continue
		}
		for i, arm := range segment.Arms {
			if arm.Gap != nil {
				trees = append(trees, r.segmentTree(segment, i))
			}
		}
	}
	s.Forest = r.forest("Differences by "+r.Breakdown.Tag, trees)
	return s
}

// SegmentValues lists the values of the largest segments.
func (r *Report) SegmentValues() (values []string) {
	for _, segment := range r.Breakdown.Segments[:min(len(r.Breakdown.Segments), linkedSegments)] {
		values = append(values, segment.Value)
	}
	return values
}

func (r *Report) segmentTree(segment report.Segment, index int) Tree {
	arm := segment.Arms[index]
	t := gapTree(*arm.Gap, verdictBadges[arm.Verdict])
	t.Label, t.Note = r.Breakdown.Tag+" = "+segment.Value, phrase.Counted(segment.Calls, "call")
	if len(r.Comparisons) > 1 {
		series := r.seriesOf(arm.Name, index)
		t.Series = &series
	}
	if from := segment.Arms[0].Primary; from != nil && arm.Primary != nil {
		t.Note = against(r.Primary.Metric, *arm.Primary, *from) + " · " + t.Note
	}
	if arm.Unfinished != nil && *arm.Unfinished > 0 {
		t.Note += " · " + phrase.Share(*arm.Unfinished) + " unfinished"
	}
	if segment.Diagnosis != report.Healthy {
		t.Note += " · " + render.DiagnosisLabel(segment.Diagnosis)
	}
	return t
}
