package grpcserver

import (
	"container/list"
	"net"
	"net/netip"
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
	conns list.List // oldest first
	from  map[netip.Addr]int
}

type unchargedConn struct {
	conn    net.Conn
	address netip.Addr
	since   time.Time
}

func newUncharged() *uncharged {
	return &uncharged{size: MaxAnonymous(), left: make(chan struct{}, 1), from: map[netip.Addr]int{}}
}

// enter adds a connection, and gives the function that removes it. Only the listener's one accepting goroutine may call it.
func (l *uncharged) enter(conn net.Conn) (leave func()) {
	c := unchargedConn{conn: conn}
	if remote, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
		c.address = remote.AddrPort().Addr()
	}
	if c.address.IsLoopback() {
		c.address = netip.IPv6Loopback() // a local user may call from any of millions of loopback addresses
	}
	for delay := l.makeRoom(); delay > 0; delay = l.makeRoom() {
		select {
		case <-l.left:
		case <-time.After(delay):
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	c.since = time.Now()
	element := l.conns.PushBack(c)
	l.from[c.address]++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.remove(element)
	}
}

// makeRoom closes a connection if the list is full. It gives 0 once there is room, or else the time until one may be closed.
func (l *uncharged) makeRoom() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conns.Len() < l.size {
		return 0
	}
	oldest, grace := l.conns.Front(), longGrace
	for element := oldest; element != nil; element = element.Next() {
		if l.from[element.Value.(unchargedConn).address] >= manyPerAddress {
			oldest, grace = element, shortGrace
			break
		}
	}
	// On a Unix socket only a user past the limit is uncharged. That user gets no grace, since others would have to wait.
	c := oldest.Value.(unchargedConn)
	if rest := grace - time.Since(c.since); rest > 0 && c.address.IsValid() {
		return rest
	}
	_ = c.conn.Close()
	l.remove(oldest)
	return 0
}

// remove needs the lock. Removing an element twice is harmless.
func (l *uncharged) remove(element *list.Element) {
	c, present := element.Value.(unchargedConn)
	if !present {
		return
	}
	l.conns.Remove(element)
	element.Value = nil
	l.from[c.address]--
	if l.from[c.address] == 0 {
		delete(l.from, c.address)
	}
	select {
	case l.left <- struct{}{}:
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
