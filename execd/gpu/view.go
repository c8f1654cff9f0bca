package gpu

import (
	"slices"
	"strconv"
	"strings"

	"gridiron/execd/contain"
	"gridiron/proto/pb"
)

// Denied gives the devices that a run with those GPUs must not open: the others' and the further ones, but none that its own need.
func (inv *Inventory) Denied(numbers []uint32, further []contain.Device) []contain.Device {
	denied := slices.Clone(further)
	for _, g := range slices.Concat(inv.GPUs, inv.Sliced) {
		denied = append(denied, g.Devices...)
	}
	for _, own := range inv.Select(numbers) {
		denied = slices.DeleteFunc(denied, func(device contain.Device) bool { return slices.Contains(own.Devices, device) })
	}
	slices.Sort(denied)
	return slices.Compact(denied)
}

// Variables gives the variables that show those GPUs, and no others, to a process that cannot open the denied devices.
func (inv *Inventory) Variables(numbers []uint32, denied []contain.Device) []*pb.Variable {
	names := inv.names(slices.Compact(slices.Sorted(slices.Values(numbers))), denied)
	if inv.Vendor != AMD {
		// CUDA's own order is the fastest first, and nvidia-smi's is that of the bus.
		return []*pb.Variable{variable("CUDA_VISIBLE_DEVICES", names...), variable("CUDA_DEVICE_ORDER", "PCI_BUS_ID")}
	}
	// HIP and OpenCL choose among the GPUs that ROCr has left them, and count those from 0.
	all := make([]string, len(names))
	for i := range all {
		all[i] = strconv.Itoa(i)
	}
	return []*pb.Variable{
		variable("ROCR_VISIBLE_DEVICES", names...),
		variable("HIP_VISIBLE_DEVICES", all...), variable("CUDA_VISIBLE_DEVICES", all...), variable("GPU_DEVICE_ORDINAL", all...),
	}
}

func variable(name string, values ...string) *pb.Variable {
	return &pb.Variable{Name: []byte(name), Value: []byte(strings.Join(values, ","))}
}

// names gives numbers, which more programs can read, where those are sure to be right, and otherwise UUIDs.
func (inv *Inventory) names(numbers []uint32, denied []contain.Device) []string {
	var positions, uuids []string
	sure := inv.Sliced == nil // CUDA does not number slices as it does cards
	for _, number := range numbers {
		position, uuid := int(number), "" // an administrator may have counted GPUs that the daemon cannot find
		if at := slices.IndexFunc(inv.GPUs, numbered(number)); at >= 0 {
			var certain bool
			position, certain = inv.position(inv.GPUs[at], denied)
			sure, uuid = sure && certain, inv.GPUs[at].UUID
		}
		positions, uuids = append(positions, strconv.Itoa(position)), append(uuids, uuid)
	}
	if sure || slices.Contains(uuids, "") {
		return positions
	}
	return uuids
}

// position is a GPU's number in a runtime, which counts only the GPUs that it can open. There is no telling whether it counts a lost one.
func (inv *Inventory) position(own GPU, denied []contain.Device) (position int, certain bool) {
	accounted := map[int]bool{}
	for _, g := range inv.GPUs {
		hidden := slices.ContainsFunc(g.Devices, func(device contain.Device) bool { return slices.Contains(denied, device) })
		if g.Index < own.Index && (hidden || !g.lost()) {
			accounted[g.Index] = true
			if !hidden {
				position++
			}
		}
	}
	return position, len(accounted) == own.Index
}
