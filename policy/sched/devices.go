package sched

import (
	"cmp"
	"strconv"

	"gridiron/policy/config"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// assignDevices picks an allocation's numbered resources: the ids that it has been counted for, its job's cores, and the numbers of its slots.
// It picks what is free in all views of the search, so a reservation whose allocation names devices keeps them.
func (s *search) assignDevices(allocation *pb.Allocation) {
	cfg, r := s.cluster.Config, s.request
	if r.maps == nil && r.spec.CoreBinding == nil && !r.spec.NumberedSlots {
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
		if r.spec.CoreBinding != nil && s.picksDevices {
			devices.Cores, devices.CoresPerSocket = s.freeCores(share.Host, s.cluster.Hosts[share.Host].Load, r.spec.CoreBinding, slots)
		}
		add(devices)
	}
	add(s.pickIDs(cfg.GlobalHost, drawn))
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

// freeCores gives nil if the cores that the binding asks for are not free.
func (vs views) freeCores(host string, load map[string]resource.Value, binding *pb.CoreBinding, slots int) (cores []uint32, perSocket uint32) {
	total := uint32(min(load["m_core"].Number, maxChunk))
	perSocket = max(1, total/uint32(max(load["m_socket"].Number, 1)))
	taken := func(core uint32) bool { return core >= total || vs.taken(numbered(host, "core", core)) }
	number := func(core *pb.Core) uint32 {
		if core.Core >= perSocket || core.Socket >= total {
			return total
		}
		return core.Socket*perSocket + core.Core
	}
	for _, core := range binding.Cores {
		if taken(number(core)) {
			return nil, 0
		}
		cores = append(cores, number(core))
	}
	if cores != nil {
		return cores, perSocket
	}

	count, first, last := cmp.Or(int(binding.Count), slots), uint32(0), total
	if binding.Start != nil {
		first = number(binding.Start)
		last = min(first+1, total)
	}
	// Without a stride, neighbours are best, but any will do.
	stride := min(max(binding.Stride, 1), total)
	var free []uint32
	for start := first; start < last; start++ {
		cores = nil
		for core := start; len(cores) < count && !taken(core); core += stride {
			cores = append(cores, core)
		}
		if len(cores) == count {
			return cores, perSocket
		}
		free = append(free, cores[:min(len(cores), 1)]...)
	}
	if binding.Stride == 0 && len(free) >= count {
		return free[:count], perSocket
	}
	return nil, 0
}
