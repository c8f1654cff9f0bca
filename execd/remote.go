package execd

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/execd/host/relay"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/streams"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

// findTarget finds the latest run that a target means, for its owner alone. It gives nil if there is none.
func findTarget(runs *runRegistry, target *pb.Target, user *pb.User) (found *activeRun, _ error) {
	runs.each(func(r *run) {
		if r.shepherd != nil && r.Grant.Job == target.GetJob() && r.Grant.Task == target.Task &&
			(target.Run == 0 || target.Run == uint64(r.ID)) && (found == nil || uint64(r.ID) > found.run) {
			found = r.active()
		}
	})
	if found != nil && (found.Owner.Name != user.Name || found.Owner.Uid != user.Uid) {
		if found.Private {
			return nil, nil
		}
		return nil, wire.Refuse(pb.Problem_KIND_DENIED, "denied: job %d belongs to %s, not to %s", found.Job, found.Owner.Name, user.Name)
	}
	return found, nil
}

func notRunning(target *pb.Target, node *pb.Node) error {
	return wire.Refuse(pb.Problem_KIND_NOT_FOUND, "job %d is not running on host %s", target.Job, node.Host)
}

// shareKillDelay gives the delay of a run's deletion, or nil. It first notes any delay that another host has told of,
// since a launch that is hung up on may have launches of its own.
func shareKillDelay(runs *runRegistry, target *pb.Target, delay *durationpb.Duration) *durationpb.Duration {
	runs.with(target.Run, func(r *run) {
		r.killDelay = cmp.Or(r.killDelay, delay)
		delay = r.killDelay
	})
	return delay
}

// outboundStreams relays the streams of this host's commands, such as qrsh, to the daemon that has their process.
type outboundStreams struct {
	rpc.UnsafeRemoteServer
	alive context.Context
	link  *serverLink
	runs  *runRegistry
}

func (o outboundStreams) Attach(command rpc.Remote_AttachServer) error {
	who, target, err := relay.ReadOpening(command)
	if err != nil {
		return err
	}
	route := relay.Route{Identity: o.link.identity, Caller: who, Target: target}
	if target.GetLaunch() != nil {
		err = o.routeLaunch(&route)
		route.KillDelay = func() *durationpb.Duration { return shareKillDelay(o.runs, target, nil) }
	} else {
		route.To, err = o.routeSession(command.Context(), target)
	}
	if err != nil {
		return err
	}
	return relay.Attach(o.alive, command, route)
}

func (o outboundStreams) routeSession(ctx context.Context, target *pb.Target) (*pb.Contact, error) {
	conn, err := o.link.current()
	if err != nil {
		return nil, err
	}
	contact, err := conn.nodes.Locate(ctx, &pb.LocateRequest{Job: target.GetJob()})
	return contact, relay.Retriable(err)
}

// routeLaunch needs only the grant, so a job's own launches work while the server is out of reach.
// A host that has no part in the job has no grant, and the job's hosts would not admit it, so it leaves the launch to the server.
// So does any host for an attached launch, since only some grants list the job's hosts.
func (o outboundStreams) routeLaunch(route *relay.Route) error {
	target := route.Target
	if target.Launch.Attached {
		return o.routeToLeader(route)
	}
	a, err := findTarget(o.runs, target, route.Caller.User)
	switch {
	case err != nil:
		return err
	case a == nil:
		return o.routeToLeader(route)
	case a.Launches == nil:
		return noLaunches(a)
	}
	target.Run = a.run
	route.To, err = relay.PickHost(a.Peers, target.Launch.Host)
	if err != nil && isHere(o.runs.node, target.Launch.Host) {
		route.To, err = relay.PickHost(a.Peers, o.runs.node.Host)
	}
	return err
}

func (o outboundStreams) routeToLeader(route *relay.Route) error {
	conn, err := o.link.current()
	if err == nil {
		route.Leader = conn.ClientConn
	}
	return err
}

func noLaunches(a *activeRun) error {
	return wire.Refuse(pb.Problem_KIND_DENIED, "job %d may not start tasks: that takes a parallel environment with control_slaves TRUE", a.Job)
}

// inboundStreams joins the streams that other daemons relay to the shepherds of this host.
type inboundStreams struct {
	rpc.UnsafeRemoteServer
	runs *runRegistry
}

func (i inboundStreams) Attach(stream rpc.Remote_AttachServer) error {
	who, target, err := relay.ReadOpening(stream)
	if err != nil {
		return err
	}
	a, err := i.authorize(who, target)
	if err != nil {
		return err
	}
	target.Run = a.run
	conn, err := dialShepherd(a.socket, &pb.Opening{Stream: target})
	if err != nil {
		return notRunning(target, i.runs.node)
	}
	defer conn.Close()
	var problem pb.Problem
	if conn.Receive(&problem) != nil {
		return notRunning(target, i.runs.node)
	} else if problem.Kind != pb.Problem_KIND_UNSPECIFIED {
		return &wire.Refusal{Problem: &problem}
	}
	if target.Launch == nil {
		i.runs.with(a.run, func(r *run) { r.session.connections++ })
		defer i.runs.with(a.run, func(r *run) { r.session.connections-- })
	}

	go func() {
		defer conn.Close()
		for request, err := stream.Recv(); err == nil; request, err = stream.Recv() {
			if request.Hangup {
				hangUp(a.socket, &pb.Opening{Stream: target, KillDelay: shareKillDelay(i.runs, target, request.KillDelay)})
				return
			}
			_, _ = conn.Write(request.Data) // what the shepherd sent before it closed is still to be read
		}
	}()
	for response, buffer := (&pb.AttachResponse{Run: a.run}), make([]byte, 4*streams.MaxData); ; {
		if err := stream.Send(response); err != nil {
			return err
		}
		n, err := conn.Read(buffer)
		if err != nil {
			return nil // the command and the shepherd know whether the stream is complete
		}
		response = &pb.AttachResponse{Data: buffer[:n]}
	}
}

// authorize checks that the calling daemon may speak for the run's owner: as a server, as a peer for a launch, or as the submit host for a session.
func (i inboundStreams) authorize(who trust.Caller, target *pb.Target) (*activeRun, error) {
	a, err := findTarget(i.runs, target, who.User)
	isCaller := func(contact *pb.Contact) bool { return bytes.Equal(contact.GetFingerprint(), who.Fingerprint) }
	switch launch := target.GetLaunch(); {
	case err != nil:
		return nil, err
	case a == nil && (launch == nil || who.Server):
		// A command can hear that its job has started before this host does.
		return nil, status.Errorf(codes.Unavailable, "job %d has not reached host %s", target.GetJob(), i.runs.node.Host)
	case a == nil:
		return nil, notRunning(target, i.runs.node)
	case launch == nil && a.SubmitHost != nil && (who.Server || isCaller(a.SubmitHost)):
		return a, nil
	case launch == nil || !who.Server && !slices.ContainsFunc(a.Peers, isCaller):
		return nil, wire.Refuse(pb.Problem_KIND_DENIED, "denied: host %s has no part in job %d", who.Host, a.Job)
	case launch.Attached && !who.Server:
		return nil, wire.Denied("only a server may attach to job %d", a.Job)
	case a.Launches == nil && !launch.Attached:
		return nil, noLaunches(a)
	case launch.Command == nil || launch.Command.Kind == pb.Command_KIND_SCRIPT:
		return nil, wire.Refuse(pb.Problem_KIND_INVALID, "a launch needs a command")
	}
	return a, nil
}

// detachedTimeout is how long an interactive job waits for its command to come back. A command that
// dies with its host, or while that host's daemon is down, cannot say that it has gone.
const detachedTimeout = 10 * time.Minute

// session follows whether an interactive job's command is connected.
type session struct {
	connections int
	// lastSeen is when the command was last connected, or could not have been.
	lastSeen time.Time
}

// abandoned reports whether detachedTimeout has passed. Time without a link to the server does not count, since no command could find the job then.
func (s *session) abandoned(now time.Time, linked bool) bool {
	if s.connections > 0 || !linked || s.lastSeen.IsZero() {
		s.lastSeen = now
	}
	return now.Sub(s.lastSeen) > detachedTimeout
}

func hangUpAbandonedSessions(runs *runRegistry, linked bool) {
	runs.each(func(r *run) {
		interactive := r.shepherd != nil && r.Grant.SubmitHost != nil && r.Grant.Allocation.Shares[0].Host == runs.node.Host
		if interactive && r.session.abandoned(time.Now(), linked) {
			go hangUp(r.shepherd.socket, &pb.Opening{Stream: &pb.Target{Job: r.Grant.Job, Task: r.Grant.Task, Run: uint64(r.ID)}})
		}
	})
}

// hangUp tells a shepherd that the command at the other end of a stream has gone.
func hangUp(socket string, opening *pb.Opening) {
	opening.Hangup = true
	if conn, err := dialShepherd(socket, opening); err == nil {
		_ = conn.Close()
	}
}
