package sched

import (
	"math"
	"slices"
	"strings"

	"gridiron/policy/config"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// A resource map is counted as any consumable is. Each of its ids also has an account, in which its shares are counted.

// levelOf gives a host's level, or the cluster's for the global host.
func levelOf(host *config.Host) level {
	if host.Name == config.Global {
		return level{}
	}
	return level{host: host.Name}
}

// idsOf gives what an allocation has of one of a host's maps.
func idsOf(allocation *pb.Allocation, host *config.Host, name string) []string {
	for _, devices := range allocation.GetDevices() {
		for _, granted := range devices.Maps {
			if devices.Host == levelOf(host).host && granted.Resource == name {
				return granted.Ids
			}
		}
	}
	return nil
}

// gpu finds what a host has reported of an id's GPU. It gives nil if the host reports none at all, as when the count was set by hand.
func (c *Condition) gpu(id config.ID) *pb.Gpu {
	if c == nil || c.GPUs == nil {
		return nil
	}
	if i := slices.IndexFunc(c.GPUs.Found, func(gpu *pb.Gpu) bool { return gpu.Number == id.GPU }); i >= 0 {
		return c.GPUs.Found[i]
	}
	return &pb.Gpu{Number: id.GPU, Fault: strings.TrimSuffix("the host does not find it: "+c.GPUs.Problem, ": ")}
}

// LostGPUs lists the GPUs that a host is configured to hand out, and cannot.
func (c *Cluster) LostGPUs(host *config.Host) (lost []*pb.Gpu) {
	if c.Config.GPUs == nil || host == nil {
		return nil
	}
	for _, id := range host.Maps[c.Config.GPUs.Name] {
		if gpu := c.Hosts[host.Name].gpu(id); gpu.GetFault() != "" {
			lost = append(lost, gpu)
		}
	}
	return lost
}

// idOffer is what one id offers of a resource: what the administrator has written beside it, or else what the host says of its GPU.
func (sc *scenario) idOffer(host *config.Host, of *resource.Definition, id config.ID, name string) (resource.Value, bool) {
	if value, written := id.Values[name]; written || !of.IsGPU {
		return value, written
	}
	// A site may mean something else by these names, or give them values of its own.
	d, gpu := sc.cluster.Config.Resources[name], sc.cluster.Hosts[host.Name].gpu(id)
	switch {
	case d == nil || d.Consumption != resource.NotConsumed || sc.siteGivesValue(host, name):
	case name == config.GPUModel && !d.Type.Numeric():
		return resource.Value{Text: gpu.GetModel()}, gpu.GetModel() != ""
	case name == config.GPUMemory && d.Type == resource.Memory:
		return resource.Value{Number: float64(gpu.GetMemoryBytes())}, gpu.GetMemoryBytes() > 0
	}
	return resource.Value{}, false
}

// siteGivesValue reports whether a host, one of its queues or one of its load sensors gives a resource a value.
func (sc *scenario) siteGivesValue(host *config.Host, name string) bool {
	has := func(values map[string]resource.Value) bool {
		_, found := values[name]
		return found
	}
	condition := sc.cluster.Hosts[host.Name]
	return has(host.Values) || condition != nil && has(condition.Load) ||
		slices.ContainsFunc(host.Instances, func(queue *config.Instance) bool { return has(queue.Values) })
}

// idOffers lists what the ids of a host's maps offer of a resource.
func (sc *scenario) idOffers(host *config.Host, d *resource.Definition) (offers []Offer) {
	for name, ids := range host.Maps {
		for _, id := range ids {
			if value, found := sc.idOffer(host, sc.cluster.Config.Resources[name], id, d.Name); found {
				offers = append(offers, Offer{d, value, pb.Offer_LEVEL_HOST, pb.Offer_SOURCE_FIXED})
			}
		}
	}
	return offers
}

// unusedShares is how many shares of an id no run holds.
func (sc *scenario) unusedShares(host *config.Host, of *resource.Definition, id config.ID) int {
	used := sc.used(levelOf(host), device("", of.Name, id.Name).resource)
	if of.IsGPU {
		// The card may have been given out under another id, or as another resource, before the site renamed it.
		used = max(used, sc.used(levelOf(host), numbered("", "gpu", id.GPU).resource))
	}
	return max(id.Shares-int(used), 0)
}

// isLost is false in the ideal scenario, since a lost GPU may be mended.
func (sc *scenario) isLost(host *config.Host, of *resource.Definition, id config.ID) bool {
	return of.IsGPU && !sc.ideal && sc.cluster.Hosts[host.Name].gpu(id).GetFault() != ""
}

// freeShares is how many shares of an id the job could have.
func (s *search) freeShares(host *config.Host, of *resource.Definition, id config.ID) int {
	reserved := idsOf(s.cluster.Reservations.ByID[s.request.reservation()].GetAllocation(), host, of.Name)
	if s.isLost(host, of, id) || reserved != nil && !slices.Contains(reserved, id.Name) {
		return 0
	}
	// The ids that a master and its slaves have on one host are not told apart, so they must suit both.
	for _, asked := range slices.Concat(s.request.hard.resources, s.request.masterOnly()) {
		if asked.Definition == of && !asked.Allows(id.Name) || s.cluster.Config.OfferedByIDs[asked.Name] && !s.idMeets(host, of, id, asked) {
			return 0
		}
	}
	return s.unusedShares(host, of, id)
}

// idMeets passes every id of a map in which none offers the resource. The host or the queue must then offer it.
func (s *search) idMeets(host *config.Host, of *resource.Definition, id config.ID, asked resource.Request) bool {
	if value, offered := s.idOffer(host, of, id, asked.Name); offered {
		return asked.MetBy(value)
	}
	return !slices.ContainsFunc(host.Maps[of.Name], func(other config.ID) bool {
		_, offered := s.idOffer(host, of, other, asked.Name)
		return offered
	})
}

// idsLeft is how many units of a resource the job could have on a host, as far as ids go.
func (s *search) idsLeft(host *config.Host, of *resource.Definition) (left float64) {
	if of == nil || host.Maps[of.Name] == nil {
		return math.Inf(1)
	}
	for _, id := range host.Maps[of.Name] {
		left += float64(s.freeShares(host, of, id))
	}
	return left
}

// roomOn is the room that a host's consumables, ids and cores, or with the global host the cluster's, leave for the job.
func (s *search) roomOn(host *config.Host) room {
	free := s.room(s.hostTier(host))
	for _, request := range s.request.consumed {
		if request.HasIDs {
			request.Number = math.Ceil(request.Number) // an id is not divided
			free.narrow(s.roomWithin(request, s.idsLeft(host, request.Definition)))
		}
	}
	// A host that has not been heard from may yet have the cores.
	if s.request.binding.GetRequired() && host != s.cluster.Config.GlobalHost && !s.mayYetReport(host.Name) {
		free.narrow(s.coresOn(host.Name).room())
	}
	return free
}

// preferredIDs gives the ids of a map in its own order, but those that miss fewer of the job's soft requests come first.
func (s *search) preferredIDs(host *config.Host, of *resource.Definition) []config.ID {
	misses := func(id config.ID) (count int) {
		for _, asked := range s.request.soft.resources {
			if value, offered := s.idOffer(host, of, id, asked.Name); offered && !asked.MetBy(value) || asked.Definition == of && !asked.Allows(id.Name) {
				count++
			}
		}
		return count
	}
	return slices.SortedStableFunc(slices.Values(host.Maps[of.Name]), func(a, b config.ID) int { return misses(a) - misses(b) })
}

// pickIDs takes as many of a host's ids as an allocation has drawn there.
func (s *search) pickIDs(host *config.Host, drawn usage) *pb.Devices {
	devices := &pb.Devices{Host: levelOf(host).host}
	for _, of := range s.request.maps {
		granted, wanted := &pb.Ids{Resource: of.Name}, int(math.Ceil(drawn[account{levelOf(host), of.Name}]-epsilon))
		for _, id := range s.preferredIDs(host, of) {
			shares := min(wanted-len(granted.Ids), s.freeShares(host, of, id))
			granted.Ids = append(granted.Ids, slices.Repeat([]string{id.Name}, shares)...)
			if of.IsGPU && shares > 0 && devices.Host != "" {
				devices.Gpus = append(devices.Gpus, id.GPU)
			}
		}
		if granted.Ids != nil {
			devices.Maps = append(devices.Maps, granted)
		}
	}
	slices.Sort(devices.Gpus)
	return devices
}

// HidesGPUs reports whether a run on the host must see no GPU but its own.
func HidesGPUs(cfg *config.Cluster, host string) bool {
	if cfg.GPUs == nil || cfg.Scheduler.GPUResource == "" {
		return false
	}
	_, counted := cfg.Hosts[host].Maps[cfg.GPUs.Name]
	return counted
}

// DeniedDevices lists the device files of a host's ids, but for those of the ids that a run has.
func DeniedDevices(host *config.Host, allocation *pb.Allocation) []string {
	var all, own []string
	for name, ids := range host.Maps {
		for _, id := range ids {
			all = append(all, id.Devices...)
			if slices.Contains(idsOf(allocation, host, name), id.Name) {
				own = append(own, id.Devices...)
			}
		}
	}
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(path string) bool { return slices.Contains(own, path) })
}
