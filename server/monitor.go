package server

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"gridiron/execd/host/passwd"
	"gridiron/execd/host/web"
	"gridiron/proto/grpcserver"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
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
	pages      *page.Pages
}

// newMonitor has pages even if the server has no HTTP port, since a follower may have one.
func newMonitor(daemon context.Context, config Config, leadership *leadership, accounting *ledger.Ledger, events *metrics.Events) *monitor {
	m := &monitor{
		Config: config, daemon: daemon, leadership: leadership, servers: leadership.servers, ledger: accounting, events: events,
		limits: grpcserver.NewLimiter("the server on "+config.Host, config.Log),
	}
	timeline, err := page.OpenTimeline(filepath.Join(m.StateDir, "timeline.json"))
	if err != nil {
		m.Log.Warn("cannot read timeline.json, so the status page's chart starts afresh", "error", err)
	}
	survey := query.Survey(m.survey)
	m.pages = page.New(page.Sources{Survey: survey, Snapshot: summary.Cached(survey.Snapshot), Ledger: m.ledger, Timeline: timeline, Explain: m.Explain})
	return m
}

// run returns once the server stops, or the HTTP port fails.
func (m *monitor) run(health *grpcserver.Health) error {
	snapshot := m.pages.Snapshot
	mux := web.Metrics(append(m.events.Collectors(), m.limits.Refusals, metrics.Gauges(snapshot), metrics.ServerGauges(m.state))...)
	mux.HandleFunc("GET /targets", func(w http.ResponseWriter, _ *http.Request) { metrics.Targets(w, snapshot) })
	mux.Handle("GET /", page.Handler(m.Host, m.fetchPage))
	group, ctx := errgroup.WithContext(m.daemon)
	group.Go(func() error { return m.keepHealth(ctx, health) })
	group.Go(func() error { return m.keepTimeline(ctx, m.pages.Timeline) })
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

// pageTimeout is how long a follower waits for the leader's page.
const pageTimeout = 10 * time.Second

// fetchPage gets a page from the leader, which may be this server.
func (m *monitor) fetchPage(r *http.Request, request *pb.PageRequest) (*pb.PageResponse, error) {
	request.User = m.userOf(r)
	leader, err := m.leadership.leader()
	if err != nil {
		return nil, err
	} else if leader == nil {
		return m.pages.Render(r.Context(), request, trust.Caller{User: request.User})
	}
	ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
	defer cancel()
	response, err := rpc.NewPeersClient(leader).Page(ctx, request)
	if err != nil {
		m.Log.Debug("no page from the leader", "error", err)
		return nil, errNoPage
	}
	return response, nil
}

var errNoPage = errors.New("the server that led a moment ago does not answer")

// userOf gives the user of this host whose browser has made a request, or nil. That is costly to find, and matters only where jobs are private.
func (m *monitor) userOf(r *http.Request) *pb.User {
	if !m.ledger.Private() {
		return nil
	}
	uid, local := web.LocalUser(r)
	if !local {
		return nil
	}
	user, _ := passwd.Caller(r.Context(), uid) // the totals can be shown without a name
	return user
}
