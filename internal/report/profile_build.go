package report

import (
	"cmp"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// side is one arm as the explanations see it.
type side struct {
	*tally.Detail
	name     string
	reported *ArmSummary
	price    *arms.Price
	provider string
}

func (s side) mean(q tally.Quantity) figure { return meanOf(s.Of(q)) }

func (s side) calls(q tally.Quantity) float64 { return s.Of(q).All().Base }

func (s side) profile(z float64) Profile {
	p := Profile{
		MeanTotal:         s.mean(tally.TotalTime).known(),
		MeanE2E:           s.mean(tally.E2ETime).known(),
		MeanInputTokens:   s.mean(tally.InputLength).known(),
		MeanOutputTokens:  s.mean(tally.OutputLength).known(),
		TokensPerSecond:   finite(1000 / s.mean(tally.Pace).value()),
		CachedShare:       s.mean(tally.Cached).known(),
		ReasoningShare:    s.mean(tally.Reasoning).known(),
		CutOffShare:       s.mean(tally.CutOff).known(),
		SlowerThanReading: s.mean(tally.SlowToRead).known(),
		Cost:              s.cost().known(),
		Prompt:            trendOf(&s.Prompt, 1000, z),
		Queue:             trendOf(&s.Queue, 1, z),
	}
	for name, series := range s.Stages.All() {
		all := series.All()
		p.Stages = append(p.Stages, Stage{Name: name, Calls: int64(all.Base), Mean: all.Value()})
	}
	if scored := s.calls(tally.Score); scored > 0 {
		p.Score = &Score{Mean: s.mean(tally.Score).value(), Calls: int64(scored), Share: s.scoredShare(tally.NoGroup)}
	}
	return p
}

// cost prices a mean finished call. Input counts as cached only where a call says so.
func (s side) cost() figure {
	if s.price == nil {
		return meanOf(tally.Series{})
	}
	saving := s.price.Input - *cmp.Or(s.price.Cached, &s.price.Input)
	return func(without int) float64 {
		input := s.Of(tally.InputLength).Without(without)
		cached := s.Of(tally.Cached).Without(without).Sum / input.Base
		return (input.Value()*s.price.Input - cached*saving + s.mean(tally.OutputLength)(without)*s.price.Output) / 1e6
	}
}

// trendOf gives the slope for each per of X, or nil when X does not vary.
func trendOf(t *tally.Trend, per, z float64) *Trend {
	slope := figure(func(without int) float64 { return t.Slope(without) * per })
	if slope.known() == nil {
		return nil
	}
	x, y := t.X.All(), t.Y.All()
	return &Trend{
		Slope:  slope.estimate(z, t.X).interval(),
		Centre: trendPoint(tally.Band{Calls: x.Base, X: x.Sum, Y: y.Sum}),
		Points: trendPoints(t.Bands, max(x.Base/mostTrendPoints, fewestCallsInPoint)),
	}
}

const (
	mostTrendPoints    = 20
	fewestCallsInPoint = 5
)

// trendPoints joins neighbouring bands until each has enough calls for a steady mean.
func trendPoints(bands []tally.Band, enough float64) []TrendPoint {
	var joined []tally.Band
	var pending tally.Band
	for _, band := range bands {
		if pending.Add(band); pending.Calls >= enough {
			joined, pending = append(joined, pending), tally.Band{}
		}
	}
	if len(joined) == 0 {
		joined = append(joined, tally.Band{})
	}
	joined[len(joined)-1].Add(pending)
	points := make([]TrendPoint, len(joined))
	for i, band := range joined {
		points[i] = trendPoint(band)
	}
	return points
}

func trendPoint(b tally.Band) TrendPoint {
	return TrendPoint{X: b.X / b.Calls, TTFT: b.Y / b.Calls, Calls: int64(b.Calls)}
}
