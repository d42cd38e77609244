package server

import (
	"math"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tailgate-ab/tailgate/arms"
)

type metrics struct {
	handler http.Handler
	delay   prometheus.Histogram
	calls   *prometheus.CounterVec
	// latency is by experiment and arm.
	ttft, total *prometheus.HistogramVec
}

func newRefusals() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "tailgate_refusals_total", Help: "Work that found no room in the budget of memory or calls.",
	}, []string{"work", "name"})
}

func newMetrics(s *Server) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(s.refusals, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	gauge := func(name, help string, read func() float64) {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
	}
	gauge("tailgate_journal_depth", "Records in the journal that are not yet in Postgres.", func() float64 { return float64(s.recorder.Stats().Pending) })
	gauge("tailgate_journal_behind_seconds", "The age of the oldest record that is not yet in Postgres.", func() float64 { return s.recorder.Stats().Behind.Seconds() })
	gauge("tailgate_journal_bytes", "The journal's size on disk.", func() float64 { return float64(s.recorder.Stats().Bytes) })
	gauge("tailgate_calls_in_flight", "Proxied calls that are running.", func() float64 { return float64(s.recorder.Stats().InFlight) })
	gauge("tailgate_database_up", "1 while Postgres answers and takes writes.", func() float64 {
		if s.health().Database == "ok" {
			return 1
		}
		return 0
	})
	add.NewCounterFunc(prometheus.CounterOpts{Name: "tailgate_records_dropped_total", Help: "Records that could not be kept."},
		func() float64 { return float64(s.recorder.Stats().Dropped) })
	gauge("tailgate_budget_calls_bytes", "Memory that users' calls hold in the budget.", func() float64 { calls, _ := s.memory.Held(); return float64(calls) })
	gauge("tailgate_budget_side_bytes", "Memory that all other work holds in the budget.", func() float64 { _, side := s.memory.Held(); return float64(side) })
	latency := func(name, help string) *prometheus.HistogramVec {
		// Each bucket is a quarter wider than the last, from 25 ms to 11 minutes, so that a drift of that size shows.
		buckets := prometheus.ExponentialBuckets(0.025, math.Cbrt(2), 45)
		for i, bound := range buckets {
			buckets[i] = math.Round(bound*1000) / 1000
		}
		return add.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{"experiment", "arm"})
	}
	return &metrics{
		ttft:    latency("tailgate_ttft_seconds", "Time to the first token of proxied streams. One that timed out without any counts at its timeout."),
		total:   latency("tailgate_total_seconds", "Total time of proxied calls, but for errors. One that timed out counts at its timeout."),
		handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		delay: add.NewHistogram(prometheus.HistogramOpts{
			Name: "tailgate_proxy_delay_seconds", Help: "Time that Tailgate adds before a request leaves for the provider.",
			Buckets: prometheus.ExponentialBuckets(10e-6, 2.5, 12),
		}),
		calls: add.NewCounterVec(prometheus.CounterOpts{Name: "tailgate_calls_total", Help: "Proxied calls that have ended."},
			[]string{"experiment", "arm", "ending"}),
	}
}

func (m *metrics) observeDelay(delay time.Duration) { m.delay.Observe(delay.Seconds()) }

// observeCall keeps the calls that were given up on, or an arm would look faster
// for losing its slowest. It leaves out errors, which are quick.
func (m *metrics) observeCall(experiment *arms.Experiment, part arms.Part, call *arms.Call) {
	m.calls.WithLabelValues(experiment.Name, part.Arm, string(call.Ending)).Inc()
	if part.Preview || call.Ending == arms.Error || call.Ending == arms.Lost {
		return
	}
	total := call.Total
	if call.Ending == arms.Timeout {
		total.Value = max(total.Value, call.Timeout.Value)
	}
	m.total.WithLabelValues(experiment.Name, part.Arm).Observe(total.Value / 1000)
	if call.TTFT.Known || call.Streamed && call.Ending != arms.OK {
		m.ttft.WithLabelValues(experiment.Name, part.Arm).Observe(call.TTFT.Or(total).Value / 1000)
	}
}
