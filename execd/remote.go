package execd

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/execd/host/relay"
	"gridiron/policy/id"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/streams"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

// active is a run that a shepherd has.
type active struct {
	*pb.Grant
	run    uint64
	socket string
}

// findActive finds the run that a target means, for its owner alone. It gives nil if there is none.
func (d *daemon) findActive(target *pb.Target, user *pb.User) (*active, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var found *active
	for _, r := range d.runs.Runs {
		if r.shepherd != nil && r.Grant.Job == target.GetJob() && r.Grant.Task == target.Task &&
			(target.Run == 0 || target.Run == uint64(r.ID)) && (found == nil || uint64(r.ID) > found.run) {
			found = &active{r.Grant, uint64(r.ID), r.shepherd.socket}
		}
	}
	if found != nil && (found.Owner.Name != user.Name || found.Owner.Uid != user.Uid) {
		if found.Private {
			return nil, nil
		}
		return nil, wire.Refuse(pb.Problem_KIND_DENIED, "denied: job %d belongs to %s, not to %s", found.Job, found.Owner.Name, user.Name)
	}
	return found, nil
}

func (d *daemon) notRunning(target *pb.Target) error {
	return wire.Refuse(pb.Problem_KIND_NOT_FOUND, "job %d is not running on host %s", target.Job, d.node.Host)
}

// shareKillDelay gives the delay of a run's deletion, or nil. It first notes one that another host has told of,
// since a launch that is hung up on may have launches of its own.
func (d *daemon) shareKillDelay(target *pb.Target, told *durationpb.Duration) *durationpb.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	r := d.runs.Runs[id.Run(target.Run)]
	if r == nil {
		return told
	}
	r.killDelay = cmp.Or(r.killDelay, told)
	return r.killDelay
}

// departures serves the commands of this host.
type departures struct {
	rpc.UnsafeRemoteServer
	*daemon
}

func (d departures) Attach(command rpc.Remote_AttachServer) error {
	who, err := trust.IdentifyUser(command.Context())
	if err != nil {
		return err
	}
	opening, err := command.Recv()
	if err != nil {
		return err
	}
	route := relay.Route{Identity: d.identity, User: who.User, Target: opening.Target}
	if opening.Target.GetLaunch() != nil {
		route.To, err = d.routeLaunch(opening.Target, who.User)
		route.KillDelay = func() *durationpb.Duration { return d.shareKillDelay(opening.Target, nil) }
	} else {
		route.To, err = d.routeSession(command.Context(), opening.Target)
	}
	if err != nil {
		return err
	}
	return relay.Attach(d.alive, command, route)
}

func (d departures) routeSession(ctx context.Context, target *pb.Target) (*pb.Contact, error) {
	up, err := d.linked()
	if err != nil {
		return nil, err
	}
	contact, err := up.nodes.Locate(ctx, &pb.LocateRequest{Job: target.GetJob()})
	return contact, relay.Retriable(err)
}

// routeLaunch needs only the grant, so launches work while the server is away.
func (d departures) routeLaunch(target *pb.Target, user *pb.User) (*pb.Contact, error) {
	a, err := d.findActive(target, user)
	switch {
	case err != nil:
		return nil, err
	case a == nil:
		return nil, d.notRunning(target)
	case a.Launches == nil:
		return nil, wire.Refuse(pb.Problem_KIND_DENIED, "job %d may not start tasks: that takes a parallel environment with control_slaves TRUE", a.Job)
	}
	target.Run = a.run
	wanted := target.Launch.Host
	var granted []string
	for _, peer := range a.Peers {
		if pattern.Plain(wanted) && pattern.HostMatches(wanted, peer.Host) {
			return peer, nil
		}
		granted = append(granted, peer.Host)
	}
	if d.isHere(wanted) {
		return a.Peers[slices.Index(granted, d.node.Host)], nil
	}
	slices.Sort(granted)
	return nil, wire.Refuse(pb.Problem_KIND_DENIED, "host %q is not one of the job's hosts, which are: %s", wanted, strings.Join(granted, ", "))
}

// arrivals serves other daemons.
type arrivals struct {
	rpc.UnsafeRemoteServer
	rpc.UnsafeNotificationsServer
	*daemon
}

func (d arrivals) Notify(ctx context.Context, request *pb.NotifyRequest) (*pb.NotifyResponse, error) {
	if who, err := trust.Identify(ctx); err != nil || !who.Server {
		return nil, wire.Refuse(pb.Problem_KIND_DENIED, "denied: only the server rings")
	}
	d.mu.Lock()
	news := request.Address != "" && !slices.Contains(d.servers, request.Address)
	if news {
		d.learnServers(append([]string{request.Address}, d.servers...))
	}
	d.mu.Unlock()
	if request.Reminder && !news {
		return &pb.NotifyResponse{}, nil
	}
	d.relink()
	return &pb.NotifyResponse{}, nil
}

func (d arrivals) Attach(stream rpc.Remote_AttachServer) error {
	who, err := trust.IdentifyUser(stream.Context())
	if err != nil {
		return err
	}
	opening, err := stream.Recv()
	if err != nil {
		return err
	}
	target := opening.Target
	a, err := d.admit(who, target)
	if err != nil {
		return err
	}
	target.Run = a.run
	conn, err := dialShepherd(a.socket, &pb.Opening{Stream: target})
	if err != nil {
		return d.notRunning(target)
	}
	defer conn.Close()
	var problem pb.Problem
	if conn.Receive(&problem) != nil {
		return d.notRunning(target)
	} else if problem.Kind != pb.Problem_KIND_UNSPECIFIED {
		return &wire.Refusal{Problem: &problem}
	}
	if target.Launch == nil {
		d.attend(id.Run(a.run), +1)
		defer d.attend(id.Run(a.run), -1)
	}

	go func() {
		defer conn.Close()
		for request, err := stream.Recv(); err == nil; request, err = stream.Recv() {
			if request.Hangup {
				hangUp(a.socket, &pb.Opening{Stream: target, KillDelay: d.shareKillDelay(target, request.KillDelay)})
				return
			}
			_, _ = conn.Write(request.Data) // what the shepherd sent before it closed is still to be read
		}
	}()
	for data, buffer := []byte(nil), make([]byte, 4*streams.MaxData); ; {
		if err := stream.Send(&pb.AttachResponse{Data: data}); err != nil {
			return err
		}
		n, err := conn.Read(buffer)
		if err != nil {
			return nil // the two ends know whether that was the end
		}
		data = buffer[:n]
	}
}

// admit checks that the calling daemon may speak for the run's owner in this matter.
func (d arrivals) admit(who trust.Caller, target *pb.Target) (*active, error) {
	a, err := d.findActive(target, who.User)
	isCaller := func(contact *pb.Contact) bool { return bytes.Equal(contact.GetFingerprint(), who.Fingerprint) }
	switch launch := target.GetLaunch(); {
	case err != nil:
		return nil, err
	case a == nil && launch == nil:
		// A command can hear that its job has started before this host does.
		return nil, status.Errorf(codes.Unavailable, "job %d has not reached host %s", target.GetJob(), d.node.Host)
	case a == nil:
		return nil, d.notRunning(target)
	case launch == nil && a.SubmitHost != nil && (who.Server || isCaller(a.SubmitHost)):
		return a, nil
	case launch == nil || !slices.ContainsFunc(a.Peers, isCaller):
		return nil, wire.Refuse(pb.Problem_KIND_DENIED, "denied: host %s has no part in job %d", who.Host, a.Job)
	case launch.Command == nil || launch.Command.Kind == pb.Command_KIND_SCRIPT:
		return nil, wire.Refuse(pb.Problem_KIND_INVALID, "a launch needs a command")
	}
	return a, nil
}
