package jobattr

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
)

func TestExecHostJoinsTheQueuesOfAHost(t *testing.T) {
	a := &pb.Allocation{
		Shares:  []*pb.Share{{Host: "n2", Slots: 4}, {Host: "n1", Queue: "a", Slots: 1}, {Host: "n1", Queue: "b", Slots: 2}},
		Devices: []*pb.Devices{{Host: "n2", Slots: []uint32{0, 2, 3, 7}, Gpus: []uint32{1}}},
	}
	if got := ExecHost(a) + " " + ExecGPUs(a); got != "n2/0,2-3,7+n1/0-2 n2-gpu/1" {
		t.Error(got)
	}
}

func TestPaths(t *testing.T) {
	member := Subject{Job: 7, Member: true, SubmitHost: "login", Host: "n1"}
	for want, files := range map[string]*pb.Files{
		"login:/w/j.o7-0":       {DeliverOutput: &pb.HostPath{Path: []byte("/w/")}, TaskSuffix: "-"},
		"store:/w/$PBS_JOBID-0": {DeliverOutput: &pb.HostPath{Host: "store", Path: []byte("/w/$PBS_JOBID")}, TaskSuffix: "-"},
		"n1:~/j.o7.0":           {},
		"n1:/w/mine":            {Directory: []byte("/w"), Output: []*pb.HostPath{{Path: []byte("any")}, {Host: "n1", Path: []byte("mine")}}},
	} {
		if got, _ := member.Paths(&pb.JobSpec{Name: []byte("j"), Files: files}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestJobEndedByItsWalltimeHasUsedIt(t *testing.T) {
	ending := &pb.AccountingRecord{
		Started: timestamppb.New(time.UnixMilli(10)), Ended: timestamppb.New(time.UnixMilli(3005)),
		Verdict: &pb.Verdict{Limit: &pb.Limit{Kind: pb.Limit_KIND_RUN_TIME, Value: 3}},
	}
	if got := Walltime(ending); got != 3*time.Second {
		t.Errorf("got %v", got)
	}
}
