package plan

import (
	"fmt"
	"strings"

	"gridiron/proto/pb"
)

// DevicesOn gives what a run has of its own on a host, or nil.
func DevicesOn(allocation *pb.Allocation, host string) *pb.Devices {
	for _, devices := range allocation.Devices {
		if devices.Host == host {
			return devices
		}
	}
	return nil
}

func joinNumbers(numbers []uint32, separator string) string {
	words := make([]string, len(numbers))
	for i, number := range numbers {
		words[i] = fmt.Sprint(number)
	}
	return strings.Join(words, separator)
}

// showGPUs has the last word, since a launch brings along the variables of another host.
func (p *Plan) showGPUs(v variables) {
	if gpus := DevicesOn(p.Allocation, p.node.Host).GetGpus(); p.HostHasGpus || len(gpus) > 0 {
		// CUDA's own order is the fastest first, and nvidia-smi's is that of the bus.
		v["CUDA_VISIBLE_DEVICES"], v["CUDA_DEVICE_ORDER"] = joinNumbers(gpus, ","), "PCI_BUS_ID"
	}
}

// coresColumn is the last of a host's line in the host file.
func (p *Plan) coresColumn(host string) string {
	devices := DevicesOn(p.Allocation, host)
	if p.Spec.CoreBinding.GetEffect() != pb.CoreBinding_EFFECT_HOST_FILE || len(devices.GetCores()) == 0 || devices.CoresPerSocket == 0 {
		return "UNDEFINED"
	}
	pairs := make([]string, len(devices.Cores))
	for i, core := range devices.Cores {
		pairs[i] = fmt.Sprintf("%d,%d", core/devices.CoresPerSocket, core%devices.CoresPerSocket)
	}
	return strings.Join(pairs, ":")
}
