package grpcserver

import (
	"container/list"
	"net"
	"net/netip"
	"sync"
	"time"
)

const (
	// An address with crowd connections in a full lobby keeps each for shortStay. Any other keeps it for longStay,
	// so that thousands of hosts that connect at once do not put each other out before their handshakes end.
	crowd     = 16
	shortStay = time.Second
	longStay  = 5 * time.Second
)

// MaxAnonymous is how many connections a listener keeps that are in nobody's share.
func MaxAnonymous() int { return int(min(descriptors()/32, 1024)) }

// lobby holds the connections that are in nobody's share: their callers are unknown, or past their limit.
// When it is full it closes the oldest. Turning away the newest would let whoever filled it keep everybody out.
type lobby struct {
	size int
	// left tells of a connection that has left.
	left chan struct{}

	mu     sync.Mutex
	guests list.List // oldest first
	from   map[netip.Addr]int
}

type guest struct {
	conn    net.Conn
	address netip.Addr
	since   time.Time
}

func newLobby() *lobby {
	return &lobby{size: MaxAnonymous(), left: make(chan struct{}, 1), from: map[netip.Addr]int{}}
}

// enter is for a listener's one accepting goroutine. It gives a function to call when the connection leaves.
func (l *lobby) enter(conn net.Conn) (leave func()) {
	g := guest{conn: conn}
	if remote, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
		g.address = remote.AddrPort().Addr()
	}
	if g.address.IsLoopback() {
		g.address = netip.IPv6Loopback() // a local user may call from any of millions
	}
	for delay := l.makeRoom(); delay > 0; delay = l.makeRoom() {
		select {
		case <-l.left:
		case <-time.After(delay):
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	g.since = time.Now()
	place := l.guests.PushBack(g)
	l.from[g.address]++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.remove(place)
	}
}

// makeRoom gives the time until it can, or 0 once there is room.
func (l *lobby) makeRoom() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.guests.Len() < l.size {
		return 0
	}
	oldest, stay := l.guests.Front(), longStay
	for place := oldest; place != nil; place = place.Next() {
		if l.from[place.Value.(guest).address] >= crowd {
			oldest, stay = place, shortStay
			break
		}
	}
	// A guest of a Unix socket is past its limit, and other users must not wait for it.
	g := oldest.Value.(guest)
	if rest := stay - time.Since(g.since); rest > 0 && g.address.IsValid() {
		return rest
	}
	_ = g.conn.Close()
	l.remove(oldest)
	return 0
}

// remove needs the lock. It may be repeated.
func (l *lobby) remove(place *list.Element) {
	g, present := place.Value.(guest)
	if !present {
		return
	}
	l.guests.Remove(place)
	place.Value = nil
	l.from[g.address]--
	if l.from[g.address] == 0 {
		delete(l.from, g.address)
	}
	select {
	case l.left <- struct{}{}:
	default:
	}
}

// LimitAnonymous bounds the connections of a listener whose callers never say who they are.
func LimitAnonymous(listener net.Listener) net.Listener { return anonymous{listener, newLobby()} }

type anonymous struct {
	net.Listener
	lobby *lobby
}

func (a anonymous) Accept() (net.Conn, error) {
	conn, err := a.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &visit{conn, a.lobby.enter(conn)}, nil
}

type visit struct {
	net.Conn
	leave func()
}

func (v *visit) Close() error {
	v.leave()
	return v.Conn.Close()
}
