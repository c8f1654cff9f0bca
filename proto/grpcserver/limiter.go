// Package grpcserver is a daemon's gRPC server. It also takes fast submits, and answers health checks.
//
// The server bounds what callers can make a daemon hold: connections, calls, requests and unread answers. Each of those is a pool,
// of which every user and host may hold a share. A connection or a call takes from the pools before the daemon spends anything on it,
// and gives back when it ends. A caller whose share is used up is refused with the limit's name, and nobody else notices.
package grpcserver

import (
	"fmt"
	"log/slog"
	"math"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gridiron/proto/wire"
)

const (
	mib       = 1 << 20
	unlimited = math.MaxInt64 / 8
)

// descriptors is how many files the process may have open. Go has raised the soft limit to the hard one.
var descriptors = sync.OnceValue(func() int64 {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // it fails only for a bad argument
	return int64(min(limit.Cur, unlimited))
})

// connections is one pool for the whole process, since the daemons of a private cluster share its descriptors.
// A fifth of the descriptors is left for files, jobs and uncharged connections.
var connections = sync.OnceValue(func() *pool {
	total := descriptors() * 4 / 5
	return &pool{name: "max_connections", of: "connections", each: min(30_000, total*holdRatio/(holdRatio+1)), total: total}
})

// Limiter keeps the limits of one daemon.
type Limiter struct {
	// Refusals counts by the limit's name.
	Refusals *prometheus.CounterVec

	daemon string
	log    *slog.Logger

	connections, calls, listings, requests, decoded, answers *pool

	// conns finds a *conn by its remote address, which is all of a connection that gRPC shows to a call.
	conns sync.Map

	mu sync.Mutex
	// links counts, by a host's key, the links that the server has accepted.
	links map[string]int
	// logged is when a refusal was last logged, by the limit's name.
	logged map[string]time.Time
}

// NewLimiter makes a daemon's Limiter. Refusals quote the daemon's name, as in "the server on head".
func NewLimiter(daemon string, log *slog.Logger) *Limiter {
	l := &Limiter{
		daemon: daemon, log: log, links: map[string]int{}, logged: map[string]time.Time{},
		Refusals: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "gridiron_refusals_total", Help: "Calls refused because their user or host had too much in flight.",
		}, []string{"limit"}),

		connections: connections(),
		calls:       &pool{name: "max_calls", of: "calls", each: maxCalls, total: unlimited},
		listings:    &pool{name: "max_listings", of: "listings", each: 64, total: unlimited, queue: maxCalls},
		requests:    &pool{name: "max_request_bytes", of: "requests", bytes: true, each: 256 * mib, total: 768 * mib, queue: 8192 * mib},
		decoded:     &pool{name: "max_decoded_bytes", of: "decoded requests", bytes: true, each: 128 * mib, total: 1024 * mib, queue: unlimited},
		answers:     &pool{name: "max_answer_bytes", of: "unread answers", bytes: true, each: 256 * mib, total: 1024 * mib, queue: 512 * mib},
	}
	for _, p := range []*pool{l.connections, l.calls, l.listings, l.requests, l.decoded, l.answers} {
		l.Refusals.WithLabelValues(p.name) // or else Prometheus's increase() would miss the first refusal
	}
	return l
}

// Connections counts the connections that are open.
func (l *Limiter) Connections() (count int) {
	for range l.conns.Range {
		count++
	}
	return count
}

// role is the capacity in which a principal calls. Each role has its own shares. So a node's calls for its users
// cannot starve its link, and no node can use up the share of a user at the daemon's own socket.
type role string

const (
	localUser   role = "uid"
	remoteUser  role = "user"
	hostUsers   role = "the users of host"
	hostSockets role = "the connections of host"
	hostCalls   role = "the daemon of host"
	hostLink    role = "the link of host"
	anonymous   role = "callers without a certificate"
	// servers are trusted with everything, and have no limits.
	servers role = "servers"
)

// principal is a user or a host that may hold a share of each pool.
type principal struct {
	role role
	name string
	// key is the fingerprint of the host's certificate, since a revoked certificate may bear the name of a valid one.
	key string
}

// caller is who a connection or a call is charged to.
type caller struct {
	principal
	// via is the host through which a user calls, or the zero value.
	via principal
}

// refuse counts and logs a refusal, and gives its error.
func (l *Limiter) refuse(p *pool, who caller) error {
	l.Refusals.WithLabelValues(p.name).Inc()
	if l.shouldLog(p.name) {
		l.log.Warn("refusing calls; this is logged once a minute", "limit", p.name, "caller", fmt.Sprint(who.role, " ", who.name))
	}
	if who.role != localUser && who.role != remoteUser {
		// A daemon retries after Unavailable. It would take a refusal as final, and fail a job or a delivery.
		return status.Error(codes.Unavailable, p.explain(l.daemon, "host"))
	}
	return wire.PastLimit("%s", p.explain(l.daemon, "user"))
}

func (l *Limiter) shouldLog(limit string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	due := time.Since(l.logged[limit]) >= time.Minute
	if due {
		l.logged[limit] = time.Now()
	}
	return due
}

func (l *Limiter) countLink(key string, by int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	addCount(l.links, key, by)
}

// addCount changes a count, and keeps no key whose count is 0.
func addCount[Key comparable, Count int | int64](counts map[Key]Count, key Key, by Count) {
	counts[key] += by
	if counts[key] == 0 {
		delete(counts, key)
	}
}

func (l *Limiter) linked(key string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.links[key] > 0
}
