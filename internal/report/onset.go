package report

import (
	"maps"
	"slices"

	"github.com/tailgate-ab/tailgate/stats"
)

// confine finds the time, or the tag value, to which the mismatch is confined.
func (a *analysis) confine() (found *Confinement) {
	m := &a.mismatch
	search := stats.CutSearch{Healthy: m.suspect.share, DesignEffect: a.splitEffect()}
	if m.counts == nil {
		search = stats.CutSearch{Healthy: m.against.unfinished.Value, DesignEffect: m.suspect.First.Started.Clumping()}
	}
	if timeline := a.report.Timeline; timeline != nil {
		if at, ends := search.ChangePoint(a.portionsOverTime()); at >= 0 {
			found = &Confinement{Since: timeline.Arms[0].Points[at].Start}
			if ends {
				found = &Confinement{Until: found.Since}
			}
		}
	}
	if m.counts != nil {
		all, byTag := a.portionsByTag()
		for _, tag := range slices.SortedFunc(maps.Keys(byTag), func(x, y [2]string) int { return slices.Compare(x[:], y[:]) }) {
			if own := m.suspect.Detail.Tags.Get(tag[0]); (own == nil || !own.TooMany) && search.Try(byTag[tag], all) {
				found = &Confinement{Tag: tag[0], Value: tag[1]}
			}
		}
	}
	if found != nil {
		found.Inside, found.Outside = search.Inside, search.Outside
	}
	return found
}

// portionOf counts an arm's calls towards the suspect's share of all calls.
func (m *mismatch) portionOf(arm string, calls int64) stats.Portion {
	if arm == m.suspect.name {
		return stats.Portion{Hits: float64(calls), Calls: float64(calls)}
	}
	return stats.Portion{Calls: float64(calls)}
}

// portionsOverTime follows the share that is off: the suspect's of all calls, or its unfinished one.
func (a *analysis) portionsOverTime() []stats.Portion {
	r, m := a.report, &a.mismatch
	buckets := make([]stats.Portion, len(r.Timeline.Arms[0].Points))
	for _, arm := range r.Timeline.Arms {
		for i, point := range arm.Points {
			switch unfinished := point.Endings.unfinished(); {
			case r.Phase > 1 && point.Start.Before(r.FirstCall): // the timeline may reach back into earlier phases
			case m.counts != nil:
				buckets[i] = buckets[i].Plus(m.portionOf(arm.Name, point.Calls))
			case arm.Name == m.suspect.name:
				buckets[i] = stats.Portion{Hits: float64(unfinished), Calls: float64(unfinished + point.Endings.OK)}
			}
		}
	}
	return buckets
}

func (a *analysis) portionsByTag() (all stats.Portion, byTag map[[2]string]stats.Portion) {
	byTag = map[[2]string]stats.Portion{}
	for _, s := range a.arms {
		all = all.Plus(a.mismatch.portionOf(s.name, s.Calls))
		for name, values := range s.Detail.Tags.All() {
			for value, calls := range values.Calls {
				tag := [2]string{name, value}
				byTag[tag] = byTag[tag].Plus(a.mismatch.portionOf(s.name, *calls))
			}
		}
	}
	return all, byTag
}
