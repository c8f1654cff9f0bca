package access

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/execd"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/server/authority"
)

const (
	// These two run the owner's parallel job, and the second the owner's sessions too.
	first  host = "first"
	second host = "second"
	// A node that has no part in any job.
	bystander host = "bystander"
	// An admin host, and no node.
	desk host = "desk"

	// An admin host until it was revoked, and one whose certificate has run out.
	revoked host = "revoked"
	expired host = "expired"
	// Another cluster's authority has certified these, under the names of our first and head.
	foreignNode   host = "foreign-node"
	foreignServer host = "foreign-server"
	// This host has no certificate.
	anonymous host = "anonymous"
)

var hosts = []host{head, first, second, bystander, desk, revoked, expired, foreignNode, foreignServer, anonymous}

// fixture is a cluster in which there is something for every call to be about.
type fixture struct {
	*cluster
	certificates map[host]*tls.Certificate
	connections  map[endpoint]connections
	// job is the parallel one, which delivers its output to head and to second.
	job, run     uint64
	reservations int
	// file is one that the owner may read and write.
	file []byte
}

func newFixture(t *testing.T) *fixture {
	s := &fixture{cluster: newCluster(t), certificates: map[host]*tls.Certificate{}, connections: map[endpoint]connections{}}
	for _, d := range endpoints {
		s.connections[d] = connections{s, d, map[caller]*grpc.ClientConn{}}
	}
	s.enrol()
	for h, slots := range map[host]uint16{first: 1, second: 100, bystander: 1, desk: 0} {
		s.startExecd(h, slots)
	}
	s.set(pb.Kind_KIND_SETTINGS, "global", "enforce_user", "false")
	s.set(pb.Kind_KIND_USER_SET, "arusers", "entries", owner.Name)
	scratch := filepath.Join(s.dir, "scratch")
	s.file = []byte(filepath.Join(scratch, "file"))
	check(os.Mkdir(scratch, 0o777))
	check(os.Chmod(scratch, 0o777))
	check(os.WriteFile(string(s.file), []byte("text"), 0o644))
	s.set(pb.Kind_KIND_QUEUE, "all.q", "tmpdir", scratch)

	spec := across(first, second)
	spec.Files = &pb.Files{
		DeliverOutput: &pb.HostPath{Host: string(head), Path: []byte(scratch + "/")},
		DeliverError:  &pb.HostPath{Host: string(second), Path: []byte(scratch + "/")},
	}
	s.job = s.submit(spec)
	s.run = s.awaitStart(s.job)
	return s
}

// session is a fresh one of the owner's, since one that nobody joins soon ends.
func (s *fixture) session(from host) uint64 {
	commands := rpc.NewClusterClient(s.connections[serversPort].conn(caller{host: from}))
	spec := &pb.JobSpec{Name: []byte("session"), Command: sleep(), Hard: on(second), Session: &pb.Session{}}
	job := must(commands.Submit(s.by(owner), &pb.SubmitRequest{RequestId: requestID(), Spec: spec})).Job
	s.awaitStart(job)
	return job
}

func sleep() *pb.Command {
	return &pb.Command{Kind: pb.Command_KIND_PROGRAM, Path: []byte("/bin/sleep"), Arguments: [][]byte{[]byte("600")}}
}

func (s *fixture) enrol() {
	for _, h := range []host{first, second, bystander, desk, revoked, expired} {
		check(s.join(h, s.joinToken))
		if h == expired {
			s.redate(h, time.Now().AddDate(-2, 0, 0), time.Now().Add(-time.Minute))
		}
		s.certificates[h] = s.certificate(h)
	}
	s.configure(added(pb.Kind_KIND_ADMIN_HOST, string(desk)), added(pb.Kind_KIND_ADMIN_HOST, string(revoked)), added(pb.Kind_KIND_ADMIN_HOST, string(expired)))
	s.revoke(revoked)

	foreign, key := must(authority.Open(filepath.Join(s.dir, "foreign.pem"))), s.certificates[first]
	leaf := must(foreign.ForHost(string(first), key.Leaf.PublicKey))
	s.certificates[foreignNode] = &tls.Certificate{Certificate: [][]byte{leaf.Raw, foreign.Authorities[0].Raw}, PrivateKey: key.PrivateKey, Leaf: leaf}
	s.certificates[foreignServer] = must(foreign.ForServer(string(head)))
	s.certificates[head], s.certificates[anonymous] = must(s.authority.ForServer(string(head))), &tls.Certificate{}
}

// awaitStart gives the job's run, once all of its hosts have that.
func (s *fixture) awaitStart(job uint64) (run uint64) {
	eventually(s.t, "the job began", func() bool {
		run = s.cluster.run(job).GetId()
		if run == 0 {
			return false
		}
		for _, found := range all(s.commands.Inspect(s.by(owner), &pb.InspectRequest{Job: job})) {
			if found.Problem != "" {
				return false
			}
		}
		return true
	})
	return run
}

func (s *fixture) contact(h host) *pb.Contact {
	return &pb.Contact{Host: string(h), Address: must(execd.ReadStatus(s.path(h, ""))).Advertise, Fingerprint: trust.Fingerprint(s.certificates[h].Leaf)}
}

// held is a fresh job of the owner's.
func (s *fixture) held() uint64 { return s.submit(&pb.JobSpec{}, pb.Hold_HOLD_USER) }

// reservation asks for an hour that no other has.
func (s *fixture) reservation() *pb.ReserveRequest {
	s.reservations++
	start := timestamppb.New(time.Now().AddDate(0, 0, s.reservations))
	return &pb.ReserveRequest{
		RequestId: requestID(), Duration: durationpb.New(time.Hour), Reservation: &pb.Reservation{Start: start, Spec: &pb.JobSpec{Hard: on(bystander)}},
	}
}
