package report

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
}

// SegmentArm is one arm within a segment. Control has no Gap or Verdict.
type SegmentArm struct {
	Name       string      `json:"name"`
	Calls      int64       `json:"calls"`
	Unfinished *float64    `json:"unfinished"`
	Primary    *Percentile `json:"primary"`
	Gap        *Gap        `json:"gap,omitempty"`
	Verdict    Verdict     `json:"verdict,omitempty"`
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
