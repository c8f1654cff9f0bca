package execd

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"

	"gridiron/execd/host/filetransfer"
	"gridiron/execd/host/passwd"
	"gridiron/execd/shepherd"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

// timeout only bounds a test that would hang.
const timeout = 2 * time.Minute

// TestMain makes the test's own program serve as the shepherd.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "gridiron-shepherd" {
		os.Exit(m.Run())
	}
	if err := shepherd.Main(); err != nil {
		log.Fatal(err)
	}
}

// server plays the server to one real daemon, n1, with real shepherds. Jobs work in dir. A script is its own digest.
type server struct {
	rpc.UnimplementedNodesServer
	t       *testing.T
	dir     string
	owner   *pb.User
	address string
	fetches atomic.Int32
	links   chan *link
	// link is the latest that accept has taken.
	*link
	stopDaemon func()
}

// link is one stream from the daemon.
type link struct {
	*wire.Link[*pb.Order]
	hello   *pb.Hello
	reports chan *pb.Report
	cut     context.CancelFunc
}

func newServer(t *testing.T) *server {
	t.Parallel()
	dir, err := os.MkdirTemp("", "execd") // a socket's path must be short
	s := &server{t: t, dir: dir, links: make(chan *link, 100)}
	s.must(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	s.owner, err = passwd.Caller(t.Context(), uint32(os.Getuid()))
	self, selfErr := os.Executable()
	s.must(err, selfErr, os.MkdirAll(s.path("lib/gridiron/libexec"), 0o700), os.Symlink(self, s.path("lib/gridiron/libexec/gridiron-shepherd")))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err, os.Mkdir(s.path("state"), 0o700), os.Mkdir(s.path("run"), 0o700))
	s.address = listener.Addr().String()

	authority := s.certify(&x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}, nil)
	head := s.certify(&x509.Certificate{Subject: pkix.Name{CommonName: "head"}, DNSNames: []string{trust.ServerRole}}, authority)
	host := s.certify(&x509.Certificate{Subject: pkix.Name{CommonName: "n1"}, DNSNames: []string{trust.HostRole}}, authority)
	s.must(saveCredentials(s.path("state"), host.PrivateKey, host.Leaf.Raw, authority.Certificate), saveServers(s.path("state"), []string{s.address}))
	rpcs := grpc.NewServer(grpc.Creds(trust.NewIdentity(trust.Authorities{authority.Leaf}, head).Serving()))
	rpc.RegisterNodesServer(rpcs, s)
	rpc.RegisterFileTransferServer(rpcs, &filetransfer.Service{Permit: func(context.Context, *pb.PermitRequest) (*pb.User, error) { return s.owner, nil }})
	go func() { _ = rpcs.Serve(listener) }()
	t.Cleanup(rpcs.Stop)
	s.startDaemon()
	return s
}

// certify makes a key and its certificate, which signs itself if there is no authority.
func (s *server) certify(template *x509.Certificate, authority *tls.Certificate) *tls.Certificate {
	public, key, err := ed25519.GenerateKey(nil)
	s.must(err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	if authority == nil {
		template.Subject.CommonName, authority = "authority", &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	raw, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, public, authority.PrivateKey)
	s.must(err)
	leaf, err := x509.ParseCertificate(raw)
	s.must(err)
	return &tls.Certificate{Certificate: append([][]byte{raw}, authority.Certificate...), PrivateKey: key, Leaf: leaf}
}

// startDaemon gives the daemon no slots, so that it leaves this machine's logind alone. It still takes every run that it is sent.
func (s *server) startDaemon() {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() {
		ended <- Run(ctx, Config{Prefix: s.dir, StateDir: s.path("state"), RuntimeDir: s.path("run"), Listen: "127.0.0.1:0", NoGPUs: true, Log: slog.New(slog.DiscardHandler)})
	}()
	s.stopDaemon = sync.OnceFunc(func() { cancel(); s.must(<-ended) })
	s.t.Cleanup(s.stopDaemon)
	s.accept()
}

func (s *server) Seek(context.Context, *pb.SeekRequest) (*pb.SeekResponse, error) {
	return &pb.SeekResponse{}, nil
}

func (s *server) Route(context.Context, *pb.RouteRequest) (*pb.RouteResponse, error) {
	return &pb.RouteResponse{}, nil
}

func (s *server) Fetch(_ context.Context, request *pb.FetchRequest) (*pb.FetchResponse, error) {
	s.fetches.Add(1)
	return &pb.FetchResponse{Content: request.Digest}, nil
}

func (s *server) Link(stream rpc.Nodes_LinkServer) error {
	first, err := stream.Recv()
	if err := errors.Join(err, stream.Send(&pb.Orders{})); err != nil {
		return err
	}
	ctx, cut := context.WithCancel(stream.Context())
	defer cut()
	l := &link{wire.NewLink[*pb.Order](), first.Reports[0].GetHello(), make(chan *pb.Report, 1000), cut}
	s.links <- l
	return l.Run(ctx, func(orders []*pb.Order) error { return stream.Send(&pb.Orders{Orders: orders}) }, func() error {
		reports, err := stream.Recv()
		for _, report := range reports.GetReports() {
			l.reports <- report
		}
		return err
	})
}

func (s *server) accept() {
	select {
	case s.link = <-s.links:
	case <-time.After(timeout):
		s.t.Fatal("the daemon does not connect")
	}
}

// await skips reports until one is wanted.
func (s *server) await(wanted func(*pb.Report) bool) *pb.Report {
	s.t.Helper()
	for deadline := time.After(timeout); ; {
		select {
		case report := <-s.reports:
			if wanted(report) {
				return report
			}
		case <-deadline:
			s.t.Fatal("the report did not come")
		}
	}
}

func (s *server) result() *pb.Result {
	return s.await(func(report *pb.Report) bool { return report.GetResult() != nil }).GetResult()
}

func (s *server) start(run uint64, script string, changes ...func(*pb.Grant)) {
	grant := &pb.Grant{
		Job: run, Owner: s.owner, Shell: "/bin/sh", Script: []byte(script), ScratchParent: s.dir,
		Allocation: &pb.Allocation{Shares: []*pb.Share{{Queue: "q", Host: "n1", Slots: 1}}},
		Spec:       &pb.JobSpec{Name: []byte("job"), Command: &pb.Command{Kind: pb.Command_KIND_SCRIPT}, Files: &pb.Files{Directory: []byte(s.dir), Merge: true}},
	}
	for _, change := range changes {
		change(grant)
	}
	s.Post(&pb.Order{Run: run, Want: pb.Order_WANT_RUN, Grant: grant})
}

// startWaiting starts a script that exits with status 3 once the file "go" exists, and gives its shepherd's pid.
func (s *server) startWaiting(run uint64) (shepherd int) {
	s.start(run, "echo $PPID >>pids; until [ -e go ] || [ ! -e pids ]; do sleep 0.01; done; exit 3")
	s.eventually("the script runs", func() bool {
		_, err := fmt.Sscanf(s.read("pids"), "%d\n", &shepherd)
		return err == nil
	})
	return shepherd
}

func (s *server) must(errs ...error) {
	s.t.Helper()
	if err := errors.Join(errs...); err != nil {
		s.t.Fatal(err)
	}
}

func (s *server) path(name string) string { return filepath.Join(s.dir, name) }

func (s *server) exists(name string) bool {
	_, err := os.Stat(s.path(name))
	return err == nil
}

func (s *server) read(name string) string {
	content, _ := os.ReadFile(s.path(name))
	return string(content)
}

func (s *server) eventually(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(timeout); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatal("it never came about that", what)
		}
	}
}

func TestTasksShareOneShepherdAndOneFetchOfTheirScript(t *testing.T) {
	s := newServer(t)
	for run := uint64(1); run <= 3; run++ {
		s.start(run, "echo $PPID >>pids")
		if result := s.result(); result.Run != run || result.Verdict.Cause != pb.Cause_CAUSE_EXITED {
			t.Fatal("got", result)
		}
	}
	if pids := slices.Compact(strings.Fields(s.read("pids"))); len(pids) != 1 || s.fetches.Load() != 2 {
		t.Errorf("the shepherds were %v, with %d fetches for a script and an environment", pids, s.fetches.Load())
	}
}

func TestAResultIsRepeatedUntilTheServerSaysToForgetIt(t *testing.T) {
	s := newServer(t)
	s.start(1, "echo ran >>log")
	s.result()
	s.cut()
	s.accept()
	s.start(1, "echo ran >>log")
	if result := s.result(); !slices.Equal(s.hello.Runs, []uint64{1}) || result.Verdict.Cause != pb.Cause_CAUSE_EXITED {
		t.Errorf("after a break it lists %v and reports %v", s.hello.Runs, result)
	}
	s.Post(&pb.Order{Run: 1, Want: pb.Order_WANT_FORGET})
	s.eventually("the spool is cleared", func() bool { return !s.exists("state/spool/1") })
	s.cut()
	s.accept()
	if len(s.hello.Runs) > 0 || s.read("log") != "ran\n" {
		t.Errorf("it lists %v, and the log is %q", s.hello.Runs, s.read("log"))
	}
}

func TestARunOutlivesItsDaemon(t *testing.T) {
	for name, endsMeanwhile := range map[string]bool{"and is taken over": false, "and leaves its result": true} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			boot, shepherd := s.hello.Boot, s.startWaiting(1)
			s.stopDaemon()
			if endsMeanwhile {
				s.must(os.WriteFile(s.path("go"), nil, 0o600))
				s.eventually("the shepherd exits", func() bool { return syscall.Kill(shepherd, 0) != nil })
			}
			s.startDaemon()
			s.must(os.WriteFile(s.path("go"), nil, 0o600))
			if result := s.result(); s.hello.Boot != boot || !slices.Equal(s.hello.Runs, []uint64{1}) || result.Verdict.ExitStatus != 3 {
				t.Errorf("after boot %s it says %v and reports %v", boot, s.hello, result)
			}
		})
	}
}

func TestARunWhoseShepherdDiesIsLostAndCleanedUp(t *testing.T) {
	s := newServer(t)
	s.must(syscall.Kill(s.startWaiting(1), syscall.SIGKILL))
	if verdict := s.result().Verdict; verdict.Cause != pb.Cause_CAUSE_HOST_LOST || !strings.HasSuffix(verdict.Detail, "its shepherd died") || s.exists("1.0.q") {
		t.Errorf("got %v; the scratch folder is left: %v", verdict, s.exists("1.0.q"))
	}
}

func TestAnOwnerWithAnotherUIDHereMakesOnlyThisHostUnfit(t *testing.T) {
	s := newServer(t)
	s.start(1, ":", func(g *pb.Grant) { g.Owner = &pb.User{Name: s.owner.Name, Uid: s.owner.Uid + 1} })
	if verdict := s.result().Verdict; verdict.Step != pb.Step_STEP_USER || !verdict.Unfit {
		t.Error("got", verdict)
	}
}

func TestAFaultIsReportedBeforeItsRunsResultAndClearsByItself(t *testing.T) {
	s := newServer(t)
	s.start(1, ":", func(g *pb.Grant) { g.ScratchParent = s.path("absent") })
	first := s.await(func(r *pb.Report) bool { return r.GetResult() != nil || len(r.GetHealth().GetFaults()) > 0 })
	if fault := first.GetHealth().GetFaults()[s.path("absent")]; !strings.HasPrefix(fault, shepherd.NoScratch) {
		t.Fatal("the first report is", first)
	}
	if verdict := s.result().Verdict; verdict.Step != pb.Step_STEP_HOST {
		t.Error("got", verdict)
	}
	s.must(os.Mkdir(s.path("absent"), 0o700))
	s.await(func(r *pb.Report) bool { return r.GetHealth() != nil && len(r.GetHealth().Faults) == 0 })
}

func TestOutputThatCannotBeDeliveredIsReportedAndTriedAgain(t *testing.T) {
	s := newServer(t)
	s.start(1, "echo hello", func(g *pb.Grant) {
		g.Spec.Files.DeliverOutput = &pb.HostPath{Host: "head", Path: []byte(s.path("later/out"))}
	})
	if outputs := s.result().Outputs; len(outputs) != 1 || outputs[0].Problem == "" {
		t.Fatal("the outputs are", outputs)
	}
	s.Post(&pb.Order{Run: 1, Want: pb.Order_WANT_FORGET})
	s.must(os.Mkdir(s.path("later"), 0o700))
	s.await(func(r *pb.Report) bool { return r.GetDelivery() != nil && r.GetDelivery().Outputs[0].Problem == "" })
	s.eventually("the spool is cleared", func() bool { return !s.exists("state/spool/1") })
	if got := s.read("later/out"); got != "hello\n" {
		t.Errorf("got %q", got)
	}
}

func TestAUserOccupiesTheHostOnlyWhileTheirJobRuns(t *testing.T) {
	s := newServer(t)
	expect := func(want bool) {
		t.Helper()
		if got, err := Occupies(t.Context(), s.path("run"), s.owner.Uid); got != want || err != nil {
			t.Errorf("got %v, %v", got, err)
		}
	}
	expect(false)
	s.startWaiting(1)
	expect(true)
	s.Post(&pb.Order{Run: 1, Want: pb.Order_WANT_STOP})
	if verdict := s.result().Verdict; verdict.ExitStatus != wire.StatusKilled {
		t.Error("got", verdict)
	}
	expect(false)
}

func TestTheServersThatSettingsNameAreKeptForTheNextStart(t *testing.T) {
	s := newServer(t)
	if status, err := ReadStatus(s.path("run")); err != nil || status.Host != "n1" || status.Version != wire.Version || !slices.Equal(status.Servers, []string{s.address}) {
		t.Errorf("the status is %+v (%v)", status, err)
	}
	servers := []string{s.address, s.address}
	s.Post(&pb.Order{Settings: &pb.HostSettings{Servers: servers}})
	s.eventually("the servers are saved", func() bool {
		status, err := EnrolledStatus(s.path("state"))
		return err == nil && slices.Equal(status.Servers, servers)
	})
}

func TestTheBootIDChangesWithTheResultsFolderButNotWithItsOwnFile(t *testing.T) {
	file, results := filepath.Join(t.TempDir(), "boot"), t.TempDir()
	read := func(results string) string {
		boot, err := bootID(file, results)
		if err := errors.Join(err, os.Remove(file)); err != nil {
			t.Fatal(err)
		}
		return boot
	}
	if first := read(results); read(results) != first || read(t.TempDir()) == first {
		t.Error("the id does not follow the folder")
	}
	released := rand.Text()
	if err := os.WriteFile(file, []byte(released), 0o600); err != nil || read(results) != released {
		t.Error("the random id of the first release is not kept", err)
	}
}
