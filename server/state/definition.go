package state

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

// definition is a job's pb.JobDefinition, kept so that a million fit in memory and cost the garbage collector little.
// The collector's cost grows with the number of objects, and a decoded spec has about ten. So only what is
// read of a waiting job stays decoded, and is mostly shared. The rest is packed.
type definition struct {
	Name []byte
	// SchedSpec has only the fields of the spec that sched.SchedSpec lists.
	SchedSpec   *pb.JobSpec
	Environment []byte // a digest
	*Waits
	// specBytes is what the spec counts as in its owner's storage.
	specBytes int64

	// One of these is set: packed from a checkpoint at which the job has no run, until it has one.
	spec   *pb.JobSpec
	packed []byte
}

// Waits is what a job waits for, as in pb.JobDefinition.
type Waits struct {
	After, AfterTasks []uint64
	Pending           []*pb.Dependency
	Awaited           uint32
}

var noWaits = &Waits{}

// Predecessors lists the jobs that are waited for, in any way.
func (w *Waits) Predecessors() []uint64 {
	numbers := slices.Concat(w.After, w.AfterTasks)
	for _, dependency := range w.Pending {
		numbers = append(numbers, dependency.Job)
	}
	return numbers
}

// WaitsOf picks the waits out of a definition.
func WaitsOf(t *pb.JobDefinition) *Waits {
	if len(t.GetAfter())+len(t.GetAfterTasks())+len(t.GetPending()) == 0 && t.GetAwaited() == 0 {
		return noWaits
	}
	return &Waits{t.After, t.AfterTasks, t.Pending, t.Awaited}
}

func (c *interner) setDefinition(job *Job, t *pb.JobDefinition) {
	job.definition = definition{Name: t.Spec.Name, SchedSpec: c.schedSpecs.of(sched.SchedSpec(t.Spec)), Environment: c.digest(t.Environment), Waits: WaitsOf(t), spec: t.Spec}
	job.specBytes = specBytes(t.Spec, job.SchedSpec)
}

// Spec is all that the job asks for. Unless the job runs, each call may cost microseconds.
func (t *definition) Spec() *pb.JobSpec {
	if t.packed == nil {
		return t.spec
	}
	spec := new(pb.JobSpec)
	_ = proto.Unmarshal(t.packed, spec) // pack has encoded it
	return spec
}

// Definition gives a new message, whose parts are the job's own.
func (t *definition) Definition() *pb.JobDefinition {
	return &pb.JobDefinition{Spec: t.Spec(), Environment: t.Environment, After: t.After, AfterTasks: t.AfterTasks, Pending: t.Pending, Awaited: t.Awaited}
}

func (t *definition) pack() {
	if packed, err := proto.Marshal(t.spec); t.spec != nil && err == nil {
		t.spec, t.packed = nil, packed
	}
}

func (t *definition) unpack() { t.spec, t.packed = t.Spec(), nil }
