package core_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/core"
)

// copyOfDisk gives a function that starts the server again on its disk as it is now.
func (r *cluster) copyOfDisk() (putBack func()) {
	rows, log := maps.Clone(r.rows), slices.Clone(r.log)
	return func() {
		r.rows, r.log = maps.Clone(rows), slices.Clone(log)
		r.restart()
	}
}

func TestAServerOnAnOlderCopyKillsNoRunUntilItIsTold(t *testing.T) {
	r := newCluster(t)
	putBack := r.copyOfDisk()
	putBack()
	hello := &pb.Hello{Protocol: wire.Protocol, Boot: r.hosts["node1"].boot, Slots: 2, Runs: []uint64{1}}
	for range 2 {
		if err := r.Hosts.Connected("node1", hello); !strings.Contains(fmt.Sprint(err), "server.db is an older copy") {
			t.Fatalf("got %v", err)
		}
		// Another host gets a run of the same number.
		r.connect("node2")
		r.submit(alice, &pb.JobSpec{})
	}
	if orders := r.hosts["node1"].orders; r.State.LastRun == 0 || len(orders) > 0 {
		t.Fatalf("the last run is %d, and the host was sent %v", r.State.LastRun, orders)
	}
	r.Servers.Restored(core.Restoration{})
	r.commit()
	r.restart()
	r.must(r.Hosts.Connected("node1", hello))
}

func TestAHostMayBringRunsFromAnotherCluster(t *testing.T) {
	r := newCluster(t)
	secret := []byte("secret")
	r.must(r.Enrolment.IssueToken(r.as(root), &pb.IssueTokenRequest{Lifetime: durationpb.New(time.Hour)}, secret))
	r.must(r.Enrolment.Join(core.Applicant{Host: "moved", Secret: secret, Fingerprint: secret}))
	hello := &pb.Hello{Protocol: wire.Protocol, Boot: "first", Runs: []uint64{1, 7}, Deliveries: []uint64{1, 7}}
	r.hosts["moved"] = &host{}
	for range 2 {
		r.must(r.Hosts.Connected("moved", hello))
		r.commit()
		r.restart()
	}
	r.connect("node1")
	r.submit(alice, &pb.JobSpec{})
	if r.State.Runs[8] == nil {
		t.Errorf("the first run has the number %d", r.State.LastRun)
	}
}

func TestALaterRestoreOfOneBackupUsesLaterNumbers(t *testing.T) {
	r := newCluster(t)
	putBack := r.copyOfDisk()
	r.Servers.Restored(core.Restoration{Age: time.Hour})
	r.submit(alice, &pb.JobSpec{})
	job, run := r.State.LastJob, r.State.LastRun

	r.now = r.now.Add(time.Hour)
	putBack()
	r.Servers.Restored(core.Restoration{Age: 2 * time.Hour})
	if r.State.LastJob < job || r.State.LastRun < run {
		t.Errorf("job %d and run %d have been used, and numbers go on from %d and %d", job, run, r.State.LastJob, r.State.LastRun)
	}
}
