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
	// waiting has the hosts that have reported something that the configuration does not have yet, with their slots.
	waiting   map[string]int
	notBefore time.Time
	// propertiesTried is set once the resources that GPUs offer have been defined, or could not be.
	propertiesTried bool
}

// take records a host's address and boot, and queues what it brings to the configuration.
func (n *autoConfig) take(host string, hello *pb.Hello) {
	enrolment := proto.CloneOf(n.State.Hosts[host])
	enrolment.Boot, enrolment.Address, enrolment.Authority = hello.Boot, hello.Address, hello.Authority
	n.setEnrolment(enrolment)
	if slots := int(hello.Slots); slots > 0 && !enrolment.Admitted || config.InitProcessors(n.State.Objects, host, slots) != nil {
		n.waiting[host] = slots
		n.add()
	}
}

// takeGPUs looks only for a change, so that a count which the administrator has set stays.
func (n *autoConfig) takeGPUs(host string) {
	if n.gpusFound(host) != n.State.Hosts[host].Gpus && n.config().Hosts[host] != nil {
		n.waiting[host] += 0
		n.add()
	}
	if !n.propertiesTried && n.State.Hosts[host].Gpus > 0 {
		n.propertiesTried = true
		if changes := config.DefineGPUProperties(n.State.Objects); n.fits(n.State.Objects, changes) {
			n.configure(changes)
		}
	}
}

// fits reports whether there are changes, and the configuration bears them. A new resource may clash with what the site has written.
func (n *autoConfig) fits(objects config.Objects, changes []*pb.Change) bool {
	if changes == nil {
		return false
	}
	_, err := config.Compile(objects.With(changes))
	if err != nil {
		n.audit("define no resource for GPUs: %v", err)
	}
	return err == nil
}

// gpusFound counts a host's GPUs, the lost ones included. They are not counted while no resource stands for them.
func (n *autoConfig) gpusFound(host string) (count uint32) {
	before, condition := n.State.Hosts[host].Gpus, n.State.Cluster.Hosts[host]
	if condition == nil || condition.GPUs == nil || n.config().Scheduler.GPUResource == "" {
		return before
	}
	for _, gpu := range condition.GPUs.Found {
		count = max(count, min(gpu.Number, config.MaxGPUs-1)+1)
	}
	if condition.GPUs.Problem != "" {
		return max(count, before)
	}
	return count
}

func (n *autoConfig) add() {
	if len(n.waiting) == 0 || n.now().Before(n.notBefore) {
		return
	}
	objects, newcomers := n.State.Objects, maps.Clone(n.waiting)
	maps.DeleteFunc(newcomers, func(host string, slots int) bool { return slots == 0 || n.State.Hosts[host].Admitted })
	draft := objects.With(config.AddHosts(objects, newcomers))
	for _, host := range slices.Sorted(maps.Keys(n.waiting)) {
		enrolment, found := proto.CloneOf(n.State.Hosts[host]), n.gpusFound(host)
		draft.Apply(config.InitProcessors(draft, host, n.waiting[host]))
		if found != enrolment.Gpus && draft[config.Key{Kind: pb.Kind_KIND_EXEC_HOST, Name: host}] != nil {
			n.countGPUs(draft, enrolment, found)
		}
		enrolment.Admitted = enrolment.Admitted || n.waiting[host] > 0
		n.setEnrolment(enrolment)
	}
	if changes := objects.ChangesTo(draft); changes != nil {
		n.configure(changes)
	}
	n.waiting, n.notBefore = map[string]int{}, n.now().Add(time.Duration(len(objects)-cheapConfig)*restEachObject)
}

// countGPUs leaves the ids that a site has listed, and a count that it had before the host first found any.
func (n *autoConfig) countGPUs(draft config.Objects, enrolment *pb.Enrolment, found uint32) {
	if found < enrolment.Gpus {
		n.audit("host %s finds %d GPUs, where it had %d", quoted(enrolment.Host), found, enrolment.Gpus)
	}
	if count, listed := draft.GPUs(enrolment.Host); !listed && (count == "" || enrolment.Gpus > 0) {
		// A single change is the count alone, which always fits.
		if changes := config.SetGPUs(draft, enrolment.Host, int(found)); len(changes) == 1 || n.fits(draft, changes) {
			draft.Apply(changes)
		}
	}
	enrolment.Gpus = found
}
