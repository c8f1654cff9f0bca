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
	"time"

	"google.golang.org/grpc"

	"gridiron/execd/spool"
	"gridiron/proto/pb"
	"gridiron/proto/relay"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
)

// The files that make a host a member.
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
	if err := errors.Join(spool.Probe(stateDir), checkSpoolIsOurs(stateDir, token)); err != nil {
		return err
	}
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	application, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	if err != nil {
		return err
	}
	var response *pb.JoinResponse
	if err := relay.Redeem(ctx, token, func(ctx context.Context, leader *grpc.ClientConn) (err error) {
		response, err = rpc.NewNodesClient(leader).Join(ctx, &pb.JoinRequest{Secret: token.Secret, Host: host, CertificateRequest: application})
		return err
	}); err != nil {
		return err
	}
	if err := saveServers(stateDir, token.Addresses); err != nil {
		return err
	}
	return saveCredentials(stateDir, key, response)
}

func saveServers(stateDir string, addresses []string) error {
	path := filepath.Join(stateDir, serverFile)
	return cmp.Or(trust.Replace(path, []byte(strings.Join(addresses, "\n")+"\n")), os.Chmod(path, 0o644))
}

// checkSpoolIsOurs keeps one cluster's runs from being reported to another, which numbers its own alike.
func checkSpoolIsOurs(stateDir string, token trust.Token) error {
	_, authority, err := trust.Load(filepath.Join(stateDir, credentialsFile))
	folder := filepath.Join(stateDir, "spool")
	if runs, _ := spool.List(folder); err == nil && len(runs) > 0 && string(trust.Fingerprint(authority)) != string(token.Authority) {
		return fmt.Errorf("%s holds jobs of another cluster; let them end, or remove it", folder)
	}
	return nil
}

func saveCredentials(stateDir string, key crypto.PrivateKey, response *pb.JoinResponse) error {
	return trust.Save(filepath.Join(stateDir, credentialsFile), key, response.Certificate, response.Authority)
}

func loadEnrolment(stateDir string) (identity *trust.Identity, servers []string, err error) {
	credentials := filepath.Join(stateDir, credentialsFile)
	certificate, authority, err := trust.Load(credentials)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil, fmt.Errorf("there is no %s, so %w", credentials, ErrNotJoined)
	case err != nil:
		return nil, nil, err
	case !authority.IsCA:
		return nil, nil, fmt.Errorf("%s is cut short; join again", credentials)
	}
	servers, err = loadServers(filepath.Join(stateDir, serverFile))
	return trust.NewIdentity(authority, certificate), servers, err
}

func loadServers(path string) ([]string, error) {
	addresses, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	servers := strings.Fields(string(addresses))
	if len(servers) == 0 {
		return nil, fmt.Errorf("%s names no server", path)
	}
	if _, _, err := net.SplitHostPort(servers[0]); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return servers, nil
}

// renew replaces a certificate that has had half of its life.
func (d *daemon) renew(ctx context.Context) error {
	up, err := d.linked()
	if err != nil || !d.identity.Due(time.Now()) {
		return nil //nolint:nilerr // there is a year in which to try again
	}
	response, err := up.nodes.Renew(ctx, &pb.RenewRequest{})
	if err != nil {
		return err
	}
	if err := saveCredentials(d.StateDir, d.identity.Certificate().PrivateKey, response); err != nil {
		return err
	}
	certificate, _, err := trust.Load(filepath.Join(d.StateDir, credentialsFile))
	if err == nil {
		d.identity.Replace(certificate)
		d.publishCard()
	}
	return err
}
