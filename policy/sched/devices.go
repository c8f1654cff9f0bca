package sched

import (
	"slices"
	"strconv"

	"gridiron/policy/config"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// assignDevices picks an allocation's numbered resources: the ids that it has been counted for, its job's cores, and the numbers of its slots.
// It picks what is free in all views of the search, so a reservation whose allocation names devices keeps them.
func (s *search) assignDevices(allocation *pb.Allocation) {
	cfg, r := s.cluster.Config, s.request
	if r.maps == nil && r.binding == nil && !r.spec.NumberedSlots {
		return
	}
	drawn := usage{}
	drawn.add(cfg, Holding{Allocation: allocation}, +1)
	add := func(devices *pb.Devices) {
		if devices.Maps != nil || devices.Cores != nil || devices.Slots != nil {
			allocation.Devices = append(allocation.Devices, devices)
		}
	}
	for i, share := range allocation.Shares {
		if i > 0 && share.Host == allocation.Shares[i-1].Host {
			continue
		}
		devices, slots := s.pickIDs(cfg.Hosts[share.Host], drawn), int(drawn[account{level{host: share.Host}, config.Slots}])
		if r.spec.NumberedSlots && s.picksDevices {
			devices.Slots = s.lowestFree(share.Host, "slot", slots)
		}
		if near := topologiesOf(cfg.Hosts[share.Host], devices); (r.binding != nil || near != nil) && (s.picksDevices || r.binding.GetRequired()) {
			cores := s.coresOn(share.Host)
			devices.Cores = cores.pickBeside(near, slots)
			if devices.Cores != nil {
				devices.CoresPerSocket = cores.perSocket
			}
		}
		add(devices)
	}
	add(s.pickIDs(cfg.GlobalHost, drawn))
}

// topologiesOf gives the cores that stand beside the ids that a run has on a host.
func topologiesOf(host *config.Host, devices *pb.Devices) (topologies []string) {
	for _, granted := range devices.Maps {
		for _, id := range host.Maps[granted.Resource] {
			if id.Cores != "" && slices.Contains(granted.Ids, id.Name) {
				topologies = append(topologies, id.Cores)
			}
		}
	}
	return topologies
}

// numbered is the account of one GPU, core or slot.
func numbered(host, kind string, number uint32) account {
	return device(host, "# "+kind, strconv.Itoa(int(number)))
}

func (vs views) taken(device account) bool { return vs.used(device.level, device.resource) > 0 }

// lowestFree gives the lowest numbers that are free. The host's capacity keeps them below its count of such devices.
func (vs views) lowestFree(host, kind string, count int) (numbers []uint32) {
	for number := uint32(0); len(numbers) < count; number++ {
		if !vs.taken(numbered(host, kind, number)) {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// Granted gives how much a run has on a host of each consumable that the job asks for, apart from resource maps.
func (r *Request) Granted(allocation *pb.Allocation, host string) (amounts []*pb.Resource) {
	var drawn usage
	for _, asked := range append(slices.Clip(r.hard.resources), r.masterOnly()...) {
		if !isConsumed(asked) || asked.HasIDs || asked.Type == resource.Bool {
			continue
		}
		if drawn == nil {
			drawn = usage{}
			drawn.add(r.config, Holding{Allocation: allocation}, +1)
		}
		if amount := drawn[account{level{host: host}, asked.Name}]; amount > 0 {
			amounts = append(amounts, &pb.Resource{Name: asked.Name, Value: grantedText(asked.Type, amount)})
		}
	}
	return amounts
}

// grantedText writes memory with three decimals, as in 64.000G, which scripts take apart.
func grantedText(of resource.Type, amount float64) string {
	if of != resource.Memory {
		return of.Format(amount)
	}
	units := []string{"", "K", "M", "G", "T"}
	for ; amount >= 1024 && len(units) > 1; units = units[1:] {
		amount /= 1024
	}
	return strconv.FormatFloat(amount, 'f', 3, 64) + units[0]
}
