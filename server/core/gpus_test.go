package core_test

import (
	"slices"
	"strings"
	"testing"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

func (r *cluster) reportGPUs(problem string, numbers ...uint32) {
	gpus := &pb.Gpus{Problem: problem}
	for _, number := range numbers {
		gpus.Found = append(gpus.Found, &pb.Gpu{Number: number})
	}
	r.Hosts.Reported("node1", []*pb.Report{{Report: &pb.Report_Health{Health: &pb.Health{Gpus: gpus}}}})
}

func (r *cluster) wantGPUCount(want string) {
	if got, _ := r.State.Objects.GPUs("node1"); got != want {
		r.t.Fatalf("node1 counts %q GPUs, want %q", got, want)
	}
}

func (r *cluster) gpusOf(job uint64) []uint32 {
	return r.State.Job(id.Job(job)).Runs[1].Allocation.Devices[0].Gpus
}

func TestALostGPUKeepsItsPlaceInTheCountAndIsToldOfOnce(t *testing.T) {
	r := newCluster(t)
	r.reportGPUs("", 0, 1)
	r.wantGPUCount("2")
	r.Take()
	r.reportGPUs("nvidia-smi failed", 1)
	r.reportGPUs("nvidia-smi failed", 1)
	r.wantGPUCount("2")
	if audit := r.Take().Audit; len(audit) != 1 || !strings.Contains(audit[0].What, "GPU 0") {
		t.Errorf("the audit log has %v", audit)
	}
}

func TestAHostFillsInTheSitesResourceOnceThatIsNamed(t *testing.T) {
	r := newCluster(t)
	name := func(resource string) {
		r.apply(r.revise(pb.Kind_KIND_SCHEDULER, config.Global, "params", "GPU_RESOURCE="+resource))
	}
	name("NONE")
	r.reportGPUs("", 0, 1)
	r.wantGPUCount("")

	name("tesla")
	r.apply(r.revise(pb.Kind_KIND_EXEC_HOST, "node2"), r.revise(pb.Kind_KIND_NODE, "node1", config.Properties, "tesla"))
	r.reportGPUs("", 0, 1, 2, 3)
	r.wantGPUCount("4")
	for _, try := range []struct {
		asked string
		want  []uint32
	}{{"nodes=1:tesla", []uint32{0}}, {"gres=tesla:2", []uint32{1, 2}}, {"nodes=1:gpus=1", []uint32{3}}} {
		job := r.submit(alice, asking("", try.asked))
		r.wantPlace(job, "all.q@node1*1")
		if got := r.gpusOf(job); !slices.Equal(got, try.want) {
			t.Errorf("%s has %v", try.asked, got)
		}
		r.apply(r.revise(pb.Kind_KIND_QUEUE, "all.q", config.Slots, "8"))
	}
	if reslist.GPUs(r.State.Job(id.Job(r.submit(alice, asking("", "gres=matlab:2")))).Spec().Parallelism.Chunks[0]) != 0 {
		t.Error("another generic resource is taken for GPUs")
	}
}

func TestAHostLeavesWhatTheSiteHasWrittenOfItsGPUs(t *testing.T) {
	r := newCluster(t)
	r.giveGPUs("node1", 1)
	r.reportGPUs("", 0, 1)
	r.wantGPUCount("1")
	r.apply(r.revise(pb.Kind_KIND_EXEC_HOST, "node1", "complex_values", "gpu=4(0 0 1 1)"))
	r.reportGPUs("", 0, 1, 2)
	r.wantGPUCount("4")
}

func TestTheResourceForGPUsCannotChangeUnderAJobThatNamesItsIDs(t *testing.T) {
	r := newCluster(t)
	r.apply(r.revise(pb.Kind_KIND_RESOURCE, "card", "relop", "<=", "consumable", "YES"), r.revise(pb.Kind_KIND_EXEC_HOST, "node1", "complex_values", "card=1"),
		r.revise(pb.Kind_KIND_SCHEDULER, config.Global, "params", "GPU_RESOURCE=card"))
	r.submit(alice, plainly("card=1(0)"))
	_, err := r.Configuration.Change(r.as(root), &pb.ConfigureRequest{Changes: []*pb.Change{r.revise(pb.Kind_KIND_SCHEDULER, config.Global, "params", "NONE")}})
	wantRefusal(t, err, "still referenced by job 1")
}

func TestAHostsReportCannotBreakTheConfiguration(t *testing.T) {
	r := newCluster(t)
	r.giveGPUs("node1", 1)
	r.apply(r.revise(pb.Kind_KIND_EXEC_HOST, "node1", "complex_values", "gpu=1(0[gpu_memory=large])"))
	r.reportGPUs("", 0)
	if r.State.Config().Resources[config.GPUMemory] != nil {
		t.Error("gpu_memory is defined, though an id has no amount for it")
	}
}
