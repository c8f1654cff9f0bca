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

	"golang.org/x/sync/singleflight"
)

const (
	addressesFreshFor = 10 * time.Second
	// lookupsAtOnce bounds the getent processes of a server that calls thousands of hosts.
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

// cachedHost is the last successful lookup of a name.
type cachedHost struct {
	addresses []netip.Addr
	found     time.Time
}

var (
	cachedHosts sync.Map // from names to cachedHost
	hostLookups singleflight.Group
)

func cached(name string) cachedHost {
	stored, _ := cachedHosts.Load(name)
	host, _ := stored.(cachedHost)
	return host
}

// resolve falls back on a host's last addresses, so that a directory's outage does not cut the daemons off from each other.
func resolve(ctx context.Context, name string) []netip.Addr {
	last := cached(name)
	if time.Since(last.found) < addressesFreshFor {
		return last.addresses
	}
	var timedOut <-chan time.Time
	if last.addresses != nil {
		timedOut = time.After(refreshTimeout)
	}
	// The lookup outlasts this call, so that a slow directory's answer serves the next one.
	refreshed := hostLookups.DoChan(name, func() (any, error) {
		if addresses, _ := LookupHost(context.WithoutCancel(ctx), name); addresses != nil {
			cachedHosts.Store(name, cachedHost{addresses, time.Now()})
		}
		return nil, nil
	})
	select {
	case <-refreshed:
	case <-timedOut:
	case <-ctx.Done():
	}
	return cached(name).addresses
}

// numericAddresses resolves HOST:PORT. It leaves the address unchanged if package net would resolve it as
// the C library does, and also if the name is not found, so that package net reports that error.
func numericAddresses(ctx context.Context, address string) (addresses []string) {
	name, port, _ := net.SplitHostPort(address)
	needsLibc := func(source string) bool { return source != "files" && source != "dns" }
	if _, err := netip.ParseAddr(name); err != nil && name != "" && slices.ContainsFunc(sources(Hosts), needsLibc) {
		for _, ip := range resolve(ctx, name) {
			addresses = append(addresses, net.JoinHostPort(ip.String(), port))
		}
	}
	if addresses == nil {
		return []string{address}
	}
	return addresses
}

// Dial connects to HOST:PORT over TCP, trying each of the host's addresses.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	// Use the kernel's own keepalive times, as gRPC's dialer does.
	dialer := net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: -1, Interval: -1, Count: -1}}
	addresses := numericAddresses(ctx, address)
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
	addresses := numericAddresses(context.Background(), address)
	ipv4 := slices.IndexFunc(addresses, func(address string) bool { return !strings.HasPrefix(address, "[") })
	return net.Listen("tcp", addresses[max(ipv4, 0)])
}
