package x11

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"

	"gridiron/policy/display"
)

const (
	// The numbers below firstProxy are left to real servers and to sshd.
	firstProxy, lastProxy = 50, 2000
	// Any user of the host can connect. So only maxUnchecked connections at once may have shown no cookie yet, each for setupTimeout.
	maxUnchecked, setupTimeout = 64, 10 * time.Second
)

// Proxy is a display on this host that admits only the clients that show its cookie.
// It listens on TCP: a client that came by a Unix socket would try to share memory with the server.
type Proxy struct {
	Display   display.Name
	cookie    []byte
	listeners []net.Listener
	unchecked chan struct{}
}

// Listen takes the first display number that is free.
func Listen(screen uint16) (*Proxy, error) {
	p := &Proxy{cookie: make([]byte, 16), unchecked: make(chan struct{}, maxUnchecked)}
	_, _ = rand.Read(p.cookie) // it never fails
	for number := uint16(firstProxy); number <= lastProxy; number++ {
		p.Display = display.Name{Host: "localhost", Number: number, Screen: screen}
		if err := p.listen(); !errors.Is(err, syscall.EADDRINUSE) {
			return p, err
		}
	}
	return nil, fmt.Errorf("the displays from %d to %d are all in use", firstProxy, lastProxy)
}

// listen takes both of localhost's addresses. Another user who held one of them would be sent the cookie.
func (p *Proxy) listen() error {
	four, err := net.Listen("tcp", address(display.Name{Host: "127.0.0.1", Number: p.Display.Number}))
	if err != nil {
		return err
	}
	switch six, err := net.Listen("tcp", address(display.Name{Host: "::1", Number: p.Display.Number})); {
	case err == nil:
		p.listeners = []net.Listener{four, six}
	case errors.Is(err, syscall.EAFNOSUPPORT) || errors.Is(err, syscall.EADDRNOTAVAIL):
		p.listeners = []net.Listener{four}
	default:
		return errors.Join(err, four.Close())
	}
	return nil
}

// Authority is the content of the file in which X clients find the cookie.
func (p *Proxy) Authority() []byte {
	e := entryFor(p.listeners[0].Addr(), p.Display.Number)
	e.data = p.cookie
	return e.encode()
}

// Serve passes clients on to the Forward at the stream's other end, in the background. Their connections end with the stream.
func (p *Proxy) Serve(stream io.ReadWriteCloser) {
	far, _ := yamux.Client(stream, multiplexing()) // only a bad configuration fails
	for _, listener := range p.listeners {
		go p.accept(listener, far)
	}
}

func (p *Proxy) accept(listener net.Listener, far *yamux.Session) {
	for {
		client, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(time.Second) // descriptors may come free
			continue
		}
		p.unchecked <- struct{}{}
		go p.admit(client, far)
	}
}

func (p *Proxy) admit(client net.Conn, far *yamux.Session) {
	defer client.Close()
	timeout := time.AfterFunc(setupTimeout, func() { _ = client.Close() })
	opening, err := readSetup(client)
	timeout.Stop()
	<-p.unchecked
	if err != nil {
		return
	}
	if subtle.ConstantTimeCompare(opening.cookie, p.cookie) != 1 {
		opening.refuse(client, "this display belongs to a job, and takes the cookie in that job's $XAUTHORITY")
		return
	}
	server, err := far.Open()
	if err != nil {
		opening.refuse(client, "the command that forwarded this display has gone")
		return
	}
	splice(client, server, opening.with(nil))
}

// Close gives the display's number up.
func (p *Proxy) Close() {
	for _, listener := range p.listeners {
		_ = listener.Close()
	}
}
