package execd

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"

	"gridiron/execd/host/certfile"
	"gridiron/execd/host/hostfs"
	"gridiron/execd/host/relay"
	"gridiron/execd/spool"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

// These files in the state folder make a host a member of a cluster.
const (
	credentialsFile = "host.pem"
	serverFile      = "server-address"
)

// ErrNotJoined says that a state folder has no credentials.
var ErrNotJoined = errors.New("this host has not joined a cluster: pipe `gridiron token` from the head into `gridiron join` here")

// Join enrols this host under a name, with a key that never leaves it.
func Join(ctx context.Context, stateDir, host string, token trust.Token) error {
	if err := os.MkdirAll(stateDir, 0o755); err != nil {
		return err
	}
	// Whatever can fail here should do so before the token is spent.
	if err := spool.Probe(stateDir); err != nil {
		return err
	}
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	if err != nil {
		return err
	}
	var response *pb.JoinResponse
	if err := relay.Join(ctx, token, func(ctx context.Context, leader *grpc.ClientConn) (err error) {
		if err := checkSpoolIsOurs(ctx, stateDir, leader); err != nil {
			return err
		}
		response, err = rpc.NewNodesClient(leader).Join(ctx, &pb.JoinRequest{Secret: token.Secret, Host: host, CertificateRequest: request})
		return err
	}); err != nil {
		return err
	}
	if err := saveServers(stateDir, token.Addresses); err != nil {
		return err
	}
	return saveCredentials(stateDir, key, response.Certificate, authoritiesOf(response))
}

// EnrolledName is what the cluster calls this host, or "" if it has not joined.
func EnrolledName(stateDir string) string {
	certificate, _, err := certfile.Load(filepath.Join(stateDir, credentialsFile))
	if err != nil {
		return ""
	}
	return certificate.Leaf.Subject.CommonName
}

func saveServers(stateDir string, addresses []string) error {
	path := filepath.Join(stateDir, serverFile)
	return cmp.Or(hostfs.ReplaceFile(path, []byte(strings.Join(addresses, "\n")+"\n")), os.Chmod(path, 0o644))
}

// checkSpoolIsOurs keeps one cluster's runs from being reported to another, which numbers its own alike.
func checkSpoolIsOurs(ctx context.Context, stateDir string, leader *grpc.ClientConn) error {
	_, known, unreadable := certfile.Load(filepath.Join(stateDir, credentialsFile))
	folder := filepath.Join(stateDir, "spool")
	if runs, _ := spool.List(folder); unreadable != nil || len(runs) == 0 {
		return nil //nolint:nilerr // there are no runs, or nothing tells whose they are
	}
	var server peer.Peer
	if _, err := rpc.NewNodesClient(leader).Seek(ctx, &pb.SeekRequest{}, grpc.Peer(&server)); err != nil {
		return err
	}
	// A cluster is known by its first authority, which every later one leads back to.
	if shown := trust.Authorities(server.AuthInfo.(credentials.TLSInfo).State.PeerCertificates); !shown.Has(trust.Fingerprint(known[len(known)-1])) {
		return wire.Refuse(pb.Problem_KIND_CONFLICT, "%s holds jobs of another cluster; let them end, or remove it", folder)
	}
	return nil
}

func authoritiesOf(response *pb.JoinResponse) [][]byte {
	return append([][]byte{response.Authority}, response.EarlierAuthorities...)
}

func saveCredentials(stateDir string, key crypto.PrivateKey, certificate []byte, authorities [][]byte) error {
	return certfile.Save(filepath.Join(stateDir, credentialsFile), key, append([][]byte{certificate}, authorities...)...)
}

func loadEnrolment(stateDir string) (identity *trust.Identity, servers []string, err error) {
	path := filepath.Join(stateDir, credentialsFile)
	certificate, authorities, err := certfile.Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("there is no %s, so %w", path, ErrNotJoined)
	} else if err != nil {
		return nil, nil, err
	}
	path = filepath.Join(stateDir, serverFile)
	addresses, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	servers = strings.Fields(string(addresses))
	if len(servers) == 0 {
		return nil, nil, fmt.Errorf("%s names no server", path)
	}
	if _, _, err := net.SplitHostPort(servers[0]); err != nil {
		return nil, nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return trust.NewIdentity(authorities, certificate), servers, nil
}

// renewer keeps the host's certificate current.
type renewer struct {
	link *serverLink
	// renewed is called after each renewal. mu lets only one renewal run at a time.
	renewed func()
	mu      sync.Mutex
}

// renewIfDue replaces a certificate that has had half of its life, or whose authority has a new key.
func (r *renewer) renewIfDue(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	conn, err := r.link.current()
	if err != nil {
		return // the next link tries again
	}
	rotated := r.lacksAuthority(conn.settings.Load())
	if !rotated && !r.link.identity.RenewalDue(time.Now()) {
		return
	}
	if err := r.renew(ctx, conn); err != nil {
		r.link.log.Warn("cannot renew the certificate", "error", err)
	} else if rotated {
		r.link.log.Info("the authority's key has been replaced")
		r.link.reconnect() // the next Hello tells the server
	}
}

// lacksAuthority reports whether the server names an authority that this host does not know yet.
func (r *renewer) lacksAuthority(settings *pb.HostSettings) bool {
	return len(settings.GetAuthority()) > 0 && !r.link.identity.Authorities().Has(settings.Authority)
}

func (r *renewer) renew(ctx context.Context, conn *serverConn) error {
	identity, stateDir := r.link.identity, r.link.stateDir
	response, err := conn.nodes.Renew(ctx, &pb.RenewRequest{})
	if err != nil {
		return err
	}
	authorities, err := trust.AuthoritiesIn(authoritiesOf(response))
	if err != nil {
		return err
	}
	// A server that has not heard of the latest rotation must not make this host forget it.
	if known := identity.Authorities(); !authorities.Has(known.Fingerprint()) {
		authorities = known
	}
	if err := saveCredentials(stateDir, identity.Certificate().PrivateKey, response.Certificate, authorities.Chain()); err != nil {
		return err
	}
	certificate, authorities, err := certfile.Load(filepath.Join(stateDir, credentialsFile))
	if err == nil {
		identity.Replace(authorities, certificate)
		r.renewed()
	}
	return err
}
