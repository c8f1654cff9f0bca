// Package web is a daemon's HTTP port: read-only, unauthenticated, and by default on the loopback.
package web

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"gridiron/execd/host/nss"
	"gridiron/proto/grpcserver"
	"gridiron/proto/wire"
)

// The addresses that daemons listen on by default, and the word that turns the port off.
const (
	ServerAddress = "127.0.0.1:6470"
	ExecdAddress  = "127.0.0.1:6471"
	Off           = "off"
)

// Port is a listening HTTP port. A nil *Port is one that is turned off.
type Port struct {
	net.Listener
	// names are the host names that a request may use. Any IP address is allowed too.
	names []string
}

// Open listens. Requests may name the address's host, localhost, or one of names.
func Open(address string, names ...string) (*Port, error) {
	if address == Off {
		return nil, nil
	}
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, fmt.Errorf("%q is not HOST:PORT, :PORT or %s", address, Off)
	}
	listener, err := nss.Listen(address)
	if err != nil {
		return nil, err
	}
	port := &Port{Listener: grpcserver.LimitAnonymous(listener)}
	for _, name := range append([]string{"localhost", address}, names...) {
		port.names = append(port.names, hostOf(name))
	}
	return port, nil
}

func hostOf(address string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: address}).Hostname(), "."))
}

// URL is where a browser finds the port, on a host of this name.
func (p *Port) URL(host string) string { return "http://" + wire.Advertised(host, p) + "/" }

// Reachable gives the port's address for whoever reaches the daemon at advertised, or "" if the port is out of their reach.
func (p *Port) Reachable(advertised string) string {
	if p == nil || p.Addr().(*net.TCPAddr).IP.IsLoopback() && !net.ParseIP(hostOf(advertised)).IsLoopback() {
		return ""
	}
	return wire.Advertised(hostOf(advertised), p)
}

// Serve serves until ctx ends. Requests may also name the daemon by its advertised address.
func (p *Port) Serve(ctx context.Context, advertised string, handler http.Handler, log *slog.Logger) error {
	if p == nil {
		return nil
	}
	log.Info("serving HTTP", "url", p.URL(hostOf(advertised)))
	server := &http.Server{
		Handler: checkHost(append(p.names, hostOf(advertised)), limitRequests(handler)), ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(p); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// limitRequests allows as many requests at once as connections. Limiting connections is not enough, since a handler outlives a closed one.
func limitRequests(next http.Handler) http.Handler {
	running := make(chan struct{}, grpcserver.MaxAnonymous())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case running <- struct{}{}:
			defer func() { <-running }()
			next.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
}

// checkHost refuses a request for a name that is not this host's. Otherwise any web site could point its own name at the loopback, and read the port.
func checkHost(names []string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Referrer-Policy", "no-referrer")
		host := hostOf(r.Host)
		if _, err := netip.ParseAddr(host); err != nil && (host == "" || !slices.Contains(names, host)) {
			http.Error(w, fmt.Sprintf("This daemon does not go by %q. Use its IP address, or start it with --http-name.", host), http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// Metrics gives a mux whose /metrics serves a daemon's own metrics, and those of its process.
func Metrics(own ...prometheus.Collector) *http.ServeMux {
	registry := prometheus.NewRegistry()
	registry.MustRegister(own...)
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "gridiron_build_info", Help: "1, labelled with the daemon's release.", ConstLabels: prometheus.Labels{"version": wire.Version},
		}, func() float64 { return 1 }))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return mux
}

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
