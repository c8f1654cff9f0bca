package core

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// A change to the hosts compiles the whole configuration. So that ten thousand of them
// can arrive together, a large cluster takes new hosts in batches, with a rest between.
const (
	cheapConfig    = 500
	restEachObject = 100 * time.Microsecond
)

// autoConfig adds to the configuration what hosts say of themselves: their slots and their GPUs.
type autoConfig struct {
	*Journal
	// waiting has the hosts that have reported something that the configuration does not have yet.
	waiting   map[string]*pb.Hello
	notBefore time.Time
}

// take records a host's address and boot, and queues what it brings to the configuration.
func (n *autoConfig) take(host string, hello *pb.Hello) {
	enrolment := proto.CloneOf(n.State.Hosts[host])
	enrolment.Boot, enrolment.Address, enrolment.Authority = hello.Boot, hello.Address, hello.Authority
	n.setEnrolment(enrolment)
	if isNew(enrolment, hello) || hasOtherGPUs(enrolment, hello) || config.InitProcessors(n.State.Objects, host, int(hello.Slots)) != nil {
		n.waiting[host] = hello
		n.add()
	}
}

func isNew(enrolment *pb.Enrolment, hello *pb.Hello) bool {
	return !enrolment.Admitted && hello.Slots > 0
}

// hasOtherGPUs looks only for a change, so that a count which the administrator has set stays.
func hasOtherGPUs(enrolment *pb.Enrolment, hello *pb.Hello) bool {
	return hello.Gpus != nil && *hello.Gpus != enrolment.Gpus
}

func (n *autoConfig) add() {
	if len(n.waiting) == 0 || n.now().Before(n.notBefore) {
		return
	}
	objects, hosts, slots := n.State.Objects, slices.Sorted(maps.Keys(n.waiting)), map[string]int{}
	for host, hello := range n.waiting {
		if isNew(n.State.Hosts[host], hello) {
			slots[host] = int(hello.Slots)
		}
	}
	draft := objects.With(config.AddHosts(objects, slots))
	for _, host := range hosts {
		hello, enrolment := n.waiting[host], proto.CloneOf(n.State.Hosts[host])
		draft.Apply(config.InitProcessors(draft, host, int(hello.Slots)))
		if hasOtherGPUs(enrolment, hello) && draft[config.Key{Kind: pb.Kind_KIND_EXEC_HOST, Name: host}] != nil {
			enrolment.Gpus = *hello.Gpus
			draft.Apply(config.SetGPUs(draft, host, int(enrolment.Gpus)))
		}
		enrolment.Admitted = enrolment.Admitted || hello.Slots > 0
		n.setEnrolment(enrolment)
	}
	if changes := objects.ChangesTo(draft); changes != nil {
		n.configure(changes)
	}
	n.waiting, n.notBefore = map[string]*pb.Hello{}, n.now().Add(time.Duration(len(objects)-cheapConfig)*restEachObject)
}
