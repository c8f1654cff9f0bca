package access

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/client"
	"gridiron/execd"
	"gridiron/execd/host/certfile"
	"gridiron/execd/host/hostfs"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/server"
	"gridiron/server/authority"
	"gridiron/server/storage"
)

// host is a name, and a folder below the cluster's.
type host string

const head host = "head"

// cluster is a server, and whatever hosts a test adds. It lasts as long as the test.
type cluster struct {
	t       *testing.T
	dir     string
	daemons sync.WaitGroup
	// joinToken is a reusable token.
	joinToken trust.Token
	authority *authority.Authority
	// commands speaks as the server does, for whomever a call's context names.
	commands rpc.ClusterClient
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t, dir: must(os.MkdirTemp(prefix, ""))}
	check(os.Chmod(c.dir, 0o777))
	t.Cleanup(c.daemons.Wait)
	c.startServer(head)

	local := must(client.DialSocket(c.path(head, hostfs.ServerSocket)))
	defer local.Close()
	issued := must(local.IssueToken(t.Context(), &pb.IssueTokenRequest{Reusable: true, Lifetime: durationpb.New(time.Hour)}))
	c.joinToken, c.authority = must(trust.ParseToken(issued.Token)), must(authority.Open(c.path(head, storage.AuthorityFile)))
	c.commands = rpc.NewClusterClient(c.dialServer(c.presenting(must(c.authority.ForServer(string(head)))).CallingServer()))

	c.configure(added(pb.Kind_KIND_OPERATOR, operator.Name), added(pb.Kind_KIND_MANAGER, manager.Name))
	if ran := c.object(pb.Kind_KIND_MANAGER, owner.Name); ran != nil {
		c.configure(&pb.Change{Old: ran})
	}
	return c
}

func (c *cluster) path(h host, name string) string { return filepath.Join(c.dir, string(h), name) }

func (c *cluster) start(h host, run func(*slog.Logger) error) {
	c.daemons.Go(func() {
		if err := run(slog.New(slog.NewTextHandler(c.t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))); err != nil {
			c.t.Errorf("the daemon of %s: %v", h, err)
		}
	})
}

func (c *cluster) startServer(h host) {
	c.start(h, func(log *slog.Logger) error {
		return server.Run(c.t.Context(), server.Config{Host: string(h), StateDir: c.path(h, ""), RuntimeDir: c.path(h, ""), Listen: "127.0.0.1:0", Log: log})
	})
}

// startExecd returns once the daemon has its link.
func (c *cluster) startExecd(h host, slots uint16) {
	c.start(h, func(log *slog.Logger) error {
		return execd.Run(c.t.Context(), execd.Config{
			Prefix: prefix, StateDir: c.path(h, ""), RuntimeDir: c.path(h, ""), Listen: "127.0.0.1:0", Slots: slots, NoGPUs: true, EndJobs: true, Log: log,
		})
	})
	local := must(client.DialSocket(c.path(h, hostfs.ExecdSocket)))
	defer local.Close()
	must(local.Servers(c.t.Context()))
}

func (c *cluster) join(h host, token trust.Token) error {
	return execd.Join(c.t.Context(), c.path(h, ""), string(h), token)
}

func (c *cluster) token(request *pb.IssueTokenRequest) trust.Token {
	if request.Lifetime == nil {
		request.Lifetime = durationpb.New(time.Hour)
	}
	return must(trust.ParseToken(must(c.commands.IssueToken(c.by(root), request)).Token))
}

func (c *cluster) revoke(h host) {
	must(c.commands.Revoke(c.by(root), &pb.RevokeRequest{Host: string(h)}))
}

func (c *cluster) certificate(h host) *tls.Certificate {
	own, _, err := certfile.Load(c.path(h, "host.pem"))
	return must(own, err)
}

// redate gives a host a certificate for its key that is good between two other times.
func (c *cluster) redate(h host, from, until time.Time) {
	signer, _, err := certfile.Load(c.path(head, storage.AuthorityFile))
	check(err)
	own := c.certificate(h)
	own.Leaf.NotBefore, own.Leaf.NotAfter = from, until
	der := must(x509.CreateCertificate(rand.Reader, own.Leaf, c.authority.Authorities[0], own.Leaf.PublicKey, signer.PrivateKey))
	check(certfile.Save(c.path(h, "host.pem"), own.PrivateKey, der, c.authority.Authorities[0].Raw))
}

// presenting trusts this cluster, whoever has signed the certificate.
func (c *cluster) presenting(certificate *tls.Certificate) *trust.Identity {
	return trust.NewIdentity(c.authority.Authorities, certificate)
}

func (c *cluster) dial(address string, creds credentials.TransportCredentials, options ...grpc.DialOption) *grpc.ClientConn {
	conn := must(rpc.Dial(address, creds, options...))
	c.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (c *cluster) dialServer(creds credentials.TransportCredentials) *grpc.ClientConn {
	return c.dial(c.joinToken.Addresses[0], creds)
}

// from connects to the server with a host's present certificate.
func (c *cluster) from(h host) *grpc.ClientConn {
	return c.dialServer(c.presenting(c.certificate(h)).CallingServer())
}

func (c *cluster) dialSocket(path string, u *pb.User) *grpc.ClientConn {
	return c.dial("localhost", insecure.NewCredentials(), grpc.WithContextDialer(func(context.Context, string) (conn net.Conn, err error) {
		as(u, func() { conn, err = net.Dial("unix", path) })
		return conn, err
	}))
}

// by makes calls in the name of a user, unless that is nil.
func (c *cluster) by(u *pb.User) context.Context {
	if u == nil {
		return c.t.Context()
	}
	return must(trust.OnBehalfOf(c.t.Context(), u))
}

func added(kind pb.Kind, name string) *pb.Change {
	return &pb.Change{New: &pb.Object{Kind: kind, Name: name}}
}

func (c *cluster) configure(changes ...*pb.Change) {
	must(c.commands.Configure(c.by(root), &pb.ConfigureRequest{Changes: changes}))
}

func (c *cluster) object(kind pb.Kind, name string) *pb.Object {
	objects := must(c.commands.GetConfig(c.by(root), &pb.GetConfigRequest{Kinds: []pb.Kind{kind}})).Objects
	if i := slices.IndexFunc(objects, func(o *pb.Object) bool { return o.Name == name }); i >= 0 {
		return objects[i]
	}
	return nil
}

func (c *cluster) set(kind pb.Kind, name, attribute, value string) {
	old := c.object(kind, name)
	changed := proto.CloneOf(old)
	changed.Settings = append(slices.DeleteFunc(changed.Settings, func(s *pb.Setting) bool { return s.Name == attribute }), &pb.Setting{Name: attribute, Value: value})
	c.configure(&pb.Change{Old: old, New: changed})
}

const script = "#!/bin/sh\necho begun\nexec sleep 600\n"

func requestID() []byte { return []byte(rand.Text()[:16]) }

// unique is a name that nothing has yet.
func unique() string { return "x" + strings.ToLower(rand.Text()) }

// certificateRequest is a certificate request.
func certificateRequest(key any) []byte {
	return must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key))
}

func newKey() ed25519.PrivateKey {
	_, key, err := ed25519.GenerateKey(nil)
	return must(key, err)
}

// submission fills in what every job needs.
func submission(spec *pb.JobSpec, holds ...pb.Hold) *pb.SubmitRequest {
	spec.Name, spec.Command = []byte("job"), &pb.Command{Kind: pb.Command_KIND_SCRIPT, Path: []byte("job.sh")}
	return &pb.SubmitRequest{RequestId: requestID(), Spec: spec, Script: []byte(script), Holds: holds}
}

func (c *cluster) submit(spec *pb.JobSpec, holds ...pb.Hold) uint64 {
	return must(c.commands.Submit(c.by(owner), submission(spec, holds...))).Job
}

func on(h host) *pb.ResourceRequest {
	return &pb.ResourceRequest{Queues: []string{"all.q@" + string(h)}}
}

// across asks for a slot on each of two hosts, of which the first has no more.
func across(first, second host) *pb.JobSpec {
	return &pb.JobSpec{
		Parallelism:  &pb.Parallelism{Environment: "mpi", Slots: []*pb.Range{{First: 2, Last: 2, Step: 1}}},
		MasterQueues: on(first).Queues, Hard: &pb.ResourceRequest{Queues: append(on(first).Queues, on(second).Queues...)},
	}
}

// all reads a stream to its end.
func all[Message any](stream grpc.ServerStreamingClient[Message], err error) (messages []*Message) {
	for err == nil {
		var message *Message
		if message, err = stream.Recv(); err == nil {
			messages = append(messages, message)
		}
	}
	if !errors.Is(err, io.EOF) {
		panic(err)
	}
	return messages
}

func (c *cluster) status(request *pb.StatusRequest) *pb.StatusResponse {
	whole := new(pb.StatusResponse)
	for _, page := range all(c.commands.Status(c.by(root), request)) {
		proto.Merge(whole, page)
	}
	return whole
}

// run gives nil unless the job has one.
func (c *cluster) run(job uint64) *pb.RunStatus {
	jobs := c.status(&pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_FULL, Jobs: [][]byte{fmt.Append(nil, job)}}).Jobs
	if len(jobs) == 0 || len(jobs[0].Runs) == 0 {
		return nil
	}
	return jobs[0].Runs[0]
}

// auditLog is the audit log.
func (c *cluster) auditLog() (auditLog []*pb.AuditEntry) {
	for _, page := range all(c.commands.Audit(c.by(root), &pb.AuditRequest{})) {
		auditLog = append(auditLog, page.Entries...)
	}
	return auditLog
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}
