package server

import (
	"context"
	"path/filepath"
	"time"

	"gridiron/execd/host/web"
	"gridiron/proto/grpcserver"
	"gridiron/proto/pb"
	"gridiron/server/core"
	"gridiron/server/metrics"
	"gridiron/server/page"
	"gridiron/server/summary"
	"gridiron/server/timeline"
)

// The timeline takes a sample each pulsePeriod, and is saved at every so many.
const (
	pulsePeriod    = 3 * time.Second
	pulsesEachSave = 20
)

// survey runs one turn of a core.Survey. Unlike do, it waits for no commit: nobody acts on what it sees.
func (a *api) survey(turn func(*core.Core)) error {
	return a.call(a.daemon, func(reply func(error)) { turn(a.engine.Core()); reply(nil) })
}

// keepHealth tells probes whether a command here would be answered.
func (a *api) keepHealth(ctx context.Context, health *grpcserver.Health) error {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ticks:
			_, _, err := a.leader()
			health.Set(err == nil)
		case <-ctx.Done():
			return nil
		}
	}
}

// standing is what each server says of itself, whether or not it leads.
func (a *api) standing() (s metrics.Standing) {
	s.Leads = a.call(a.daemon, func(reply func(error)) {
		s.Unwritable = a.engine.StoreError() != nil || a.engine.Stall() != nil
		reply(nil)
	}) == nil
	if q := a.quorum.Load(); q != nil {
		s.Unwritable = q.Trouble() != ""
		if s.Leads {
			s.Servers = q.Status()
		}
	} else {
		s.Servers = []*pb.ServerStatus{{Host: a.Host, Up: true}}
	}
	return s
}

// openTimeline never fails, since a cluster can do without its past.
func (a *api) openTimeline() *timeline.Timeline {
	past, err := timeline.Open(filepath.Join(a.StateDir, "timeline.json"))
	if err != nil {
		a.Log.Warn("cannot read timeline.json, so the status page's chart starts afresh", "error", err)
	}
	return past
}

func (a *api) keepTimeline(ctx context.Context, past *timeline.Timeline) error {
	for pulses := 1; ctx.Err() == nil; pulses++ {
		if pulse, err := core.Survey(a.survey).Utilization(); err == nil {
			past.Add(time.Now(), pulse)
		}
		select {
		case <-time.After(pulsePeriod):
		case <-ctx.Done():
		}
		if pulses%pulsesEachSave == 0 || ctx.Err() != nil {
			if err := past.Save(); err != nil {
				a.Log.Warn("cannot save the timeline", "error", err)
			}
		}
	}
	return nil
}

func (a *api) serveHTTP(ctx context.Context, past *timeline.Timeline) error {
	survey := core.Survey(a.survey)
	count := summary.Cached(survey.Snapshot)
	mux := web.Metrics(append(a.events.Collectors(), a.limits.Refusals, metrics.Gauges(count), metrics.Standings(a.standing))...)
	mux.HandleFunc("GET /targets", metrics.Gauges(count).Targets)
	mux.Handle("GET /", page.New(page.Sources{
		Head: a.Host, Survey: survey, Census: count, Accounting: a.vault.Ledger.Query, Timeline: past, Viewer: a.viewerOf,
	}))
	return a.HTTP.Serve(ctx, a.Advertise, mux, a.Log)
}
