package access

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"gridiron/execd/host/hostfs"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/wire"
)

// methods has every call in services.proto.
var methods = func() map[string]protoreflect.MethodDescriptor {
	found, services := map[string]protoreflect.MethodDescriptor{}, rpc.File_gridiron_v1_services_proto.Services()
	for i := range services.Len() {
		service := services.Get(i)
		for j := range service.Methods().Len() {
			method := service.Methods().Get(j)
			found[fmt.Sprintf("/%s/%s", service.FullName(), method.Name())] = method
		}
	}
	return found
}()

// endpoint is one listener.
type endpoint struct {
	name string
	kind listeners
	host host
}

var serversPort = endpoint{"the server's port", serverPort, head}

var endpoints = []endpoint{
	{"the server's socket", serverSocket, head}, {"the server's fast submit", fastSubmit, head}, serversPort,
	{"a node's socket", execdSocket, first}, {"a node's fast submit", fastSubmit, first}, {"a node's port", execdPort, second},
	{"an admin host's socket", execdSocket, desk}, {"an admin host's fast submit", fastSubmit, desk},
}

func (d endpoint) local() bool { return d.kind != serverPort && d.kind != execdPort }

// callers lists all who can try to connect.
func (d endpoint) callers() (callers []caller) {
	for _, h := range hosts {
		for _, u := range append([]*pb.User{nil}, users...) {
			if !d.local() || h == d.host && canBe(u) {
				callers = append(callers, caller{h, u})
			}
		}
	}
	return callers
}

// rejects reports whether a caller does not even get a connection.
func (d endpoint) rejects(c caller) bool {
	return !anybody(c) || c.host == anonymous && d.kind == execdPort
}

// connections is the connections to one endpoint.
type connections struct {
	*fixture
	endpoint
	conns map[caller]*grpc.ClientConn
}

func (v connections) socket() string {
	if v.host == head {
		return v.path(head, hostfs.ServerSocket)
	}
	return v.path(v.host, hostfs.ExecdSocket)
}

func (v connections) conn(c caller) *grpc.ClientConn {
	if !v.local() {
		c.user = nil
	}
	switch identity := v.presenting(v.certificates[c.host]); {
	case v.conns[c] != nil:
	case v.kind == serverPort:
		v.conns[c] = v.dialServer(identity.CallingServer())
	case v.kind == execdPort:
		v.conns[c] = v.dial(v.contact(v.host).Address, identity.CallingHost(v.contact(v.host)))
	default:
		v.conns[c] = v.dialSocket(v.socket(), c.user)
	}
	return v.conns[c]
}

// hangUp is for an anonymous caller, who may send little on one connection.
func (v connections) hangUp(c caller) {
	if conn := v.conns[c]; conn != nil && !v.rejects(c) {
		_ = conn.Close()
		delete(v.conns, c)
	}
}

// call sends one message and waits for one answer, which suits a call of any shape.
func (v connections) call(c caller, r row, request proto.Message) (err error) {
	if v.kind == fastSubmit {
		as(c.user, func() { _, err = wire.FastSubmit(context.Background(), v.socket(), request.(*pb.SubmitRequest)) })
		return err
	}
	// A socket must go by the kernel, whatever a command claims.
	claimed := c.user
	if v.local() {
		claimed = root
	}
	ctx, cancel := context.WithTimeout(v.by(claimed), timeout)
	v.t.Cleanup(cancel)
	if !r.open {
		defer cancel()
	}
	stream, err := v.conn(c).NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, r.method)
	if err != nil {
		return err
	}
	if stream.SendMsg(request) == nil && !r.open { // RecvMsg tells why, if that failed
		_ = stream.CloseSend()
	}
	response := must(protoregistry.GlobalTypes.FindMessageByName(methods[r.method].Output().FullName())).New().Interface()
	if err := stream.RecvMsg(response); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	return refusalIn(response)
}

// errRefusedWithin stands for a call that succeeds, but says no for a job or a queue.
var errRefusedWithin = status.Error(codes.PermissionDenied, "an outcome refuses")

func refusalIn(response proto.Message) error {
	var refused bool
	switch r := response.(type) {
	case interface{ GetOutcomes() []*pb.Outcome }:
		refusals := []pb.Outcome_Result{pb.Outcome_RESULT_NOT_OWNER, pb.Outcome_RESULT_NEEDS_OPERATOR, pb.Outcome_RESULT_NEEDS_MANAGER}
		refused = slices.ContainsFunc(r.GetOutcomes(), func(o *pb.Outcome) bool { return slices.Contains(refusals, o.Result) })
	case *pb.ControlQueuesResponse:
		refused = slices.ContainsFunc(r.Outcomes, func(o *pb.QueueOutcome) bool { return o.Result == pb.QueueOutcome_RESULT_DENIED })
	}
	if refused {
		return errRefusedWithin
	}
	return nil
}

func says(err error, text string) bool {
	return err != nil && text != "" && strings.Contains(err.Error(), text)
}

// try makes a row's call, again while a daemon is busy, as commands do.
func (v connections) try(t *testing.T, c caller, r row, request proto.Message) (err error) {
	eventually(t, "the daemon answered "+c.String(), func() bool {
		err = v.call(c, r, request)
		return status.Code(err) != codes.Unavailable || v.rejects(c) || says(err, r.then)
	})
	return err
}

func (v connections) judge(t *testing.T, r row) {
	defer v.hangUp(caller{host: anonymous})
	before := len(v.auditLog())
	var actors []string
	var request proto.Message
	for _, c := range v.callers() {
		// A request that was refused has changed nothing, and is as good as new.
		if request == nil {
			request = r.request(v.fixture)
		}
		err := v.try(t, c, r, request)
		admitted := r.then == "" && err == nil || says(err, r.then)
		switch {
		case admitted != r.may(c):
			t.Errorf("%s may: %t, but got: %v", c, r.may(c), err)
		case admitted, says(err, r.besides), status.Code(err) == codes.PermissionDenied:
		case !v.rejects(c) || status.Code(err) != codes.Unavailable:
			t.Errorf("%s is kept out for another reason: %v", c, err)
		}
		if admitted {
			request = nil
		}
		if (admitted || errors.Is(err, errRefusedWithin)) && r.logged != "" && operators(c) {
			actors = append(actors, c.String())
		}
	}
	if methods[r.method].Parent().Name() != "Cluster" {
		return
	}
	var logged []string
	for _, entry := range v.auditLog()[before:] {
		logged = append(logged, entry.User+"@"+entry.Host)
		if !strings.HasPrefix(entry.What, r.logged) {
			t.Errorf("the audit log says %q", entry.What)
		}
	}
	if !slices.Equal(logged, actors) {
		t.Errorf("the audit log names %q, want %q", logged, actors)
	}
}

func TestEveryCallHasARow(t *testing.T) {
	for method := range methods {
		if !slices.ContainsFunc(table, func(r row) bool { return r.method == method }) {
			t.Errorf("the table does not say who may call %s", method)
		}
	}
}

func TestWhoMayCallWhat(t *testing.T) {
	s := newFixture(t)
	for _, r := range table {
		for _, d := range endpoints {
			if r.at&d.kind != 0 {
				t.Run(fmt.Sprint(methods[r.method].Name(), " ", r.variant, " at ", d.name), func(t *testing.T) { s.connections[d].judge(t, r) })
			}
		}
	}
}

// An empty request also finds the handlers that would take a field for granted, and bring their daemon down.
func TestEachListenerServesItsRowsAndNothingElse(t *testing.T) {
	s := newFixture(t)
	for _, d := range endpoints {
		v, c := s.connections[d], caller{d.host, owner}
		for method := range methods {
			if d.kind == fastSubmit {
				break
			}
			listed := slices.ContainsFunc(table, func(r row) bool { return r.method == method && r.at&d.kind != 0 })
			err := v.call(c, row{method: method}, new(emptypb.Empty))
			if served := status.Code(err) != codes.Unimplemented; served != listed {
				t.Errorf("%s at %s is in the table: %t, but got: %v", method, d.name, listed, err)
			}
		}
	}
}
