package sched

import (
	"cmp"

	"gridiron/policy/config"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// assignDevices picks the GPUs that an allocation has been counted for, and the cores that its job wants.
// It picks what is free in all views of the search, so a reservation whose allocation names devices keeps them.
func (s *search) assignDevices(allocation *pb.Allocation) {
	c, r := s.cluster, s.request
	usesGPUs := amountOf(allocation.Demands, config.GPU) > 0
	if !usesGPUs && r.spec.CoreBinding == nil && !r.spec.NumberedSlots && r.chunks == nil {
		return
	}
	slotsOn, gpusOn := map[string]int{}, map[string]int{}
	var hosts []string
	for _, share := range allocation.Shares {
		if slotsOn[share.Host] == 0 {
			hosts = append(hosts, share.Host)
		}
		slotsOn[share.Host] += int(share.Slots)
		gpusOn[share.Host] += int(amountOf(share.Demands, config.GPU))
	}
	for n, host := range hosts {
		devices := &pb.Devices{Host: host}
		if usesGPUs {
			gpusOn[host] += int(r.draws(config.GPU, slotsOn[host], n == 0))
		}
		if HasGPUs(c.Config, host) {
			devices.Gpus = s.lowestFree(host, "gpu", gpusOn[host])
		}
		if r.spec.NumberedSlots {
			devices.Slots = s.lowestFree(host, "slot", slotsOn[host])
		}
		if r.spec.CoreBinding != nil {
			devices.Cores, devices.CoresPerSocket = s.freeCores(host, c.Hosts[host].Load, r.spec.CoreBinding, slotsOn[host])
		}
		if devices.Gpus != nil || devices.Cores != nil || devices.Slots != nil {
			allocation.Devices = append(allocation.Devices, devices)
		}
	}
}

// maxGPUs keeps a capacity that is meant as "plenty" from being taken for numbered devices.
const maxGPUs = 1024

// HasGPUs reports whether the host hands out numbered GPUs.
func HasGPUs(cfg *config.Cluster, host string) bool {
	count, counted := hostTier(cfg.Hosts[host]).left(cfg.Resources[config.GPU], nil)
	return counted && count <= maxGPUs
}

func (vs views) taken(device account) bool { return vs.used(device.level, device.resource) > 0 }

// lowestFree gives the lowest numbers that are free. The host's capacity keeps them below its count of such devices.
func (vs views) lowestFree(host, kind string, count int) (numbers []uint32) {
	for number := uint32(0); len(numbers) < count; number++ {
		if !vs.taken(device(host, kind, number)) {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// freeCores gives nil if the cores that the binding asks for are not free.
func (vs views) freeCores(host string, load map[string]resource.Value, binding *pb.CoreBinding, slots int) (cores []uint32, perSocket uint32) {
	total := uint32(min(load["m_core"].Number, maxChunk))
	perSocket = max(1, total/uint32(max(load["m_socket"].Number, 1)))
	taken := func(core uint32) bool { return core >= total || vs.taken(device(host, "core", core)) }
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
