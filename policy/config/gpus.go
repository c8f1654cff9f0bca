package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// One resource stands for the hosts' GPUs. It is a map whose count the node fills in, whatever type the site has given it.

// GPUResource is the item of the scheduler's params that names that resource. With NONE, GPUs are hidden from nobody.
const GPUResource = "GPU_RESOURCE"

// Each GPU offers these two resources, as its node reports them.
const (
	GPUModel  = "gpu_model"
	GPUMemory = "gpu_memory"
)

// Resource finds a definition by its name or its shortcut. The name gpu, in which Torque's gpus=N is asked for, finds the one for GPUs.
func (c *Cluster) Resource(name string) *resource.Definition {
	if name == GPU && c.GPUs != nil {
		return c.GPUs
	}
	return c.Resources[name]
}

// GPUName is the site's own word for its GPUs, or "" while none are counted.
func (c *Cluster) GPUName() string {
	if c.GPUs == nil {
		return ""
	}
	return c.Scheduler.GPUResource
}

// markGPUs comes after the resources and the scheduler's configuration, and before the hosts.
func (c *compiler) markGPUs() error {
	name := cmp.Or(c.cluster.Scheduler.GPUResource, GPU)
	switch d := c.cluster.Resources[name]; {
	case d == nil:
	case c.cluster.Scheduler.GPUResource == "" && !d.HasIDs: // a plain count is the site's own affair until it says otherwise
	case (d.Type == resource.Int || d.Type == resource.Double) && d.Consumption != resource.NotConsumed && d.Name != Slots:
		d.HasIDs, d.IsGPU, c.cluster.GPUs = true, true, d
		if other := c.cluster.Resources[GPU]; other != nil && other != d {
			c.warn("while %s stands for the GPUs, jobs that ask for %s get %[1]s, so quotas and complex_values for %[2]s have no effect", d.Name, GPU)
		}
	case name != GPU || c.objects.SchedulerParam(GPUResource) == GPU:
		return fmt.Errorf("%s: params: %s: %q is not a consumable of type RSMAP, INT or DOUBLE", c.owner, GPUResource, name)
	}
	return nil
}

// gpuKey is that of the resource for GPUs, which need not exist yet.
func (c Objects) gpuKey() Key {
	name := c.SchedulerParam(GPUResource)
	if IsNone(name) {
		name = GPU
	}
	return Key{pb.Kind_KIND_RESOURCE, c.Shortcuts().Resolve(name)}
}

// GPUs gives the count of a host's GPUs as it is written, or "", and whether ids follow it.
func (c Objects) GPUs(host string) (count string, listed bool) {
	items, index := gpuItem(c[hostKey(host)], c.gpuKey())
	if index < 0 {
		return "", false
	}
	_, value, _ := strings.Cut(items[index], "=")
	count, _, listed = strings.Cut(value, "(")
	return count, listed
}

func gpuItem(host *pb.Object, gpus Key) (items []string, index int) {
	items = Items(Find(host, complexValues).GetValue())
	return items, slices.IndexFunc(items, func(item string) bool { return strings.HasPrefix(item, gpus.Name+"=") })
}

// SetGPUs gives an execution host its number of GPUs, and defines the resources for them if need be.
func SetGPUs(c Objects, host string, gpus int) (changes []*pb.Change) {
	old, key := c[Key{pb.Kind_KIND_EXEC_HOST, host}], c.gpuKey()
	items, index := gpuItem(old, key)
	wanted := key.Name + "=" + strconv.Itoa(gpus)
	switch of := Find(c[key], "type").GetValue(); {
	case old == nil || host == Global || gpus < 0, index < 0 && gpus == 0, index >= 0 && items[index] == wanted:
		return nil
	case c[key] == nil:
		changes = c.define(key.Name, "type", mapType, "relop", "<=", "consumable", "YES")
	case of != mapType && of != typeNames[resource.Int] && of != typeNames[resource.Double]: // the administrator means something else by the name
		return nil
	}
	if index < 0 {
		items = append(items, wanted)
	} else {
		items[index] = wanted
	}
	edited := proto.CloneOf(old)
	Find(edited, complexValues).Value = strings.Join(items, ",")
	return append(changes, &pb.Change{Old: old, New: edited})
}

// DefineGPUProperties lets jobs ask for GPUModel and GPUMemory.
func DefineGPUProperties(c Objects) []*pb.Change {
	return append(c.define(GPUModel, "type", typeNames[resource.CaselessString], "default", None), c.define(GPUMemory, "type", typeNames[resource.Memory], "relop", "<=")...)
}

// define adds a resource, unless its name is taken.
func (c Objects) define(name string, pairs ...string) []*pb.Change {
	key := Key{pb.Kind_KIND_RESOURCE, c.Shortcuts().Resolve(name)}
	if c[key] != nil {
		return nil
	}
	return []*pb.Change{{New: Template(key, append(pairs, "shortcut", name)...)}}
}
