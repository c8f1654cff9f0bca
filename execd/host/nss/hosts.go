package nss

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	addressesFreshFor = 10 * time.Second
	// lookupsAtOnce bounds the processes of a server that calls thousands of hosts.
	lookupsAtOnce = 16
	// refreshTimeout is how long a call to a host whose addresses are known waits for newer ones.
	refreshTimeout = 500 * time.Millisecond
)

var lookupSlots = make(chan struct{}, lookupsAtOnce)

// LookupHost gives a host's addresses in the C library's order, or none.
func LookupHost(ctx context.Context, name string) (addresses []netip.Addr, err error) {
	select {
	case lookupSlots <- struct{}{}:
		defer func() { <-lookupSlots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	listing, err := Get(ctx, "ahosts", name)
	for line := range strings.Lines(listing) {
		first, _, _ := strings.Cut(line, " ")
		if address, err := netip.ParseAddr(first); err == nil && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses, err
}

// host is what is known of one name.
type host struct {
	mu        sync.Mutex
	addresses []netip.Addr
	found     time.Time
	// lookup is closed when the lookup under way ends, and nil if there is none.
	lookup chan struct{}
}

// hosts maps names to *host.
var hosts sync.Map

// resolve falls back on a host's last addresses, so that a directory's outage does not part the daemons.
func resolve(ctx context.Context, name string) []netip.Addr {
	stored, _ := hosts.LoadOrStore(name, new(host))
	h := stored.(*host)
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.found) < addressesFreshFor {
		return h.addresses
	}
	if h.lookup == nil {
		h.lookup = make(chan struct{})
		go h.refresh(context.WithoutCancel(ctx), name)
	}
	var timedOut <-chan time.Time
	if h.addresses != nil {
		timedOut = time.After(refreshTimeout)
	}
	lookup := h.lookup
	h.mu.Unlock()
	select {
	case <-lookup:
	case <-timedOut:
	case <-ctx.Done():
	}
	h.mu.Lock()
	return h.addresses
}

// refresh outlasts the call that began it, so that a slow directory's answer serves the next try.
func (h *host) refresh(ctx context.Context, name string) {
	addresses, _ := LookupHost(ctx, name)
	h.mu.Lock()
	defer h.mu.Unlock()
	if addresses != nil {
		h.addresses, h.found = addresses, time.Now()
	}
	close(h.lookup)
	h.lookup = nil
}

// literals turns HOST:PORT into addresses that package net can use. It leaves alone what net
// resolves as the C library does, and a name that is not found, for which net has the error.
func literals(ctx context.Context, address string) (addresses []string) {
	name, port, _ := net.SplitHostPort(address)
	beyondNet := func(source string) bool { return source != "files" && source != "dns" }
	if _, err := netip.ParseAddr(name); err == nil || name == "" || !slices.ContainsFunc(sources(Hosts), beyondNet) {
		return []string{address}
	}
	for _, ip := range resolve(ctx, name) {
		addresses = append(addresses, net.JoinHostPort(ip.String(), port))
	}
	if addresses == nil {
		return []string{address}
	}
	return addresses
}

// Dial connects to HOST:PORT over TCP, trying each of the host's addresses.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	// The kernel's own keepalive times, as with gRPC's dialer.
	dialer := net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: -1, Interval: -1, Count: -1}}
	addresses := literals(ctx, address)
	var first error
	for i, address := range addresses {
		if deadline, bounded := ctx.Deadline(); bounded {
			// An address that drops packets must leave time for the rest.
			dialer.Timeout = time.Until(deadline) / time.Duration(len(addresses)-i)
		}
		conn, err := dialer.DialContext(ctx, "tcp", address)
		if err == nil {
			return conn, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

// Listen listens on HOST:PORT over TCP. Like net.Listen, it prefers a host's IPv4 address.
func Listen(address string) (net.Listener, error) {
	addresses := literals(context.Background(), address)
	ipv4 := slices.IndexFunc(addresses, func(address string) bool { return !strings.HasPrefix(address, "[") })
	return net.Listen("tcp", addresses[max(ipv4, 0)])
}
