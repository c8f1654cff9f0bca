package server

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/status"

	"gridiron/proto/pb"
	"gridiron/server/engine"
)

// busyTimeout is how long the loop may take over a ping before the server counts as too busy.
const busyTimeout = 3 * time.Second

// examine is the server's part of the answer to a ping.
func (p *parts) examine(ctx context.Context) *pb.PingResponse {
	response := new(pb.PingResponse)
	if t, _ := p.loop.leadership.current(); t != nil {
		response.Unread = uint32(len(t.queue))
	}
	for l := range p.nodes.links.Range {
		response.Unsent += uint32(l.(*link).Len())
	}
	response.Severity, response.State = p.loop.leadership.condition(ctx)
	return response
}

// condition says whether a command would be answered at once.
func (l *leadership) condition(ctx context.Context) (pb.PingResponse_Severity, string) {
	if leader, err := l.leader(); err != nil {
		return pb.PingResponse_SEVERITY_ERROR, status.Convert(err).Message()
	} else if leader != nil {
		if problem := l.servers.quorum.Load().WriteProblem(); problem != "" {
			return pb.PingResponse_SEVERITY_ERROR, problem
		}
		return 0, "following the leader"
	}
	ctx, cancel := context.WithTimeout(ctx, busyTimeout)
	defer cancel()
	trouble := make(chan error, 1)
	_, _ = l.enqueue(ctx, func(e *engine.Engine) { trouble <- cmp.Or(e.StoreError(), e.Stall()) }) // the timeout covers a failure
	select {
	case err := <-trouble:
		if err != nil {
			return pb.PingResponse_SEVERITY_ERROR, status.Convert(err).Message()
		}
		return 0, "leading"
	case <-ctx.Done():
		return pb.PingResponse_SEVERITY_WARNING, fmt.Sprint("busy for more than ", busyTimeout)
	}
}
