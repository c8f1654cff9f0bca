package dialect_test

import (
	"strings"
	"testing"

	"gridiron/client/dialect"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

func torqueJob() *pb.JobSpec {
	spec := &pb.JobSpec{}
	dialect.MakeTorque(spec)
	return spec
}

// gridEngineJob has four slots.
func gridEngineJob() *pb.JobSpec {
	return &pb.JobSpec{Parallelism: &pb.Parallelism{Environment: "mpi", Slots: []*pb.Range{{First: 4, Last: 8, Step: 1}}}}
}

func TestEitherDialectAsksOfEitherJob(t *testing.T) {
	torque, gridEngine := dialect.AskAsTorque, dialect.AskAsGridEngine
	for _, test := range []struct {
		job         *pb.JobSpec
		ask         func(spec *pb.JobSpec, name, value string) error
		asked, want string
	}{
		{torqueJob(), torque, "walltime=90 mem=1G mf=2G mem=2G", "walltime=00:01:30,mem=2gb,mf=2G"},
		{torqueJob(), torque, "walltime=90 mem=1G walltime=", "mem=1gb"},
		{torqueJob(), torque, "walltime=soon", "write a time as [[HH:]MM:]SS"},
		{torqueJob(), gridEngine, "h_rt=1:30:00 h_vmem=1k h_cpu=INFINITY h=node1", "walltime=01:30:00,pmem=1000b,cput=00:00:00,host=node1"},
		{torqueJob(), gridEngine, "nodes=2 mf=1G procs=3", "mf=1G,procs=3"},
		{gridEngineJob(), gridEngine, "h_rt=1:30:00 mf=1G h_rt=60", "h_rt=60,mf=1G"},
		{gridEngineJob(), torque, "walltime=1:30 mem=4kb cput=10 file=1kb", "h_rt=90,h_vmem=1024,h_cpu=3,h_fsize=1024"},
		{gridEngineJob(), torque, "pmem=4kb walltime=5 walltime= nodes=", "h_vmem=4096"},
		{torqueJob(), dialect.Ask, "mem=1gb h_vmem=8G h_rt=90 cput=5 h_cpu=", "mem=8gb,walltime=00:01:30"},
		{gridEngineJob(), dialect.Ask, "h_rt=60 mf=1G mem=4kb walltime=90 mf=", "h_rt=90,h_vmem=1024"},
		{gridEngineJob(), torque, "nodes=2", "which have no nodes"},
		{gridEngineJob(), torque, "pcput=2", "which have no pcput"},
	} {
		got := ""
		for item := range strings.FieldsSeq(test.asked) {
			name, value, _ := strings.Cut(item, "=")
			if err := test.ask(test.job, name, value); err != nil {
				got = err.Error()
			} else {
				got = reslist.Of(test.job).String()
			}
		}
		if got != test.want && !strings.HasSuffix(got, " "+test.want) {
			t.Errorf("%s gives %q, want %q", test.asked, got, test.want)
		}
	}
}

func TestAJobIsShownInItsOwnWordsAndInTorques(t *testing.T) {
	torque, gridEngine := torqueJob(), gridEngineJob()
	torque.Parallelism = &pb.Parallelism{Chunks: []*pb.Chunk{{Hosts: 2, SlotsPerHost: 1}}}
	for spec, want := range map[*pb.JobSpec][3]string{
		torque:     {"walltime=00:01:00", "walltime=00:01:00,nodect=2", "its walltime"},
		gridEngine: {"h_rt=60", "procs=4,walltime=00:01:00", "its h_rt"},
	} {
		dialect.SetQueue(spec, "batch")
		if err := dialect.AskAsTorque(spec, "walltime", "60"); err != nil {
			t.Fatal(err)
		}
		resources, queues := dialect.Requests(spec)
		if got := [3]string{resources.String(), dialect.ResourceList(spec, 4).String(), dialect.InOwnWords(spec, "its h_rt")}; got != want || queues[0] != "batch" {
			t.Errorf("got %q in %v, want %q", got, queues, want)
		}
	}
}
