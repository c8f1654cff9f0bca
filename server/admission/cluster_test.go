package admission_test

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/admission"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/state"
)

var (
	root  = &pb.User{Name: "root"}
	alice = &pb.User{Name: "alice", Uid: 2001, Group: "staff", Groups: []string{"staff"}}
	bob   = &pb.User{Name: "bob", Uid: 2002}
)

// failer is what *testing.T and *rapid.T have in common.
type failer interface {
	Helper()
	Fatalf(string, ...any)
}

// cluster has one host of four slots and two GPUs. Its Core records what admission lets in, and starts nothing unless it is asked to.
type cluster struct {
	*core.Core
	t failer
}

func newCluster(t failer) cluster {
	none := slices.Values([]*pb.Row(nil))
	s, err := state.Restore(none, none, slices.Values([]*pb.Record{
		{Decision: &pb.Record_EnrolmentChanged{EnrolmentChanged: &pb.Enrolment{Host: "node1", Fingerprint: []byte("key")}}},
	}))
	if err != nil {
		t.Fatalf("%v", err)
	}
	c := cluster{core.New(s, state.Head{Name: "head", User: "root", FirstUserUID: 1000}, time.Unix(1e9, 0)), t}
	c.want("", c.Hosts.Connected("node1", &pb.Hello{Protocol: wire.Protocol, Boot: "first", Slots: 4, Health: &pb.Health{Gpus: &pb.Gpus{Found: []*pb.Gpu{{Number: 0}, {Number: 1}}}}}))
	return c
}

// want requires a refusal with these words or, with none, success.
func (c cluster) want(words string, err error) {
	c.t.Helper()
	if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
		c.t.Fatalf("got %v, want %q", err, words)
	}
}

func (c cluster) as(user *pb.User) auth.Caller {
	caller, _ := auth.Authorize(c.State, trust.Caller{User: user}) // only a remote caller can be refused
	return caller
}

// set changes attributes of an object, which it makes if need be.
func (c cluster) set(kind pb.Kind, name string, pairs ...string) {
	c.t.Helper()
	key := config.Key{Kind: kind, Name: name}
	change := &pb.Change{Old: c.State.Objects[key], New: proto.CloneOf(cmp.Or(c.State.Objects[key], config.Template(key)))}
	for pair := range slices.Chunk(pairs, 2) {
		config.Set(change.New, pair[0], pair[1])
	}
	_, err := c.Configuration.Change(c.as(root), &pb.ConfigureRequest{Changes: []*pb.Change{change}})
	c.want("", err)
}

// queue sets the rules of an open queue.
func (c cluster) queue(name string, pairs ...string) {
	c.t.Helper()
	if !slices.Contains(pairs, "Route") {
		c.set(pb.Kind_KIND_QUEUE, name, config.HostList, "@allhosts", config.Slots, "4")
	}
	c.set(pb.Kind_KIND_ADMISSION, name, append([]string{"enabled", "True", "started", "True"}, pairs...)...)
}

// anywhere makes a job that may run in any queue.
func anywhere(resources ...*pb.Resource) *pb.JobSpec {
	return &pb.JobSpec{Name: []byte("job"), Command: &pb.Command{Kind: pb.Command_KIND_PROGRAM, Path: []byte("true")}, Hard: &pb.ResourceRequest{Resources: resources}}
}

// into makes a job that enters one queue.
func into(queue string, resources ...*pb.Resource) *pb.JobSpec {
	spec := anywhere(resources...)
	spec.Queue, spec.SingleQueue, spec.RunFollowsChanges = queue, true, true
	return spec
}

func plain(text string) *pb.Resource {
	name, value, _ := strings.Cut(text, "=")
	return &pb.Resource{Name: name, Value: value}
}

func keyword(text string) *pb.Resource { return &pb.Resource{Spelling: plain(text)} }

func with(spec *pb.JobSpec, change func(*pb.JobSpec)) *pb.JobSpec {
	change(spec)
	return spec
}

func adding(resources ...*pb.Resource) func(*pb.JobSpec) {
	return func(spec *pb.JobSpec) { spec.Hard.Resources = append(spec.Hard.Resources, resources...) }
}

func requestFor(spec *pb.JobSpec) *pb.SubmitRequest {
	return &pb.SubmitRequest{RequestId: []byte(rand.Text())[:16], Spec: spec}
}

func (c cluster) submit(user *pb.User, spec *pb.JobSpec) error {
	_, err := c.Jobs.Submit(c.as(user), requestFor(spec), admission.Inputs{}, admission.Verification{})
	return err
}

func (c cluster) last() *state.Job { return c.State.Known(c.State.LastJob) }

func (c cluster) alter(user *pb.User, number id.Job, change func(*pb.JobSpec)) error {
	job := c.State.Job(number)
	_, err := c.Jobs.Alter(c.as(user), &pb.AlterRequest{Job: uint64(number), Revision: job.Revision, Spec: with(proto.CloneOf(job.Spec()), change)}, admission.Inputs{})
	return err
}

func (c cluster) wantRequest(spec *pb.JobSpec, want string) {
	c.t.Helper()
	if got := spec.Queue + " " + reslist.Of(spec).String(); got != want {
		c.t.Fatalf("got %q, want %q", got, want)
	}
}
