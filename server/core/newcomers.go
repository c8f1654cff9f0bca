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
// can arrive together, a large cluster takes its newcomers in batches, with a rest between.
const (
	cheapConfig    = 500
	restEachObject = 100 * time.Microsecond
)

// enrol notes where and since when a host is up, and what it brings to the configuration.
func (c *Core) enrol(host string, hello *pb.Hello) {
	enrolment := proto.CloneOf(c.Hosts[host])
	enrolment.Boot, enrolment.Address, enrolment.Authority = hello.Boot, hello.Address, hello.Authority
	c.setEnrolment(enrolment)
	if isNew(enrolment, hello) || hasOtherGPUs(enrolment, hello) || config.Number(c.Config, host, int(hello.Slots)) != nil {
		c.newcomers[host] = hello
		c.admitNewcomers()
	}
}

func isNew(enrolment *pb.Enrolment, hello *pb.Hello) bool {
	return !enrolment.Admitted && hello.Slots > 0
}

// Only a change is followed, so that a count which the administrator has set stays.
func hasOtherGPUs(enrolment *pb.Enrolment, hello *pb.Hello) bool {
	return hello.Gpus != nil && *hello.Gpus != enrolment.Gpus
}

func (c *Core) setEnrolment(enrolment *pb.Enrolment) {
	if !proto.Equal(enrolment, c.Hosts[enrolment.Host]) {
		c.record(&pb.Record{Decision: &pb.Record_EnrolmentChanged{EnrolmentChanged: enrolment}})
	}
}

func (c *Core) admitNewcomers() {
	if len(c.newcomers) == 0 || c.now().Before(c.nextAdmission) {
		return
	}
	hosts, slots := slices.Sorted(maps.Keys(c.newcomers)), map[string]int{}
	for _, host := range hosts {
		if hello := c.newcomers[host]; isNew(c.Hosts[host], hello) {
			slots[host] = int(hello.Slots)
		}
	}
	draft := c.Config.With(config.AdmitAll(c.Config, slots))
	for _, host := range hosts {
		hello, enrolment := c.newcomers[host], proto.CloneOf(c.Hosts[host])
		draft.Apply(config.Number(draft, host, int(hello.Slots)))
		if hasOtherGPUs(enrolment, hello) && draft[config.Key{Kind: pb.Kind_KIND_EXEC_HOST, Name: host}] != nil {
			enrolment.Gpus = *hello.Gpus
			draft.Apply(config.Equip(draft, host, int(enrolment.Gpus)))
		}
		enrolment.Admitted = enrolment.Admitted || hello.Slots > 0
		c.setEnrolment(enrolment)
	}
	if changes := c.Config.ChangesTo(draft); changes != nil {
		c.configured(changes)
	}
	c.newcomers, c.nextAdmission = map[string]*pb.Hello{}, c.now().Add(time.Duration(len(c.Config)-cheapConfig)*restEachObject)
}
