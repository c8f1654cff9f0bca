package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/execd/host/hostfs"
	"gridiron/execd/host/passwd"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/authority"
	"gridiron/server/statedir"
	"gridiron/server/storage"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// testServer is a real server in this process, and a client on its socket.
type testServer struct {
	rpc.ClusterClient
	Config
	t    *testing.T
	stop func()
}

func newServer(t *testing.T, host string) *testServer {
	dir := must(os.MkdirTemp("", "server")) // the path of t.TempDir may be too long for a socket
	address := fmt.Sprintf("127.%d.%d.%d:6460", 1+mathrand.N(254), mathrand.N(256), 1+mathrand.N(254))
	conn := must(grpc.NewClient("unix://"+filepath.Join(dir, hostfs.ServerSocket), grpc.WithTransportCredentials(insecure.NewCredentials())))
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	s := &testServer{rpc.NewClusterClient(conn), Config{Host: host, StateDir: dir, RuntimeDir: dir, Listen: address, Advertise: address, Log: log}, t, func() {}}
	t.Cleanup(func() {
		s.stop()
		conn.Close()
		os.RemoveAll(dir)
	})
	return s
}

func (s *testServer) start() *testServer {
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := Run(ctx, s.Config); err != nil {
			s.t.Error(err)
		}
	})
	s.stop = func() { cancel(); running.Wait() }
	patiently(s.t, func() (*pb.ServersResponse, error) { return s.Servers(ctx, &pb.ServersRequest{}) })
	return s
}

// patiently repeats a call while the server is away, as a command does.
func patiently[Answer any](t *testing.T, call func() (Answer, error)) Answer {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		answer, err := call()
		if err == nil {
			return answer
		} else if status.Code(err) != codes.Unavailable || time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func heldJob(name string) *pb.SubmitRequest {
	return &pb.SubmitRequest{
		RequestId: []byte(rand.Text())[:16], Holds: []pb.Hold{pb.Hold_HOLD_USER}, Script: []byte("#!/bin/sh\n"),
		Spec: &pb.JobSpec{Name: []byte(name), Command: &pb.Command{Kind: pb.Command_KIND_SCRIPT, Path: []byte("job.sh")}},
	}
}

func (s *testServer) submit(request *pb.SubmitRequest) uint64 {
	return patiently(s.t, func() (*pb.SubmitResponse, error) { return s.Submit(s.t.Context(), request) }).Job
}

// readAll reads a stream to its end.
func readAll[Message any](stream grpc.ServerStreamingClient[Message], err error) (messages []*Message, _ error) {
	for err == nil {
		var message *Message
		message, err = stream.Recv()
		messages = append(messages, message)
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return messages[:len(messages)-1], nil
}

func (s *testServer) jobs() (jobs []*pb.JobStatus) {
	request := &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SCRIPT}
	for _, page := range patiently(s.t, func() ([]*pb.StatusResponse, error) { return readAll(s.Status(s.t.Context(), request)) }) {
		jobs = append(jobs, page.Jobs...)
	}
	return jobs
}

func (s *testServer) setVerifier(url string) {
	objects := must(s.GetConfig(s.t.Context(), &pb.GetConfigRequest{})).Objects
	old := objects[slices.IndexFunc(objects, func(o *pb.Object) bool { return o.Kind == pb.Kind_KIND_SETTINGS })]
	changed := &pb.Object{Kind: old.Kind, Name: old.Name, Settings: []*pb.Setting{{Name: "jsv_url", Value: url}}}
	must(s.Configure(s.t.Context(), &pb.ConfigureRequest{Changes: []*pb.Change{{Old: old, New: changed}}}))
}

func TestAJobOutlastsARestartAndItsRequestIsNotTakenTwice(t *testing.T) {
	t.Parallel()
	s, request := newServer(t, "head").start(), heldJob("job")
	first := s.submit(request)
	s.stop()
	s.start()
	again := must(wire.FastSubmit(t.Context(), filepath.Join(s.RuntimeDir, hostfs.ServerSocket), request)).Job
	if jobs := s.jobs(); again != first || len(jobs) != 1 || string(jobs[0].Script) != "#!/bin/sh\n" {
		t.Errorf("job %d is repeated as job %d, and the server has %v", first, again, jobs)
	}
}

func TestJobsPassTheVerifierOnlyWhileTheSiteHasOne(t *testing.T) {
	t.Parallel()
	s := newServer(t, "head").start()
	program := filepath.Join(s.StateDir, "verifier")
	must(0, os.WriteFile(program, []byte(`#!/bin/sh
while read -r verb name value; do
  case $verb:$name in
    START:) echo STARTED ;;
    PARAM:JOB_ID) job=$value ;;
    BEGIN:) echo "RESULT STATE REJECT no job $job" ;;
  esac
done
`), 0o755))
	s.submit(heldJob("before"))
	s.setVerifier(program)
	if _, err := s.Submit(t.Context(), heldJob("during")); err == nil || !strings.Contains(err.Error(), "no job 2") {
		t.Errorf("got %v", err)
	}
	s.setVerifier("none")
	if job := s.submit(heldJob("after")); job != 2 {
		t.Errorf("the next job is %d", job)
	}
}

func TestAWatchEndsWithTheRecordOfItsJob(t *testing.T) {
	t.Parallel()
	s := newServer(t, "head").start()
	watch := must(s.Watch(t.Context(), &pb.WatchRequest{Job: s.submit(heldJob("job"))}))
	s.jobs() // the watch has most likely begun to wait by now
	must(s.Control(t.Context(), &pb.ControlRequest{Action: pb.ControlRequest_ACTION_DELETE, Selectors: []*pb.Selector{{Job: []byte("job")}}}))
	news := must(readAll(watch, nil))
	if len(news) != 1 || len(news[0].Records) != 1 || news[0].Records[0].Verdict.Cause != pb.Cause_CAUSE_DELETED {
		t.Errorf("got %v", news)
	}
}

func TestAFollowerPassesCommandsOnAndCanTakeTheLead(t *testing.T) {
	t.Parallel()
	first := newServer(t, "head").start()
	first.submit(heldJob("alone"))
	var others []*testServer
	for _, host := range []string{"head2", "head3"} {
		s := newServer(t, host)
		issued := patiently(t, func() (*pb.IssueTokenResponse, error) {
			return first.IssueToken(t.Context(), &pb.IssueTokenRequest{Server: true, Lifetime: durationpb.New(time.Hour)})
		})
		must(0, statedir.Join(t.Context(), s.StateDir, host, must(trust.ParseToken(issued.Token))))
		others = append(others, s.start())
	}
	patiently(t, func() (*pb.ServersResponse, error) {
		response, err := first.Servers(t.Context(), &pb.ServersRequest{})
		if slices.ContainsFunc(response.GetServers(), func(s *pb.ServerStatus) bool { return s.Role == pb.ServerStatus_ROLE_JOINING }) {
			return nil, status.Error(codes.Unavailable, "a server has no vote yet")
		}
		return response, err
	})
	others[0].submit(heldJob("followed"))
	first.stop()
	others[1].submit(heldJob("led"))
	if jobs := others[0].jobs(); len(jobs) != 3 {
		t.Errorf("the cluster has %v", jobs)
	}
}

// leavingStream is a listing whose caller leaves as soon as it has been sent some jobs.
type leavingStream struct {
	grpc.ServerStream
	ctx   context.Context
	leave context.CancelFunc
}

func (s leavingStream) Context() context.Context { return s.ctx }

func (s leavingStream) SendMsg(message any) error {
	if len(message.(*pb.StatusResponse).Jobs) > 0 {
		s.leave()
	}
	return s.ServerStream.SendMsg(message)
}

func TestALongListingThatBreaksOffBetweenItsTurnsIsOnlyAnError(t *testing.T) {
	t.Parallel()
	s := newServer(t, "head")
	disk := must(storage.Open(s.StateDir, s.Log))
	defer disk.Close()
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	parts := must(assemble(ctx, s.Config, disk, must(authority.OpenKeyring(filepath.Join(s.StateDir, storage.AuthorityFile), s.Host))))
	running.Go(func() { must(0, parts.loop.run(ctx)) })
	local := grpc.NewServer(grpc.Creds(trust.PeerCredentials(passwd.Caller)),
		grpc.StreamInterceptor(func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			ctx, leave := context.WithCancel(stream.Context())
			defer leave()
			return handle(service, leavingStream{stream, ctx, leave})
		}))
	defer local.Stop()
	rpc.RegisterClusterServer(local, parts.cluster)
	socket := must(hostfs.ListenLocal(filepath.Join(s.RuntimeDir, hostfs.ServerSocket)))
	running.Go(func() { _ = local.Serve(socket) })

	var submitting sync.WaitGroup
	for range 1100 {
		submitting.Go(func() { must(s.Submit(ctx, heldJob("job"))) })
	}
	submitting.Wait()
	if _, err := readAll(s.Status(ctx, &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SUMMARY})); err == nil {
		t.Error("the listing went on to its end")
	}
	s.submit(heldJob("later"))
}
