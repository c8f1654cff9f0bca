package core_test

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/server/core"
	"gridiron/server/query"
	"gridiron/server/summary"
)

// survey lets something else happen after each turn, as the engine does.
func (r *cluster) survey(between func()) query.Survey {
	return func(turn func(*core.Core)) error {
		turn(r.Core)
		between()
		return nil
	}
}

func (r *cluster) snapshot(between func()) *summary.Snapshot {
	count, err := r.survey(between).Snapshot()
	r.must(err)
	return count
}

// fillUp takes every slot for so many seconds.
func (r *cluster) fillUp(seconds string) uint64 {
	spec := &pb.JobSpec{Parallelism: slots(uint32(r.snapshot(func() {}).Slots.Free)), Hard: &pb.ResourceRequest{Resources: []*pb.Resource{{Name: "h_rt", Value: seconds}}}}
	return r.submit(alice, spec)
}

func TestASnapshotGivesWayToSubmitsAndStillEnds(t *testing.T) {
	const jobs = 5000
	r := newCluster(t)
	r.fillUp("600")
	submit := func(user *pb.User, holds ...pb.Hold) {
		_, err := r.trySubmit(r.as(user), &pb.JobSpec{}, holds...)
		r.must(err)
	}
	for range jobs {
		submit(bob)
	}
	r.commit()
	idleTurns, turns := 0, 0
	newCluster(t).snapshot(func() { idleTurns++ })
	count := r.snapshot(func() {
		turns++
		if turns > 100 {
			t.Fatal("it chases the jobs that keep arriving")
		}
		for range 1100 {
			submit(alice, pb.Hold_HOLD_USER)
		}
	})
	if turns < idleTurns+jobs/1000 {
		t.Errorf("%d jobs took %d turns, and none %d", jobs, turns, idleTurns)
	}
	if got := count.Reasons[explain.Resources]; got != (summary.Count{Jobs: jobs, Tasks: jobs}) {
		t.Errorf("waiting for resources: %+v", got)
	}
	if last := count.Pending[2]; last.Similar != jobs-3 {
		t.Errorf("the third in the line stands for %d more", last.Similar)
	}
}

func TestASnapshotNamesOnlySoManyUsersAndLosesNone(t *testing.T) {
	r := newCluster(t)
	for i := range uint32(80) {
		r.submit(&pb.User{Name: fmt.Sprint("user", i), Uid: 3000 + i}, &pb.JobSpec{}, pb.Hold_HOLD_USER)
	}
	users, tasks, due := r.snapshot(func() {}).Users, 0, 0.0
	for _, user := range users {
		tasks, due = tasks+user.WaitingTasks, due+user.Due
	}
	if len(users) != 51 || users[50].Name != summary.Others || tasks != 80 || due < 0.999 || due > 1.001 {
		t.Errorf("%d tasks and a share of %v in %+v", tasks, due, users)
	}
}

func TestExpectedStartsFollowTimeLimits(t *testing.T) {
	r := newCluster(t)
	whole := r.State.Job(id.Job(r.fillUp("600"))).SchedSpec.Parallelism.Slots[0].First
	wide := func(resources ...*pb.Resource) id.Job {
		return id.Job(r.submit(alice, &pb.JobSpec{Parallelism: slots(whole), Hard: &pb.ResourceRequest{Resources: resources}}))
	}
	want := map[id.Job]time.Time{}
	want[wide(&pb.Resource{Name: "h_rt", Value: "300"})] = r.now.Add(10 * time.Minute)
	want[wide()] = r.now.Add(15 * time.Minute)
	wide() // behind one without a limit
	starts, err := r.survey(func() {}).Starts()
	r.must(err)
	if !maps.EqualFunc(starts.Times, want, time.Time.Equal) {
		t.Errorf("got %v, want %v", starts, want)
	}
}
