package web

import (
	"net"
	"net/http"
	"net/netip"
	"slices"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// LocalUser gives the uid that owns the other end of a request's connection, if that end is on this host.
// Through an ssh tunnel it is the user who logged in. A request that a proxy says it has forwarded has no user.
func LocalUser(r *http.Request) (uid uint32, known bool) {
	here, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	forwarded := slices.ContainsFunc([]string{"Forwarded", "X-Forwarded-For", "X-Real-Ip", "Via"}, func(name string) bool { return r.Header.Get(name) != "" })
	if err != nil || here == nil || forwarded {
		return 0, false
	}
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, false
	}
	// A kernel may lack either family.
	four, _ := proc.NetTCP() //nolint:staticcheck // netlink would need the module tcp_diag, and these tables are always there
	six, _ := proc.NetTCP6() //nolint:staticcheck // likewise
	for _, socket := range slices.Concat(four, six) {
		// Require an inode, since the kernel lists a socket that its owner has closed as root's, but without one.
		if socket.St == unix.BPF_TCP_ESTABLISHED && socket.Inode != 0 &&
			socket.LocalPort == uint64(peer.Port()) && socket.LocalAddr.Equal(peer.Addr().AsSlice()) &&
			socket.RemPort == uint64(here.Port) && socket.RemAddr.Equal(here.IP) {
			return uint32(socket.UID), true
		}
	}
	return 0, false
}
