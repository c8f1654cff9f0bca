package execd

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"gridiron/execd/load"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

// uplink is one connection to the server. When its link breaks, every call on it is ended too.
type uplink struct {
	*wire.Link[*pb.Report]
	conn  *grpc.ClientConn
	nodes rpc.NodesClient
}

var errRung = errors.New("the server has restarted")

func (d *daemon) stayLinked(ctx context.Context) error {
	const shortestPause, longestPause = 50 * time.Millisecond, 2 * time.Second
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		err := d.link(ctx, func() { pause = shortestPause })
		if ctx.Err() != nil {
			return nil //nolint:nilerr // the daemon is stopping
		}
		d.unlink(err)
		if errors.Is(err, errRung) {
			continue
		}
		select {
		case <-time.After(pause/2 + rand.N(pause)): //nolint:gosec // it only spreads the hosts out
		case <-d.doorbell:
		case <-ctx.Done():
		}
	}
}

// link connects, and serves the link until it breaks.
func (d *daemon) link(ctx context.Context, accepted func()) error {
	conn, err := wire.Dial(d.server, d.identity.CallingServer())
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-d.doorbell:
			cancel(errRung)
		case <-ctx.Done():
		}
	}()

	up := &uplink{wire.NewLink[*pb.Report](), conn, rpc.NewNodesClient(conn)}
	unanswered := time.AfterFunc(wire.Silence, func() { cancel(errors.New("it does not answer")) })
	defer unanswered.Stop()
	stream, err := up.nodes.Link(ctx)
	if err == nil {
		_ = stream.Send(&pb.Reports{Reports: []*pb.Report{d.hello()}}) // Recv tells why, if this failed
		_, err = stream.Recv()
	}
	if unanswered.Stop(); err != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	accepted()
	d.adopt(up)
	return up.Run(ctx, func(reports []*pb.Report) error { return stream.Send(&pb.Reports{Reports: reports}) }, func() error {
		orders, err := stream.Recv()
		d.obey(up, orders.GetOrders())
		return err
	})
}

func (d *daemon) hello() *pb.Report {
	d.mu.Lock()
	defer d.mu.Unlock()
	hello := &pb.Hello{Protocol: wire.Protocol, Boot: d.boot, Address: d.Advertise, Slots: uint32(d.Slots), Gpus: d.gpus, Health: d.health()}
	hello.Kernel, hello.Metrics = load.Kernel(), d.HTTP.Reachable(d.Advertise)
	for number, r := range d.runs {
		if hello.Runs = append(hello.Runs, uint64(number)); r.keeping {
			hello.Parcels = append(hello.Parcels, uint64(number))
		}
	}
	return &pb.Report{Report: &pb.Report_Hello{Hello: hello}}
}

// adopt starts to use a link, and tells it all that an earlier one may have lost.
func (d *daemon) adopt(up *uplink) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.uplink, d.linkError = up, nil
	d.serving.Set(true)
	close(d.relinked)
	d.relinked = make(chan struct{})
	d.Log.Info("connected to the server")
	for _, r := range d.runs {
		if d.reportOn(r); r.result != nil && r.want != pb.Order_WANT_FORGET {
			d.reportParcel(r) // the server may have an earlier form of the result
		}
	}
}

func (d *daemon) unlink(cause error) {
	if refusal := wire.RefusalOf(cause); refusal != nil {
		cause = refusal
	} else {
		cause = errors.New(status.Convert(cause).Message())
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.linkError == nil || d.linkError.Error() != cause.Error() {
		d.Log.Warn("no link to the server; jobs go on", "server", d.server, "error", cause)
	}
	d.uplink, d.linkError = nil, cause
	d.serving.Set(false)
}

// report needs the lock. What is dropped for want of a link is said again by adopt.
func (d *daemon) report(report *pb.Report) {
	if d.uplink != nil {
		d.uplink.Post(report)
	}
}

func (d *daemon) linked() (*uplink, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if refusal := wire.RefusalOf(d.linkError); refusal != nil && refusal.Kind == pb.Problem_KIND_DENIED {
		return nil, refusal
	}
	if d.uplink == nil {
		return nil, status.Errorf(codes.Unavailable, "host %s has no link to %s: %v", d.node.Host, d.server, d.linkError)
	}
	return d.uplink, nil
}

// passOn relays any call of the Cluster service, vouching for its user. It
// reads the messages as empty ones, whose unknown fields keep every byte.
func (d *daemon) passOn(_ any, command grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(command)
	if !strings.HasPrefix(method, "/"+rpc.Cluster_ServiceDesc.ServiceName+"/") {
		return status.Errorf(codes.Unimplemented, "unknown method %s", method)
	}
	who, err := trust.IdentifyUser(command.Context())
	if err != nil {
		return err
	}
	ctx, err := trust.Vouch(command.Context(), who.User)
	if err != nil {
		return err
	}
	up, err := d.linked()
	if err != nil {
		return err
	}
	server, err := up.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return retriable(err)
	}
	// Every call sends all of its requests first. If the server stops listening, its answer says why.
	if err := copyMessages(server, command); !errors.Is(err, io.EOF) {
		return retriable(err)
	}
	_ = server.CloseSend()
	err = copyMessages(command, server)
	if errors.Is(err, io.EOF) {
		return nil
	}
	return retriable(err)
}

type messages interface {
	SendMsg(any) error
	RecvMsg(any) error
}

func copyMessages(to, from messages) (err error) {
	for err == nil {
		message := new(emptypb.Empty)
		if err = from.RecvMsg(message); err == nil {
			err = to.SendMsg(message)
		}
	}
	return err
}

// retriable tells a command to try again after a call that ended because its uplink was closed.
func retriable(err error) error {
	if status.Code(err) == codes.Canceled {
		return status.Error(codes.Unavailable, "the link to the server broke")
	}
	return err
}
