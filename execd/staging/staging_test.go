package staging_test

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/execd/host/filetransfer"
	"gridiron/execd/host/passwd"
	"gridiron/execd/spool"
	"gridiron/execd/staging"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

// hosts is run 1 on its host, and a real FileTransfer service as the other host. Both work in dir.
type hosts struct {
	*testing.T
	dir       string
	owner     *pb.User
	transport staging.Transport
	// down makes the other host unreachable, and disowned makes the server refuse the run.
	down, disowned atomic.Bool
	others         []*staging.Files
}

func newHosts(t *testing.T) *hosts {
	dir, err := os.MkdirTemp("", "staging") // a socket's path must be short
	h := &hosts{T: t, dir: dir}
	h.must(err)
	t.Cleanup(func() { h.must(os.RemoveAll(dir)) })
	h.owner, err = passwd.Caller(t.Context(), uint32(os.Getuid()))
	h.must(err, os.Mkdir(h.path("here"), 0o700), os.Mkdir(h.path("there"), 0o700))

	server := grpc.NewServer(grpc.Creds(trust.PeerCredentials(passwd.Caller)))
	rpc.RegisterFileTransferServer(server, &filetransfer.Service{Permit: func(context.Context, *pb.PermitRequest) (*pb.User, error) {
		if h.disowned.Load() {
			return nil, wire.Refuse(pb.Problem_KIND_DENIED, "no such run")
		}
		return h.owner, nil
	}})
	listener, err := net.Listen("unix", h.path("socket"))
	h.must(err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient("unix:"+h.path("socket"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	h.must(err)
	t.Cleanup(func() { h.must(conn.Close()) })

	h.transport = staging.Transport{Progress: func() {}, Others: func() []*staging.Files { return h.others }}
	h.transport.Call = func(_ context.Context, _ id.Run, _ string, use func(rpc.FileTransferClient) error) error {
		if h.down.Load() {
			return status.Error(codes.Unavailable, "it is down")
		}
		return use(rpc.NewFileTransferClient(conn))
	}
	return h
}

func (h *hosts) must(errs ...error) {
	h.Helper()
	if err := errors.Join(errs...); err != nil {
		h.Fatal(err)
	}
}

func (h *hosts) path(name string) string { return filepath.Join(h.dir, name) }

func (h *hosts) write(name, content string) {
	h.must(os.MkdirAll(filepath.Dir(h.path(name)), 0o700), os.WriteFile(h.path(name), []byte(content), 0o600))
}

const missing = "(no such file)"

func (h *hosts) expect(name, want string) {
	h.Helper()
	got, err := os.ReadFile(h.path(name))
	if err != nil {
		got = []byte(missing)
	}
	if string(got) != want {
		h.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func (h *hosts) item(kind pb.Output_Kind, local, remote string) *pb.Item {
	return &pb.Item{Local: []byte(h.path(local)), Remote: &pb.Output{Kind: kind, Host: "head", Path: []byte(h.path(remote))}}
}

// output is run 1's standard output, which is to go to there/out.
func (h *hosts) output(content string) []*pb.Item {
	h.write("spool/1/output", content)
	item := h.item(pb.Output_KIND_STANDARD_OUTPUT, "spool/1/output", "there/out")
	item.Size = uint64(len(content))
	return []*pb.Item{item}
}

func (h *hosts) save(run id.Run, manifest *pb.Manifest) *staging.Files {
	manifest.Owner = h.owner
	folder := spool.Of(h.path("spool"), run)
	h.must(folder.Restore(), folder.SaveManifest(manifest, false))
	return h.open(run)
}

// open reads the manifest from the spool, as a restarted daemon does.
func (h *hosts) open(run id.Run) *staging.Files {
	files, err := staging.Open(h.path("spool"), run)
	h.must(err)
	return files
}

// deliver makes one try for a run that ended so long ago, and gives what is then wrong with its files.
func (h *hosts) deliver(files *staging.Files, age time.Duration) (problems string) {
	ended := timestamppb.New(time.Now().Add(-age))
	files.Finalize(&pb.Result{Started: ended, Ended: ended}, h.transport)
	if unreachable := files.Deliver(h.Context(), h.transport); unreachable != h.down.Load() {
		h.Error("unreachable is", unreachable)
	}
	for _, output := range files.Outputs(nil) {
		problems += output.Problem
	}
	return problems
}

func TestOutputWaitsInTheSpoolForAHostThatIsDown(t *testing.T) {
	h := newHosts(t)
	files := h.save(1, &pb.Manifest{Outgoing: h.output("result\n")})
	h.down.Store(true)
	if problem := h.deliver(files, 0); !strings.Contains(problem, "host head cannot be reached") || files.Done() {
		t.Error("the problem is", problem)
	}
	h.must(files.Sync())
	h.down.Store(false)
	files = h.open(1)
	if problem := h.deliver(files, 0); problem != "" || !files.Done() {
		t.Error("the problem is", problem)
	}
	h.expect("there/out", "result\n")
}

func TestTheOutputOfARerunIsAddedOnceHoweverOftenItIsSent(t *testing.T) {
	h := newHosts(t)
	h.write("there/out", "first\n")
	h.deliver(h.save(1, &pb.Manifest{Restarted: true, Outgoing: h.output("second\n")}), 0)
	again := h.open(1)
	if again.Done() {
		t.Fatal("an ordinary delivery should not be noted in the spool, so this test repeats nothing")
	}
	h.deliver(again, 0)
	h.expect("there/out", "first\nsecond\n")
}

func TestALateDeliveryDestroysNoNewerFile(t *testing.T) {
	h := newHosts(t)
	h.write("there/out", "newer\n")
	h.write("there/data", "newer\n")
	h.write("here/data", "late\n")
	files := h.save(1, &pb.Manifest{Outgoing: append(h.output("late\n"), h.item(pb.Output_KIND_STAGED, "here/data", "there/data"))})
	if problem := h.deliver(files, time.Hour); !strings.Contains(problem, "a newer file is there now") {
		t.Error("the problem is", problem)
	}
	h.expect("there/out", "newer\nlate\n")
	h.expect("there/data", "newer\n")
	h.expect("here/data", "late\n")
}

func TestOutputThatWasDamagedInTheSpoolSaysSo(t *testing.T) {
	h := newHosts(t)
	final := &pb.Manifest{Owner: h.owner, Outgoing: h.output("0123456789")}
	final.Outgoing[0].Tail = []byte("tail")
	h.write("spool/1/output", "0123")
	h.write("spool/1/manifest", "garbage")
	files, err := staging.OpenEnded(h.path("spool"), 1, final)
	h.must(err)
	if damage := files.Damage(); damage != "only 4 of 10 bytes were left" {
		t.Error("the damage is", damage)
	}
	h.deliver(files, 0)
	h.expect("there/out", "0123tail\ngridiron: this output was damaged in the spool: only 4 of 10 bytes were left\n")
}

func TestStagingOutMovesEveryMatchAndThenRemovesTheScratchFolder(t *testing.T) {
	h := newHosts(t)
	for _, name := range []string{"a.dat", "b.dat", "c.log"} {
		h.write("scratch/"+name, name)
	}
	item := h.item(pb.Output_KIND_STAGED, "scratch/*.dat", "there")
	item.Pattern = item.Local
	files := h.save(1, &pb.Manifest{Scratch: []byte(h.path("scratch")), Outgoing: []*pb.Item{item}})
	h.down.Store(true)
	h.deliver(files, 0)
	h.expect("scratch/c.log", "c.log")
	h.down.Store(false)
	h.deliver(files, 0)
	h.expect("there/a.dat", "a.dat")
	h.expect("there/b.dat", "b.dat")
	h.expect("there/c.log", missing)
	h.expect("scratch/c.log", missing)
}

func TestAFileOnASharedFileSystemIsNotRemovedAsItsOwnCopy(t *testing.T) {
	h := newHosts(t)
	h.write("here/data", "precious")
	same := func() []*pb.Item { return []*pb.Item{h.item(pb.Output_KIND_STAGED, "here/data", "here/data")} }
	files := h.save(1, &pb.Manifest{Incoming: same(), Outgoing: same()})
	h.must(files.StageIn(t.Context(), h.transport))
	if problem := h.deliver(files, 0); problem != "" || !files.Done() {
		t.Error("the problem is", problem)
	}
	h.expect("here/data", "precious")
}

func TestAStagedInCopyIsRemovedByTheLastRunThatUsesIt(t *testing.T) {
	h := newHosts(t)
	h.write("there/input", "data")
	for run := range id.Run(2) {
		files := h.save(run+1, &pb.Manifest{Incoming: []*pb.Item{h.item(pb.Output_KIND_STAGED, "here", "there/input")}})
		h.must(files.StageIn(t.Context(), h.transport))
		h.others = []*staging.Files{h.open(run + 1)}
	}
	h.deliver(h.open(1), 0)
	h.expect("here/input", "data")
	h.others = nil
	h.deliver(h.open(2), 0)
	h.expect("here/input", missing)
	h.expect("there/input", "data")
}

func TestAFailureToStageInSaysWhetherWaitingMayHelp(t *testing.T) {
	h := newHosts(t)
	files := h.save(1, &pb.Manifest{Incoming: []*pb.Item{h.item(pb.Output_KIND_STAGED, "here", "there/absent")}})
	for _, down := range []bool{true, false} {
		h.down.Store(down)
		failure, ok := errors.AsType[*staging.Failure](files.StageIn(t.Context(), h.transport))
		if !ok || failure.Unreachable != down || !strings.HasPrefix(failure.Reason, "can't stage in head:"+h.path("there/absent")) {
			t.Errorf("with the host down=%v: %+v", down, failure)
		}
	}
}

func TestFilesThatTheServerDisownsCanBeAbandoned(t *testing.T) {
	h := newHosts(t)
	h.disowned.Store(true)
	h.deliver(h.save(1, &pb.Manifest{Outgoing: h.output("result\n")}), 0)
	files := h.open(1)
	if files.Disowned() == 0 || files.Done() {
		t.Fatal("a restart has forgotten that the server refuses the run")
	}
	files.Abandon()
	if !h.open(1).Done() {
		t.Error("the files still wait")
	}
}
