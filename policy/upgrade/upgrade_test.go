package upgrade_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/reslist"
	"gridiron/policy/upgrade"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// stored gives a message as today's code reads it, when release 0.1.0 has also written the old fields.
func stored[Message proto.Message](message Message, old proto.Message) Message {
	fields, _ := proto.Marshal(old)
	message.ProtoReflect().SetUnknown(fields)
	return message
}

func listOf(text string) (list reslist.List) {
	for item := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(item, "=")
		list = append(list, &pb.Resource{Name: name, Value: value})
	}
	return list
}

func TestThreeListsBecomeOneThatAsksForTheSame(t *testing.T) {
	for name, test := range map[string]struct {
		hard, asked, defaults string
		limits                []*pb.OldLimit
		want                  string
	}{
		"a default":            {"h_rt=60 h_vmem=1024", "mem=1kb", "walltime=00:01:00", []*pb.OldLimit{{Name: "walltime", Value: 60}, {Name: "mem", Value: 1024}}, "mem=1kb,walltime=00:01:00"},
		"a queue's maximum":    {"h_rt=60", "walltime=00:00:00", "", []*pb.OldLimit{{Name: "walltime", Value: 60}}, "walltime=00:00:00,walltime=00:01:00"},
		"select's memory":      {"h_vmem=1024", "select=1:mem=1kb", "", []*pb.OldLimit{{Name: "mem", Value: 1024}}, "select=1:mem=1kb,mem=1024b"},
		"a verifier's request": {"h_stack=8M mem_free=1G", "mem_free=1G", "", nil, "h_stack=8M,mem_free=1G"},
		"a shortcut":           {"mem_free=1G", "mf=1G", "", nil, "mf=1G"},
	} {
		old := &pb.OldQueueRequest{Queue: "batch", FirstQueue: "entry", Resources: listOf(test.asked), Defaults: listOf(test.defaults)}
		spec := stored(&pb.JobSpec{Hard: &pb.ResourceRequest{Resources: listOf(test.hard)}}, &pb.OldJobSpec{QueueRequest: old, Limits: test.limits})
		upgrade.Spec(spec)
		list := reslist.Of(spec)
		if list.String() != test.want || !list.Shown().Equal(listOf(test.asked+" "+test.defaults)) || !reslist.PerSlot(spec).Equal(listOf(test.hard)) {
			t.Errorf("%s: the list is %v, which comes to %v", name, list, reslist.PerSlot(spec))
		}
		if len(list.Limits(1)) != len(test.limits) || !spec.SingleQueue || !spec.GracefulKill || spec.Queue != "batch" || spec.FirstQueue != "entry" {
			t.Errorf("%s: the spec is %v", name, spec)
		}
		again := proto.CloneOf(spec)
		upgrade.Spec(again)
		if !proto.Equal(spec, again) {
			t.Errorf("%s: a second conversion gives %v", name, again)
		}
	}
}

func TestDependenciesGPUsAndExclusiveHostsOfASpec(t *testing.T) {
	chunk := stored(&pb.Chunk{Hosts: 1, SlotsPerHost: 1}, &pb.OldChunk{GpusPerHost: 2})
	spec := stored(&pb.JobSpec{Parallelism: stored(&pb.Parallelism{Chunks: []*pb.Chunk{chunk}}, &pb.OldExclusive{Exclusive: true})},
		&pb.OldJobSpec{After: [][]byte{[]byte("7")}, AfterTasks: [][]byte{[]byte("prepare*")}})
	upgrade.Spec(spec)
	if wire.NamedJobs(spec, false)[0] != "7" || wire.NamedJobs(spec, true)[0] != "prepare*" || reslist.GPUs(chunk) != 2 ||
		reslist.Of(spec).Value(reslist.ExclusiveUse) != "true" || spec.SingleQueue {
		t.Errorf("the spec is %v", spec)
	}
}

func TestAnAccountingRecordKeepsItsQueuesRequestAndAllocation(t *testing.T) {
	allocation := stored(&pb.Allocation{Shares: []*pb.Share{stored(&pb.Share{}, &pb.OldShare{Gpus: 2})}}, &pb.OldExclusive{Exclusive: true})
	record := stored(&pb.AccountingRecord{Asked: listOf("h_rt=60"), Allocation: allocation},
		&pb.OldAccountingRecord{QueueRequest: &pb.OldQueueRequest{Queue: "batch", FirstQueue: "entry", Resources: listOf("walltime=00:01:00")}})
	upgrade.AccountingRecord(record)
	want := &pb.Allocation{
		Demands: []*pb.Demand{{Resource: reslist.ExclusiveUse, Amount: 1}}, Shares: []*pb.Share{{Demands: []*pb.Demand{{Resource: reslist.GPU, Amount: 2}}}},
	}
	if record.EnteredQueue != "batch" || record.FirstQueue != "entry" || reslist.List(record.Asked).String() != "walltime=00:01:00" || !proto.Equal(allocation, want) {
		t.Errorf("the record is %v", record)
	}
}

func TestFieldsOfALaterReleaseAreKept(t *testing.T) {
	const field1000 = "\xc0\x3e\x01"
	spec := &pb.JobSpec{}
	spec.ProtoReflect().SetUnknown([]byte(field1000))
	upgrade.Spec(spec)
	upgrade.Spec(nil)
	if string(spec.ProtoReflect().GetUnknown()) != field1000 || spec.SingleQueue {
		t.Errorf("the spec is %v", spec)
	}
}
