package server

import (
	"context"
	"net/http"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"gridiron/execd/host/passwd"
	"gridiron/execd/host/web"
	"gridiron/proto/grpcserver"
	"gridiron/proto/trust"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/engine"
	"gridiron/server/ledger"
	"gridiron/server/metrics"
	"gridiron/server/page"
	"gridiron/server/query"
	"gridiron/server/summary"
)

// The timeline gets a sample each samplePeriod, and is saved after so many.
const (
	samplePeriod    = 3 * time.Second
	samplesEachSave = 20
)

// monitor serves the status page, the metrics and the health probe.
type monitor struct {
	Config
	daemon     context.Context
	leadership *leadership
	servers    *membership
	ledger     *ledger.Ledger
	events     *metrics.Events
	limits     *grpcserver.Limiter
}

// run returns once the server stops, or the HTTP port fails.
func (m *monitor) run(health *grpcserver.Health) error {
	timeline, err := page.OpenTimeline(filepath.Join(m.StateDir, "timeline.json"))
	if err != nil {
		m.Log.Warn("cannot read timeline.json, so the status page's chart starts afresh", "error", err)
	}
	survey := query.Survey(m.survey)
	snapshot := summary.Cached(survey.Snapshot)
	mux := web.Metrics(append(m.events.Collectors(), m.limits.Refusals, metrics.Gauges(snapshot), metrics.ServerGauges(m.state))...)
	mux.HandleFunc("GET /targets", func(w http.ResponseWriter, _ *http.Request) { metrics.Targets(w, snapshot) })
	mux.Handle("GET /", page.New(page.Sources{
		Head: m.Host, Survey: survey, Snapshot: snapshot, Accounting: m.ledger.Query, Timeline: timeline, Viewer: m.viewerOf,
	}))
	group, ctx := errgroup.WithContext(m.daemon)
	group.Go(func() error { return m.keepHealth(ctx, health) })
	group.Go(func() error { return m.keepTimeline(ctx, timeline) })
	group.Go(func() error { return m.HTTP.Serve(ctx, m.Advertise, mux, m.Log) })
	return group.Wait()
}

// survey runs one turn of a query.Survey.
func (m *monitor) survey(turn func(*core.Core)) error {
	return m.leadership.peek(m.daemon, func(e *engine.Engine) { turn(e.Core()) })
}

// keepHealth tells probes whether a command on this host would be answered.
func (m *monitor) keepHealth(ctx context.Context, health *grpcserver.Health) error {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ticks:
			_, err := m.leadership.leader()
			health.Set(err == nil)
		case <-ctx.Done():
			return nil
		}
	}
}

// state is what each server says of itself, whether or not it leads.
func (m *monitor) state() (s metrics.ServerState, _ error) {
	s.Leads = m.leadership.peek(m.daemon, func(e *engine.Engine) { s.Unwritable = e.StoreError() != nil || e.Stall() != nil }) == nil
	q := m.servers.quorum.Load()
	if q != nil {
		s.Unwritable = q.WriteProblem() != ""
	}
	if q == nil || s.Leads {
		s.Servers = m.servers.status()
	}
	return s, nil
}

func (m *monitor) keepTimeline(ctx context.Context, timeline *page.Timeline) error {
	for samples := 1; ctx.Err() == nil; samples++ {
		if sample, err := query.Survey(m.survey).Utilization(); err == nil {
			timeline.Add(time.Now(), sample)
		}
		select {
		case <-time.After(samplePeriod):
		case <-ctx.Done():
		}
		if samples%samplesEachSave == 0 || ctx.Err() != nil {
			if err := timeline.Save(); err != nil {
				m.Log.Warn("cannot save the timeline", "error", err)
			}
		}
	}
	return nil
}

// viewerOf says whose jobs the status page may show. A browser that does not belong to a known user of this host counts as nobody.
func (m *monitor) viewerOf(r *http.Request) (viewer auth.Viewer, err error) {
	err = m.survey(func(c *core.Core) { viewer = auth.Caller{}.Viewer(c.State) })
	if err != nil || viewer.SeesAll() {
		return viewer, err
	}
	uid, local := web.LocalUser(r)
	if !local {
		return viewer, nil
	}
	user, err := passwd.Caller(r.Context(), uid)
	if err != nil {
		return viewer, nil //nolint:nilerr // the totals can be shown without a name
	}
	err = m.survey(func(c *core.Core) {
		caller, _ := auth.Authorize(c.State, trust.Caller{User: user}) // only a caller on another host can be refused
		viewer = caller.Viewer(c.State)
	})
	return viewer, err
}
