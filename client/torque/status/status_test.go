package status

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

func TestFoldsWhereTorqueDoes(t *testing.T) {
	const want = `PBS_O_QUEUE=batch,PBS_O_HOME=/home/alice,
	PBS_O_LOGNAME=alice,
	PBS_O_PATH=/opt/torque/bin:/opt/torque/sbin:/usr/local/bin:/usr/sbin:
	/usr/bin:/sbin:/bin,PBS_O_SHELL=/bin/bash,PBS_O_LANG=C.UTF-8,
	PBS_O_WORKDIR=/home/alice/work,PBS_O_HOST=head,PBS_O_SERVER=head`
	if got := fold(strings.ReplaceAll(want, "\n\t", ""), len("    Variable_List = ")); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestFoldingLosesNothing(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		value := strings.Join(rapid.SliceOf(rapid.StringMatching(`[aé ]{0,120}`)).Draw(t, "items"), ",")
		folded := fold(value, 0)
		if strings.ReplaceAll(folded, "\n\t", "") != value {
			t.Fatalf("got %q", folded)
		}
		for line := range strings.SplitSeq(folded, "\n") {
			if !utf8.ValidString(line) || utf8.RuneCountInString(line) > 80 {
				t.Fatalf("bad line %q", line)
			}
		}
	})
}

func TestMembersBeyondTheSlotLimitAreHeld(t *testing.T) {
	array := &pb.JobStatus{
		Id: 7, Array: true, Spec: &pb.JobSpec{TaskConcurrency: 3}, Runs: []*pb.RunStatus{{Task: 2}},
		Waiting: []*pb.WaitingTasks{
			{Tasks: []*pb.Range{taskset.Single(4), {First: 8, Last: 12, Step: 2}}},
			{Tasks: []*pb.Range{taskset.Single(6)}, WaitsForTime: true},
		},
	}
	got := ""
	for _, s := range memberRanges(entryOf(array, ""), []*pb.AccountingRecord{{Task: 0}}) {
		s.each(func(member entry) { got += member.id.String() + string(member.state) + " " })
	}
	if got != "7[0]C 7[2]R 7[4]Q 7[6]W 7[8]Q 7[10]H 7[12]H " {
		t.Error(got)
	}
}

func TestALongIDIsCutToAnID(t *testing.T) {
	e := entryOf(&pb.JobStatus{Id: 12345678}, "head.cluster.example.org")
	for width, want := range map[int]string{25: "12345678.head.cluster.exa", 14: "12345678.head", 3: "12345678"} {
		if got := new(query).shortID(e, width); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
