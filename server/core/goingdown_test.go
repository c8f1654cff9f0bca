package core_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
)

// closeAllButNode3 leaves jobs one host to go to.
func (r *cluster) closeAllButNode3() {
	_, err := r.Maintenance.Drain(r.as(root), &pb.DrainRequest{Hosts: []string{"node1", "node2"}})
	r.must(err)
}

func TestAHostThatWasToldToRebootGetsNoJobUntilItHas(t *testing.T) {
	for name, resume := range map[string]bool{"its window ends": false, "it is opened": true} {
		t.Run(name, func(t *testing.T) {
			r := newCluster(t)
			r.closeAllButNode3()
			_, err := r.Maintenance.Drain(r.as(root), &pb.DrainRequest{
				Hosts: []string{"node3"}, End: timestamppb.New(r.now.Add(3 * time.Second)), WhenEmpty: pb.WhenEmpty_WHEN_EMPTY_REBOOT,
			})
			r.must(err)
			r.wait(time.Second)
			if resume {
				_, err = r.Maintenance.Drain(r.as(root), &pb.DrainRequest{Hosts: []string{"node3"}, Resume: true})
				r.must(err)
			}
			r.submit(alice, &pb.JobSpec{})
			r.wait(5 * time.Second)
			if len(r.State.Runs) > 0 {
				t.Fatal("a job has started on a host that is about to reboot")
			}
			r.reboot("node3")
			r.connect("node3")
			r.wait(time.Second)
			if len(r.State.Runs) != 1 {
				t.Fatal("the job has not started after the reboot")
			}
		})
	}
}
