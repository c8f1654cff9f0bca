package execd

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"gridiron/execd/host/web"
	"gridiron/policy/explain"
	"gridiron/proto/grpcserver"
)

// counters count from the daemon's start.
type counters struct {
	starts  prometheus.Histogram
	endings *prometheus.CounterVec
}

func newCounters() counters {
	c := counters{
		prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "gridiron_execd_start_seconds", Help: "From the server's order until a shepherd has the run.", Buckets: prometheus.ExponentialBuckets(100e-6, 4, 10),
		}),
		prometheus.NewCounterVec(prometheus.CounterOpts{Name: "gridiron_execd_endings_total", Help: "Runs that ended, as this host saw them."}, []string{"reason"}),
	}
	for _, reason := range explain.RunEndReasons {
		c.endings.WithLabelValues(string(reason)) // or increase() would miss the first
	}
	return c
}

func flag(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func (d *daemon) metrics(limiter *grpcserver.Limiter) http.Handler {
	gauge := func(name, help string, read func() float64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
	}
	sum := func(name, help string, read func(*run) float64) prometheus.Collector {
		return gauge(name, help, func() (total float64) {
			d.runs.each(func(r *run) { total += read(r) })
			return total
		})
	}
	return web.Metrics(d.counters.starts, d.counters.endings, limiter.Refusals,
		gauge("gridiron_execd_connected", "1 while the host has its link to the server.", func() float64 { return flag(d.link.connected()) }),
		gauge("gridiron_execd_sick", "1 while it cannot start the jobs of some queue.", func() float64 { return flag(len(d.health.currentFaults()) > 0) }),
		sum("gridiron_execd_runs", "Runs that have a part here.", func(r *run) float64 { return flag(r.Result == nil) }),
		sum("gridiron_execd_memory_bytes", "Their resident memory, as last sampled.", func(r *run) float64 { return flag(r.Result == nil) * float64(r.usage.GetMemoryBytes()) }),
		sum("gridiron_execd_undelivered_runs", "Ended runs whose files it still keeps.", func(r *run) float64 { return flag(r.Undelivered) }),
	)
}
