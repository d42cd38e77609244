package report

import (
	"cmp"

	"github.com/tailgate-ab/tailgate/internal/tally"
	"github.com/tailgate-ab/tailgate/stats"
)

// Profile holds what explains one arm's latency. Its figures are over finished
// turns, unless they say otherwise, and null when no call has the facts.
type Profile struct {
	MeanTotal        *float64 `json:"mean_total"`
	MeanE2E          *float64 `json:"mean_e2e"`
	MeanInputTokens  *float64 `json:"mean_input_tokens"`
	MeanOutputTokens *float64 `json:"mean_output_tokens"`
	TokensPerSecond  *float64 `json:"tokens_per_second"` // once the first has come
	CachedShare      *float64 `json:"cached_share"`      // of input tokens
	ReasoningShare   *float64 `json:"reasoning_share"`   // of output tokens
	CutOffShare      *float64 `json:"cut_off_share"`     // of answers, by the token cap
	UnansweredShare  *float64 `json:"unanswered_share"`  // of finished turns: they ended by asking for a tool
	CallsPerTurn     *float64 `json:"calls_per_turn"`
	// SlowerThanReading is the share of answers that stream more slowly than a person reads.
	SlowerThanReading *float64 `json:"slower_than_reading"`
	Cost              *float64 `json:"cost"` // of one turn, at the arm's price

	Prompt *Trend  `json:"prompt,omitempty"` // the slope is per 1,000 input tokens
	Queue  *Trend  `json:"queue,omitempty"`  // the slope is per call in flight
	Stages []Stage `json:"stages,omitempty"`
	Score  *Score  `json:"score,omitempty"`
}

func (p *Profile) callsPerTurn() float64 { return *cmp.Or(p.CallsPerTurn, new(1.0)) }

// Trend is how TTFT moves with something else, over the calls that got a first
// token. The fitted line passes through Centre.
type Trend struct {
	Slope  Interval     `json:"slope"`
	Centre TrendPoint   `json:"centre"`
	Points []TrendPoint `json:"points"`
}

// TrendPoint is the mean of calls that lie close together in X.
type TrendPoint struct {
	X     float64 `json:"x"`
	TTFT  float64 `json:"ttft"`
	Calls int64   `json:"calls"`
}

// Stage is a step of the app's pipeline, over all calls that report it.
type Stage struct {
	Name  string  `json:"name"`
	Calls int64   `json:"calls"`
	Mean  float64 `json:"mean"`
}

// Score is an arm's quality score.
type Score struct {
	Mean  float64 `json:"mean"`
	Calls int64   `json:"calls"`
	Share float64 `json:"share"` // of ended calls that finished and have a score
}

func meanOf(s tally.Series) stats.Figure {
	return func(without int) float64 { return s.Without(without).Value() }
}

func known(f stats.Figure) *float64 { return finite(f.Value()) }

func intervalOf(e stats.PlusMinus) Interval {
	return Interval{finite(e.Value), finite(e.Low()), finite(e.High())}
}

func (s *armData) mean(q tally.Quantity) stats.Figure { return meanOf(s.Detail.Of(q)) }

func (s *armData) callsWith(q tally.Quantity) float64 { return s.Detail.Of(q).All().Base }

// scored gives the arm's scores, and the share of its ended calls that finished and have one.
func (s *armData) scored() stats.Scored {
	return stats.Scored{Mean: s.mean(tally.Score), Bins: s.Detail.Scores.Bins(), Share: func(without int) float64 {
		return s.Detail.Of(tally.Score).Without(without).Base / s.Detail.Of(tally.Finished).Without(without).Base
	}}
}

func (s *armData) profile(z float64) Profile {
	p := Profile{
		MeanTotal:         known(s.mean(tally.TotalTime)),
		MeanE2E:           known(s.mean(tally.E2ETime)),
		MeanInputTokens:   known(s.mean(tally.InputLength)),
		MeanOutputTokens:  known(s.mean(tally.OutputLength)),
		TokensPerSecond:   finite(1000 / s.calls.Detail.Of(tally.Pace).All().Value()),
		CachedShare:       known(s.mean(tally.Cached)),
		ReasoningShare:    known(s.mean(tally.Reasoning)),
		CutOffShare:       known(s.mean(tally.CutOff)),
		SlowerThanReading: known(meanOf(s.calls.Detail.Of(tally.SlowToRead))),
		UnansweredShare:   known(meanOf(s.turns.Detail.Of(tally.Unanswered))),
		CallsPerTurn:      s.callsPerTurn(),
		Cost:              known(s.cost()),
		Prompt:            trendOf(&s.calls.Detail.Prompt, 1000, z),
		Queue:             trendOf(&s.calls.Detail.Queue, 1, z),
	}
	for name, series := range s.Detail.Stages.All() {
		all := series.All()
		p.Stages = append(p.Stages, Stage{Name: name, Calls: int64(all.Base), Mean: all.Value()})
	}
	if scored := s.callsWith(tally.Score); scored > 0 {
		p.Score = &Score{Mean: s.mean(tally.Score).Value(), Calls: int64(scored), Share: s.scored().Share.Value()}
	}
	return p
}

// cost prices a mean finished call. Input counts as read from or written to a cache only where a call says so.
func (s *armData) cost() stats.Figure {
	if s.price == nil {
		return meanOf(tally.Series{})
	}
	return func(without int) float64 {
		input := s.Detail.Of(tally.InputLength).Without(without)
		read, written := s.Detail.Of(tally.Cached).Without(without).Sum, s.Detail.Of(tally.CacheWritten).Without(without).Sum
		prompts := (input.Sum-read-written)*s.price.Input + read*s.price.OfCached() + written*s.price.OfCacheWrite()
		return (prompts/input.Base + s.mean(tally.OutputLength)(without)*s.price.Output) / 1e6
	}
}

// trendOf gives the slope for each per of X, or nil when X does not vary.
func trendOf(t *tally.Trend, per, z float64) *Trend {
	slope := stats.Figure(func(without int) float64 { return t.Slope(without) * per })
	if known(slope) == nil {
		return nil
	}
	x, y := t.X.All(), t.Y.All()
	return &Trend{
		Slope:  intervalOf(slope.Limits(z, t.X.Groups())),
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
