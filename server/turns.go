package server

import (
	"context"
	"path"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"gridiron/proto/trust"
	"gridiron/server/engine"
	"gridiron/server/metrics"
)

// longTurn is the length from which a turn is logged.
const longTurn = 500 * time.Millisecond

// queuedRequest is a function for the loop to run. Its context tells whose it is.
type queuedRequest struct {
	from context.Context
	run  func(*engine.Engine)
}

// methodKey is for the name of a call that has come without gRPC.
type methodKey struct{}

// endTurn counts a piece of the loop's work, during which everybody else has waited. from is the request's context, or else the term's.
func (l *loop) endTurn(from context.Context, kind metrics.Turn, began time.Time) {
	took := time.Since(began)
	l.events.Turned(kind, took)
	if took >= longTurn {
		go l.logTurn(context.WithoutCancel(from), kind, took) // the log's disk, or the name service, may hang
	}
}

func (l *loop) logTurn(from context.Context, kind metrics.Turn, took time.Duration) {
	facts := []any{"took", took.Round(time.Millisecond), "kind", kind}
	method, named := grpc.Method(from)
	if !named {
		method, named = from.Value(methodKey{}).(string)
	}
	if named {
		facts = append(facts, "call", path.Base(method))
	}
	if _, remote := peer.FromContext(from); remote {
		who, _ := trust.Identify(from) // the line is worth having without the caller
		facts = append(facts, "user", who.User.GetName(), "host", who.Host)
	}
	l.log.Warn("a long turn has held up all requests", facts...)
}
