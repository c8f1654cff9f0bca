package execd

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/grpc/status"

	"gridiron/execd/spool"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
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
	conn, err := wire.Dial(token.Address, trust.Joining(token))
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	response, err := rpc.NewNodesClient(conn).Join(ctx, &pb.JoinRequest{Secret: token.Secret, Host: host, CertificateRequest: application})
	if refusal := wire.RefusalOf(err); refusal != nil {
		return refusal
	} else if err != nil {
		return fmt.Errorf("cannot reach the server that the token names, %s: %s", token.Address, status.Convert(err).Message())
	}
	if err := os.WriteFile(filepath.Join(stateDir, serverFile), []byte(token.Address+"\n"), 0o644); err != nil {
		return err
	}
	return saveCredentials(stateDir, key, response)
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

func loadEnrolment(stateDir string) (identity *trust.Identity, server string, err error) {
	certificate, authority, err := trust.Load(filepath.Join(stateDir, credentialsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", ErrNotJoined
	} else if err != nil {
		return nil, "", err
	}
	address, err := os.ReadFile(filepath.Join(stateDir, serverFile))
	return trust.NewIdentity(authority, certificate), strings.TrimSpace(string(address)), err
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
