package grpcserver

import (
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"gridiron/proto/trust"
)

const (
	// When the list is full, a connection may be closed after longGrace, so that thousands of hosts that connect at once do not
	// evict each other in mid-handshake. Those from an address that has manyPerAddress may be closed after shortGrace.
	manyPerAddress = 16
	shortGrace     = time.Second
	longGrace      = 5 * time.Second
)

// MaxAnonymous is how many connections a listener keeps that are charged to nobody.
func MaxAnonymous() int { return int(min(descriptors()/32, 1024)) }

// uncharged lists the connections that are charged to nobody, since their callers are unknown or past their limit.
// When the list is full, the oldest is closed. Refusing the newest would let whoever filled the list keep everybody out.
type uncharged struct {
	size int
	// left is signalled when a connection leaves the list.
	left chan struct{}

	mu    sync.Mutex
	conns []*unchargedConn // oldest first
	from  map[netip.Addr]int
}

type unchargedConn struct {
	net.Conn
	address netip.Addr
	since   time.Time
}

func newUncharged() *uncharged {
	return &uncharged{size: MaxAnonymous(), left: make(chan struct{}, 1), from: map[netip.Addr]int{}}
}

// enter adds a connection, and gives the function that removes it. Only the listener's one accepting goroutine may call it.
func (u *uncharged) enter(conn net.Conn) (leave func()) {
	c := &unchargedConn{Conn: conn}
	if remote, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
		c.address = remote.AddrPort().Addr()
	}
	if c.address.IsLoopback() {
		c.address = netip.IPv6Loopback() // a local user may call from any of millions of loopback addresses
	}
	for delay := u.makeRoom(); delay > 0; delay = u.makeRoom() {
		select {
		case <-u.left:
		case <-time.After(delay):
		}
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	c.since, u.conns = time.Now(), append(u.conns, c)
	u.from[c.address]++
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.remove(c)
	}
}

// makeRoom closes a connection if the list is full. It gives 0 once there is room, or else the time until one may be closed.
func (u *uncharged) makeRoom() time.Duration {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.conns) < u.size {
		return 0
	}
	oldest, grace := u.conns[0], longGrace
	if i := slices.IndexFunc(u.conns, func(c *unchargedConn) bool { return u.from[c.address] >= manyPerAddress }); i >= 0 {
		oldest, grace = u.conns[i], shortGrace
	}
	// On a Unix socket only a user past the limit is uncharged. That user gets no grace, since others would have to wait.
	if rest := grace - time.Since(oldest.since); rest > 0 && oldest.address.IsValid() {
		return rest
	}
	_ = oldest.Close()
	u.remove(oldest)
	return 0
}

// remove needs the lock. Removing a connection twice is harmless.
func (u *uncharged) remove(c *unchargedConn) {
	i := slices.Index(u.conns, c)
	if i < 0 {
		return
	}
	u.conns = slices.Delete(u.conns, i, i+1)
	addCount(u.from, c.address, -1)
	select {
	case u.left <- struct{}{}:
	default:
	}
}

// LimitAnonymous bounds the connections of a listener whose callers never say who they are.
func LimitAnonymous(listener net.Listener) net.Listener {
	return anonymousListener{listener, newUncharged()}
}

type anonymousListener struct {
	net.Listener
	uncharged *uncharged
}

func (a anonymousListener) Accept() (net.Conn, error) {
	conn, err := a.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return trust.OnClose(conn, a.uncharged.enter(conn)), nil
}
