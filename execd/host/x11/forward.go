package x11

import (
	"fmt"
	"io"
	"math"
	"net"
	"os"

	"github.com/hashicorp/yamux"

	"gridiron/policy/display"
)

// multiplexing gives each X client a window of its own, so that one that is stopped holds up no other.
// It has no timeouts, since the stream beneath waits for daemons that restart.
func multiplexing() *yamux.Config {
	config := yamux.DefaultConfig()
	config.EnableKeepAlive, config.ConnectionWriteTimeout, config.StreamOpenTimeout, config.LogOutput = false, math.MaxInt64, 0, io.Discard
	return config
}

// Forward joins the clients of the Proxy at the stream's other end to a display, until the stream ends.
func Forward(stream io.ReadWriteCloser, to display.Name) {
	clients, _ := yamux.Server(stream, multiplexing()) // only a bad configuration fails
	for client, err := clients.Accept(); err == nil; client, err = clients.Accept() {
		go forwardClient(client, to)
	}
}

func forwardClient(client net.Conn, to display.Name) {
	defer client.Close()
	opening, err := readSetup(client)
	if err != nil {
		return
	}
	server, err := dial(to)
	if err != nil {
		host, _ := os.Hostname() // Linux always has one
		opening.refuse(client, fmt.Sprintf("cannot reach display %s from %s: %v", to, host, err))
		return
	}
	splice(client, server, opening.with(findCookie(entryFor(server.RemoteAddr(), to.Number))))
}

// splice sends the opening to the server, and then copies both ways until both ends have closed.
func splice(client, server net.Conn, opening []byte) {
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
		_, _ = io.Copy(io.Discard, from) // or else the far end might wait for room for ever
	}
	_, _ = server.Write(opening) // the copies end if this has failed
	go pass(server, client)
	pass(client, server)
}
