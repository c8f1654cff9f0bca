package core_test

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

func TestOnlyAnOperatorsSuspensionStopsTheClock(t *testing.T) {
	for user, stops := range map[*pb.User]bool{alice: false, root: true} {
		r := newCluster(t)
		job := r.submit(alice, with(onNode1(), func(spec *pb.JobSpec) { spec.ClockStopsInSuspension = true }))
		r.settle()
		r.must(r.tryControl(user, pb.ControlRequest_ACTION_SUSPEND, job))
		r.commit()
		if orders := r.hosts["node1"].orders; len(orders) != 1 || orders[0].ClockRuns == stops {
			t.Errorf("for %s, the host is told %v", user.Name, orders)
		}
		r.restart()
		r.connect("node1")
		r.settle()
		if stopped := r.State.Runs[1].ClockStopped(); stopped != stops {
			t.Errorf("for %s, the clock has stopped: %v", user.Name, stopped)
		}
	}
}

func (r *cluster) tryControl(user *pb.User, action pb.ControlRequest_Action, job uint64) error {
	_, err := r.Control.Jobs(r.as(user), &pb.ControlRequest{Action: action, Selectors: []*pb.Selector{{Job: fmt.Append(nil, job)}}})
	return err
}

func TestAnOwnerCannotLengthenARunThatWasCutToFitBeforeAReservation(t *testing.T) {
	r := newCluster(t)
	_, err := r.Reservations.Reserve(r.as(root), &pb.ReserveRequest{RequestId: make([]byte, 16), Duration: durationpb.New(time.Hour), Reservation: &pb.Reservation{
		Start: timestamppb.New(r.now.Add(time.Hour)), Spec: new(pb.JobSpec), WholeHosts: &pb.WholeHosts{Hosts: []string{"node1"}},
	}})
	r.must(err)
	job := r.submit(alice, asking("all.q", "walltime=10:00:00", "minwclimit=60", "host=node1"))
	r.settle()
	walltime := func(value string) func(*pb.JobSpec) {
		return func(spec *pb.JobSpec) {
			entry, _ := reslist.Translate(reslist.Walltime, value)
			spec.Hard.Resources = reslist.Of(spec).Set(entry)
		}
	}
	wantRefusal(t, r.alter(alice, job, walltime("9:00:00")), "must be operator")
	r.must(r.alter(alice, job, walltime("30:00")))
	r.must(r.alter(root, job, walltime("9:00:00")))
	r.must(r.alter(alice, job, walltime("8:00:00")))
}
