package state

import (
	"slices"
	"unique"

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

	// Only one of spec and packed is set. A checkpoint packs the spec of a job without runs, and a start unpacks it.
	spec   *pb.JobSpec
	packed []byte
}

// Waits is what a job waits for, as in pb.JobDefinition.
type Waits struct {
	After, AfterTasks []uint64
	Pending           []*pb.Dependency
	Awaited           uint32
	// stage stands for After until the job has left.
	stage *stage
}

var noWaits = &Waits{}

// Predecessors lists the jobs that are waited for, in any way.
func (w *Waits) Predecessors() []uint64 { return slices.Concat(w.After, w.followed()) }

// followed lists the jobs of which more matters than whether they have left.
func (w *Waits) followed() []uint64 {
	numbers := slices.Clone(w.AfterTasks)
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
	return &Waits{After: t.After, AfterTasks: t.AfterTasks, Pending: t.Pending, Awaited: t.Awaited}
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
	_ = spec.UnmarshalVT(t.packed) // pack has encoded it
	return spec
}

// Definition gives a new message, whose parts are the job's own.
func (t *definition) Definition() *pb.JobDefinition {
	return &pb.JobDefinition{Spec: t.Spec(), Environment: t.Environment, After: t.After, AfterTasks: t.AfterTasks, Pending: t.Pending, Awaited: t.Awaited}
}

func (t *definition) pack() {
	if packed, err := t.spec.MarshalVT(); t.spec != nil && err == nil {
		t.spec, t.packed = nil, packed
	}
}

func (t *definition) unpack() { t.spec, t.packed = t.Spec(), nil }

// maxShared bounds each table of what jobs have in common. A full one starts afresh.
const maxShared = 20_000

// shared finds an earlier message with the same content, so that a million jobs need not have a million copies.
type shared[Message proto.Message] map[string]Message

func (s *shared[Message]) of(message Message) Message {
	if !message.ProtoReflect().IsValid() {
		return message
	}
	var buffer [256]byte
	key, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(buffer[:0], message)
	if earlier, found := (*s)[string(key)]; found && err == nil {
		return earlier
	}
	if *s == nil || len(*s) == maxShared {
		*s = shared[Message]{}
	}
	if len(key) <= 4*len(buffer) {
		(*s)[string(key)] = message
	}
	return message
}

type interner struct {
	users      shared[*pb.User]
	schedSpecs shared[*pb.JobSpec]
	digests    map[string][]byte
}

func (c *interner) digest(digest []byte) []byte {
	if earlier, found := c.digests[string(digest)]; found || len(digest) == 0 {
		return earlier
	}
	if c.digests == nil || len(c.digests) == maxShared {
		c.digests = map[string][]byte{}
	}
	c.digests[string(digest)] = slices.Clip(digest)
	return digest
}

// share gives a new job its definition, and swaps its parts for equal ones that other jobs have. Nobody else may read the job yet.
func (c *interner) share(job *Job, definition *pb.JobDefinition) {
	job.Owner, job.Host, job.Script = c.users.of(job.Owner), unique.Make(job.Host).Value(), c.digest(job.Script)
	c.setDefinition(job, definition)
}
