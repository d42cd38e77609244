package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/stats"
)

// onsetZ is how many standard errors must part the calls that show a mismatch
// from those that do not. It is high because many cuts are tried.
const onsetZ = 4.5

// portion is some calls, and how many of them count towards the share that is off.
type portion struct{ hits, calls float64 }

func (p portion) plus(q portion) portion  { return portion{p.hits + q.hits, p.calls + q.calls} }
func (p portion) minus(q portion) portion { return portion{p.hits - q.hits, p.calls - q.calls} }
func (p portion) share() float64          { return p.hits / p.calls }

// search looks for the cut of the calls that best confines a mismatch.
type search struct {
	healthy float64 // what the share should be
	effect  float64
	best    float64
	text    string
}

// try keeps the cut if the share is off inside it and close to healthy outside.
func (s *search) try(inside, outside portion, describe func() string) {
	if inside.calls == 0 || outside.calls == 0 || math.Abs(outside.share()-s.healthy) > math.Abs(inside.share()-s.healthy)/3 {
		return
	}
	z := stats.RateWithEffect(inside.hits, inside.calls, s.effect).Over(stats.RateWithEffect(outside.hits, outside.calls, s.effect))
	if math.Abs(z) > max(s.best, onsetZ) {
		s.best, s.text = math.Abs(z), describe()
	}
}

// onset says when, or for which tag value, the mismatch shows.
func (a *analysis) onset() string {
	m := &a.mismatch
	switch {
	case m.suspect == nil:
		return ""
	case m.counts == nil:
		s := search{healthy: m.against.unfinished.Value, effect: m.suspect.First.Started.Clumping()}
		a.searchTime(&s, "unfinished share", func(suspect bool, point *TimelinePoint) portion {
			if !suspect || point.Unfinished == nil {
				return portion{}
			}
			unfinished := point.Endings.Timeout + point.Endings.Abandoned + point.Endings.Error + point.Endings.Lost
			return portion{float64(unfinished), float64(unfinished + point.Endings.OK)}
		})
		return s.text
	}
	s := search{healthy: m.suspect.share, effect: a.splitEffect()}
	a.searchTime(&s, "share of calls", func(suspect bool, point *TimelinePoint) portion {
		if suspect {
			return portion{float64(point.Calls), float64(point.Calls)}
		}
		return portion{calls: float64(point.Calls)}
	})
	a.searchTags(&s)
	return s.text
}

func (a *analysis) searchTime(s *search, what string, portionOf func(suspect bool, point *TimelinePoint) portion) {
	timeline, name := a.report.Timeline, a.mismatch.suspect.name
	if timeline == nil {
		return
	}
	points := timeline.Arms[0].Points
	buckets := make([]portion, len(points))
	var all, before portion
	for _, arm := range timeline.Arms {
		for i := range arm.Points {
			// The timeline may reach back into earlier phases.
			if a.report.Phase <= 1 || !points[i].Start.Before(a.report.FirstCall) {
				more := portionOf(arm.Name == name, &arm.Points[i])
				buckets[i], all = buckets[i].plus(more), all.plus(more)
			}
		}
	}
	for i, bucket := range buckets {
		after := all.minus(before)
		describe := func(verb string, start time.Time) func() string {
			return func() string {
				return fmt.Sprintf("It %s at about %s: %s's %s goes from %s to %s.",
					verb, phrase.Moment(start), name, what, phrase.Share(before.share()), phrase.Share(after.share()))
			}
		}
		s.try(after, before, describe("begins", points[i].Start))
		s.try(before, after, describe("ends", points[i].Start))
		before = before.plus(bucket)
	}
}

func (a *analysis) searchTags(s *search) {
	suspect := a.mismatch.suspect
	all, byTag := portion{hits: float64(suspect.Calls)}, map[[2]string]portion{}
	for _, arm := range a.arms {
		all.calls += float64(arm.Calls)
		for name, values := range arm.Detail.Tags.All() {
			for value, calls := range values.Calls {
				more := portion{calls: float64(*calls)}
				if arm == suspect {
					more.hits = more.calls
				}
				byTag[[2]string{name, value}] = byTag[[2]string{name, value}].plus(more)
			}
		}
	}
	for _, tag := range slices.SortedFunc(maps.Keys(byTag), func(x, y [2]string) int { return slices.Compare(x[:], y[:]) }) {
		inside, outside := byTag[tag], all.minus(byTag[tag])
		if own := suspect.Detail.Tags.Get(tag[0]); own != nil && own.TooMany {
			continue
		}
		s.try(inside, outside, func() string {
			return fmt.Sprintf("It lies where %s is %s: %s has %s of the calls there, and %s elsewhere.",
				tag[0], tag[1], suspect.name, phrase.Share(inside.share()), phrase.Share(outside.share()))
		})
	}
}
