// Package x11 lets a job's programs draw on the display of the user who submitted it, as ssh -X does.
//
//	X client -TCP, the session's cookie-> Proxy -one stream-> Forward -the display's own cookie-> X server
//
// The [Proxy] is on the job's host, and [Forward] runs in the user's command. Neither cookie leaves its host.
package x11

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"gridiron/execd/host/nss"
	"gridiron/policy/display"
)

// firstPort is the TCP port of display 0.
const firstPort = 6000

func address(d display.Name) string {
	return net.JoinHostPort(d.Host, strconv.Itoa(firstPort+int(d.Number)))
}

// dial tries the abstract socket first, as X's own library does. It is also there for a user who has a private /tmp.
func dial(d display.Name) (net.Conn, error) {
	if d.Host != "" {
		return nss.Dial(context.Background(), address(d))
	}
	path := fmt.Sprint("/tmp/.X11-unix/X", d.Number)
	if conn, err := net.Dial("unix", "@"+path); err == nil {
		return conn, nil
	}
	return net.Dial("unix", path)
}
