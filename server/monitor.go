package server

import (
	"context"
	"path/filepath"
	"time"

	"gridiron/proto/web"
	"gridiron/server/census"
	"gridiron/server/core"
	"gridiron/server/metrics"
	"gridiron/server/page"
	"gridiron/server/timeline"
)

// The timeline takes a sample each pulsePeriod, and is saved at every so many.
const (
	pulsePeriod    = 3 * time.Second
	pulsesEachSave = 20
)

// survey runs one turn of a core.Survey. Unlike do, it waits for no commit: nobody acts on what it sees.
func (e *engine) survey(turn func(*core.Core)) error {
	done := make(chan struct{})
	if err := e.enqueue(context.Background(), func() { turn(e.core); close(done) }); err != nil {
		return err
	}
	select {
	case <-done:
		return nil
	case <-e.stopped:
		return errStopping
	}
}

// openTimeline never fails, since a cluster can do without its past.
func (e *engine) openTimeline(stateDir string) *timeline.Timeline {
	past, err := timeline.Open(filepath.Join(stateDir, "timeline.json"))
	if err != nil {
		e.log.Warn("cannot read timeline.json, so the status page's chart starts afresh", "error", err)
	}
	return past
}

func (e *engine) keepTimeline(ctx context.Context, past *timeline.Timeline) error {
	for pulses := 1; ctx.Err() == nil; pulses++ {
		if pulse, err := core.Survey(e.survey).Pulse(); err == nil {
			past.Add(time.Now(), pulse)
		}
		select {
		case <-time.After(pulsePeriod):
		case <-ctx.Done():
		}
		if pulses%pulsesEachSave == 0 || ctx.Err() != nil {
			if err := past.Save(); err != nil {
				e.log.Warn("cannot save the timeline", "error", err)
			}
		}
	}
	return nil
}

func (a *api) serveHTTP(ctx context.Context, port *web.Port, past *timeline.Timeline) error {
	survey := core.Survey(a.survey)
	count := census.Cached(survey.Census)
	mux := web.Metrics(append(a.events.Collectors(), metrics.Gauges(count))...)
	mux.HandleFunc("GET /targets", metrics.Gauges(count).Targets)
	mux.Handle("GET /", page.New(page.Sources{Head: a.head.Name, Survey: survey, Census: count, Accounting: a.ledger.Query, Timeline: past}))
	return port.Serve(ctx, a.address, mux, a.log)
}
