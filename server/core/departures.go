package core

import (
	"slices"
	"time"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// departures takes hosts out of the cluster, with all that it keeps of them but their jobs' accounting.
type departures struct {
	*Journal
	hosts         *Hosts
	configuration *Configuration
	notBefore     time.Time
	// singly is how many rounds take one host each, to find the one for which a batch was refused.
	singly int
}

// remove takes the hosts that were drained for it, and adds the ephemeral ones that have gone. It rests as autoConfig does.
func (d *departures) remove(hosts []string) {
	if d.now().Before(d.notBefore) {
		return
	}
	for name, enrolment := range d.State.Hosts {
		if enrolment.Ephemeral && d.hosts.Unreachable(name) && d.State.OnHost[name] == nil && d.State.Cluster.Power(name) != pb.Power_POWER_STARTING {
			hosts = append(hosts, name)
		}
	}
	hosts = slices.Compact(slices.Sorted(slices.Values(hosts)))
	if len(hosts) == 0 {
		d.singly = 0
		return
	}
	if d.singly > 0 {
		d.singly, hosts = d.singly-1, hosts[:1]
	}
	d.notBefore = d.now().Add(time.Duration(len(d.State.Objects)-cheapConfig) * restEachObject)
	changes, _, err := d.configuration.validate(config.RemoveHosts(d.State.Objects, hosts))
	switch {
	case err == nil:
		d.configuration.reconfigure(changes)
		for _, host := range hosts {
			d.hosts.forgetHost(host)
		}
	case len(hosts) > 1:
		d.singly = len(hosts)
	default:
		d.keep(hosts[0], err)
	}
}

func (d *departures) keep(host string, refusal error) {
	d.audit("keep host %s, which was to leave: %v", quoted(host), refusal)
	if enrolment := d.State.Hosts[host].CloneVT(); enrolment != nil {
		enrolment.Ephemeral = false
		d.setEnrolment(enrolment)
	}
	if d.config().Hosts[host] != nil {
		d.giveUpOn(host, "it cannot be removed: "+refusal.Error())
	}
}

func (h *Hosts) forgetHost(host string) {
	h.deliveries.compare(host, &pb.Hello{})
	delete(h.silence.heard, host)
	delete(h.autoConfig.waiting, host)
	delete(h.ahead, host)
	h.audit("forget host %s", quoted(host))
	h.record(&pb.Record{Decision: &pb.Record_HostForgotten{HostForgotten: host}})
}
