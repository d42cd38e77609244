package server

import (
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
}

func newMetrics(s *Server) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	gauge := func(name, help string, read func() float64) {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
	}
	gauge("tailgate_journal_depth", "Records in the journal that are not yet in Postgres.", func() float64 { return float64(s.recorder.Stats().Pending) })
	gauge("tailgate_journal_bytes", "The journal's size on disk.", func() float64 { return float64(s.recorder.Stats().Bytes) })
	gauge("tailgate_calls_in_flight", "Proxied calls that are running.", func() float64 { return float64(s.recorder.Stats().InFlight) })
	gauge("tailgate_database_up", "1 while Postgres answers.", func() float64 {
		if s.databaseUp.Load() {
			return 1
		}
		return 0
	})
	add.NewCounterFunc(prometheus.CounterOpts{Name: "tailgate_records_dropped_total", Help: "Records that could not be kept."},
		func() float64 { return float64(s.recorder.Stats().Dropped) })
	return &metrics{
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

func (m *metrics) observeCall(experiment *arms.Experiment, call *arms.Call) {
	m.calls.WithLabelValues(experiment.Name, call.Arm, string(call.Ending)).Inc()
}
