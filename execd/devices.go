package execd

import (
	"context"
	"errors"
	"fmt"

	"gridiron/execd/contain"
	"gridiron/execd/gpu"
	"gridiron/execd/plan"
	"gridiron/proto/pb"
)

// devices works out which of the host's devices a run sees, and which it can open.
type devices struct {
	host string
	gpus *gpu.Monitor
	// filtered is set if runs can be denied devices.
	filtered bool
}

// checkDeviceFilter says why runs can open every device, if they can.
func (d *daemon) checkDeviceFilter() error {
	if d.NoDeviceFilter {
		return errors.New("the exec daemon was started with --no-device-filter")
	}
	return d.status.Cgroup.CheckDeviceFilter()
}

func (d devices) gpusOf(grant *pb.Grant) []uint32 {
	return plan.DevicesOn(grant.Allocation, d.host).GetGpus()
}

// anyHeld reports whether a run has a GPU of this host.
func (d devices) anyHeld(runs *runRegistry) (held bool) {
	runs.each(func(r *run) { held = held || r.Grant != nil && len(d.gpusOf(r.Grant)) > 0 })
	return held
}

// accessFor gives nil if there is nothing to hide from the run. It fails if one of the run's GPUs is lost.
func (d devices) accessFor(ctx context.Context, grant *pb.Grant) (*pb.DeviceAccess, error) {
	numbers := d.gpusOf(grant)
	restricted := grant.HostHasGpus || len(numbers) > 0
	if !restricted && len(grant.DeniedDevices) == 0 {
		return nil, nil
	} else if len(numbers) > 0 {
		d.gpus.Refresh(ctx)
	}
	inventory := new(gpu.Inventory)
	if restricted {
		inventory = d.gpus.Inventory()
	}
	for _, g := range inventory.Select(numbers) {
		if g.Fault != "" {
			return nil, fmt.Errorf("GPU %d of %s is lost: %s", g.Number, d.host, g.Fault)
		}
	}
	var denied []contain.Device
	if d.filtered {
		denied = inventory.Denied(numbers, contain.DevicesAt(grant.DeniedDevices...))
	}
	access := &pb.DeviceAccess{Denied: contain.EncodeDevices(denied)}
	if restricted {
		access.Variables, access.RootVariables = inventory.Variables(numbers, denied), inventory.Variables(numbers, nil)
	}
	return access, nil
}
