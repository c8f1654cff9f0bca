// Package metrics tells Prometheus of the server: Events as they happen, and Gauges from a snapshot of the cluster.
package metrics

import (
	"context"
	"path"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"gridiron/policy/explain"
	"gridiron/policy/jobattr"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/server/summary"
)

var (
	// From 100 µs to 26 s.
	latencies = prometheus.ExponentialBuckets(100e-6, 2, 19)
	// From 10 ms to a week.
	jobTimes = []float64{0.01, 0.1, 1, 10, 60, 300, 900, 3600, 4 * 3600, 12 * 3600, 24 * 3600, 3 * 24 * 3600, 7 * 24 * 3600}
)

// Events are counted from the server's start.
type Events struct {
	Scheduling, Commit prometheus.Histogram
	CommitFailures     prometheus.Counter

	submitted          prometheus.Counter
	ended, answers     *prometheus.CounterVec
	waits, runs, calls *prometheus.HistogramVec
	turns              *prometheus.HistogramVec
}

func NewEvents() *Events {
	timed := func(name, help string, buckets []float64) prometheus.HistogramOpts {
		return prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}
	}
	counted := func(name, help string) prometheus.CounterOpts { return prometheus.CounterOpts{Name: name, Help: help} }
	e := &Events{
		Scheduling:     prometheus.NewHistogram(timed("gridiron_scheduling_seconds", "Time that a scheduling pass takes.", latencies)),
		Commit:         prometheus.NewHistogram(timed("gridiron_commit_seconds", "Time that a write to the store takes.", latencies)),
		CommitFailures: prometheus.NewCounter(counted("gridiron_commit_failures_total", "Writes to the store that failed.")),
		submitted:      prometheus.NewCounter(counted("gridiron_submitted_total", "Jobs accepted.")),
		ended:          prometheus.NewCounterVec(counted("gridiron_endings_total", "Runs that ended, and tasks removed before they started."), []string{"reason"}),
		answers:        prometheus.NewCounterVec(counted("gridiron_rpc_total", "Calls answered, by gRPC status."), []string{"code"}),
		waits:          prometheus.NewHistogramVec(timed("gridiron_wait_seconds", "From submit, or the start time asked for, to a task's first start.", jobTimes), []string{"queue"}),
		runs:           prometheus.NewHistogramVec(timed("gridiron_run_seconds", "From a run's start to its end.", jobTimes), []string{"queue"}),
		calls:          prometheus.NewHistogramVec(timed("gridiron_rpc_seconds", "Time to answer a call, its commit included.", latencies), []string{"method"}),
		turns:          prometheus.NewHistogramVec(timed("gridiron_turn_seconds", "Time for which one piece of work holds up all requests.", latencies), []string{"kind"}),
	}
	for _, reason := range explain.RunEndReasons {
		e.ended.WithLabelValues(string(reason)) // or increase() would miss the first event
	}
	for _, kind := range []Turn{RequestTurn, SchedulingTurn, CommitTurn, TickTurn} {
		e.turns.WithLabelValues(string(kind))
	}
	return e
}

func (e *Events) Collectors() []prometheus.Collector {
	return []prometheus.Collector{e.Scheduling, e.Commit, e.CommitFailures, e.submitted, e.ended, e.answers, e.waits, e.runs, e.calls, e.turns}
}

// Committed counts what has become durable.
func (e *Events) Committed(records []*pb.Record, starts []summary.Start, accounted []*pb.AccountingRecord) {
	for _, record := range records {
		if record.GetSubmitted() != nil {
			e.submitted.Inc()
		}
	}
	for _, start := range starts {
		e.waits.WithLabelValues(start.Queue).Observe(start.Waited.Seconds())
	}
	for _, record := range accounted {
		tasks := 1
		if unstarted, err := taskset.New(record.Unstarted); len(record.Unstarted) > 0 && err == nil {
			tasks = unstarted.Len()
		} else if record.Run == 0 {
			continue // a launch within a run, or imported history
		} else if record.Started != nil {
			e.runs.WithLabelValues(record.Queue).Observe(jobattr.Walltime(record).Seconds())
		}
		e.ended.WithLabelValues(string(explain.Verdict(record.Verdict))).Add(float64(tasks))
	}
}

// listings are the streams that end once they have answered. The others last as long as a job or a host.
var listings = map[string]bool{
	rpc.Cluster_Status_FullMethodName: true, rpc.Cluster_Accounting_FullMethodName: true,
	rpc.Cluster_History_FullMethodName: true, rpc.Cluster_Report_FullMethodName: true,
}

// Answered counts one call.
func (e *Events) Answered(method string, began time.Time, err error) {
	e.calls.WithLabelValues(path.Base(method)).Observe(time.Since(began).Seconds())
	e.answers.WithLabelValues(status.Code(err).String()).Inc()
}

// Interceptors time a gRPC server's calls.
func (e *Events) Interceptors() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			began := time.Now()
			response, err := handle(ctx, request)
			e.Answered(info.FullMethod, began, err)
			return response, err
		}),
		grpc.ChainStreamInterceptor(func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			began := time.Now()
			err := handle(service, stream)
			if listings[info.FullMethod] {
				e.Answered(info.FullMethod, began, err)
			}
			return err
		}),
	}
}
