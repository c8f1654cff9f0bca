// Package clienttest lets the tests of a command run it against a small server on a real socket.
// Whole clusters are tested in deploy/e2e.
package clienttest

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"gridiron/client/render"
	"gridiron/execd/host/hostfs"
	"gridiron/policy/config"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/wire"
)

// Server checks and stores configuration as a real server does. About jobs, it answers what the test has set.
type Server struct {
	rpc.UnimplementedClusterServer
	Caller   *pb.Caller
	Config   config.Objects
	State    *pb.StatusResponse
	Records  []*pb.AccountingRecord
	Outcomes []*pb.Outcome
	// Controls are the requests that Control has received.
	Controls []*pb.ControlRequest
}

// New makes a cluster whose server runs on "head", with the nodes n1 and n2. The caller is its manager, ann.
func New() *Server {
	stored := config.Objects{}.With(config.Initial("head", "ann"))
	return &Server{
		Caller: &pb.Caller{User: &pb.User{Name: "ann"}, Host: "head", Manager: true, Operator: true},
		Config: stored.With(config.AddHosts(stored, map[string]int{"n1": 2, "n2": 2})),
		State:  &pb.StatusResponse{Head: "head", User: "ann", Operator: true},
	}
}

// Serve makes commands call a server until the test ends. A test may wrap a Server, to add methods.
func Serve[S rpc.ClusterServer](t *testing.T, cluster S) S {
	dir, err := os.MkdirTemp("", "gridiron") // a path from t.TempDir may be too long for a socket
	must(t, err)
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	must(t, err)
	server := grpc.NewServer()
	rpc.RegisterClusterServer(server, cluster)
	go server.Serve(listener) //nolint:errcheck // a failure shows in the commands' output
	t.Cleanup(func() { server.Stop(); os.RemoveAll(dir) })
	t.Setenv(hostfs.SocketVariable, listener.Addr().String())
	return cluster
}

// Run calls a command with the words of a line, in which double quotes join words. It returns the command's
// output, then each line of its standard error after "! ", and then "exit N" if it has failed.
func Run(t *testing.T, command func([]string) int, line string) string {
	words := csv.NewReader(strings.NewReader("command " + line))
	words.Comma = ' '
	args, err := words.Read()
	must(t, err)
	stdout, stderr := capture(t, &os.Stdout), capture(t, &os.Stderr)
	status := command(args[1 : len(args)-render.If(line == "", 1)])
	text := stdout()
	for line := range strings.Lines(stderr()) {
		text += "! " + line
	}
	return text + render.If(status != 0, fmt.Sprint("exit ", status))
}

// Expect runs a command, and compares what Run returns with want. A final line end does not count.
func Expect(t *testing.T, command func([]string) int, line, want string) {
	t.Helper()
	if got := strings.TrimSuffix(Run(t, command, line), "\n"); got != want {
		t.Errorf("%s gives\n%s\nwant\n%s", line, got, want)
	}
}

// ExpectParts runs a command, and looks for each part in what Run returns.
func ExpectParts(t *testing.T, command func([]string) int, line string, parts ...string) {
	t.Helper()
	got := Run(t, command, line)
	if missing := slices.DeleteFunc(parts, func(part string) bool { return strings.Contains(got, part) }); len(missing) > 0 {
		t.Errorf("%s gives\n%s\nwhich lacks %q", line, got, missing)
	}
}

// capture sends a standard stream to a file, until the function that it returns reads that back.
func capture(t *testing.T, stream **os.File) func() string {
	file, err := os.CreateTemp(t.TempDir(), "")
	must(t, err)
	original := *stream
	*stream = file
	return func() string {
		*stream = original
		text, err := os.ReadFile(file.Name())
		must(t, errors.Join(err, file.Close()))
		return string(text)
	}
}

func must(t *testing.T, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

// GetConfig returns the objects of the kinds that are asked for.
func (s *Server) GetConfig(_ context.Context, request *pb.GetConfigRequest) (*pb.GetConfigResponse, error) {
	objects := slices.DeleteFunc(slices.Collect(maps.Values(s.Config)), func(o *pb.Object) bool {
		return len(request.Kinds) > 0 && !slices.Contains(request.Kinds, o.Kind)
	})
	return &pb.GetConfigResponse{Caller: s.Caller, Head: s.State.Head, Objects: objects}, nil
}

func (s *Server) Configure(_ context.Context, request *pb.ConfigureRequest) (*pb.ConfigureResponse, error) {
	changes, _, warnings, err := config.Validate(s.Config, request.Changes)
	if err != nil {
		return nil, wire.Refuse(pb.Problem_KIND_INVALID, "%v", err)
	}
	s.Config.Apply(changes)
	return &pb.ConfigureResponse{Warnings: warnings}, nil
}

// Status sends State, whatever is asked.
func (s *Server) Status(_ *pb.StatusRequest, stream rpc.Cluster_StatusServer) error {
	return stream.Send(s.State)
}

// Accounting sends the Records of the job that is asked for, or all.
func (s *Server) Accounting(request *pb.AccountingRequest, stream rpc.Cluster_AccountingServer) error {
	records := slices.DeleteFunc(slices.Clone(s.Records), func(r *pb.AccountingRecord) bool { return request.Job != 0 && r.Job != request.Job })
	return stream.Send(&pb.AccountingResponse{Records: records})
}

// Control notes the request, and answers with Outcomes.
func (s *Server) Control(_ context.Context, request *pb.ControlRequest) (*pb.ControlResponse, error) {
	s.Controls = append(s.Controls, request)
	return &pb.ControlResponse{Caller: s.Caller, Outcomes: s.Outcomes, ForceDenied: request.Force && !s.Caller.Operator}, nil
}
