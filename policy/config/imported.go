package config

import (
	"fmt"
	"slices"
	"strings"

	"gridiron/policy/pattern"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// AfterImport keeps a new cluster's defaults from changing an imported site unseen. It gives the changes for that, and what to tell the administrator.
func AfterImport(c Objects) (changes []*pb.Change, notes []string) {
	const how = "add %s to params with `qconf -msconf`"
	var charged bool
	_ = boolean(&charged).set(nil, c.SchedulerParam(ChargeMemory)) // false if it is not there
	if charged {
		notes = append(notes, "the memory that jobs ask for is charged to their hosts; to overcommit memory, take "+ChargeMemory+" out of params with `qconf -msconf`")
	} else {
		notes = append(notes, fmt.Sprintf("memory is charged only where the site's complex_values say so; to keep jobs within every host's memory, "+how, ChargeMemory+"=true"))
	}
	if c.SchedulerParam(GPUResource) != "" {
		return nil, notes
	}
	changes = []*pb.Change{c.addSchedulerParam(GPUResource, None)}
	proposal := "to give each job only its own, change " + GPUResource + "=" + None + " to " + GPUResource + "=%s in params with `qconf -msconf`"
	switch candidates := c.gpuCandidates(); len(candidates) {
	case 0:
		proposal = fmt.Sprintf(proposal, GPU)
	case 1:
		proposal = fmt.Sprintf("%s seems to stand for them: "+proposal, candidates[0], candidates[0])
	default:
		proposal = fmt.Sprintf("one of %s may stand for them: "+proposal, strings.Join(candidates, ", "), "NAME")
	}
	return changes, append(notes, "GPUs are hidden from no job; "+proposal)
}

var soundsLikeGPU = pattern.LazyRegexp(`(?i)gpu|cuda|nvidia|tesla|rocm`)

// gpuCandidates lists the consumables and the nodes' properties by which a site may be asking for GPUs.
func (c Objects) gpuCandidates() (names []string) {
	for _, object := range c.All(pb.Kind_KIND_RESOURCE) {
		of := Find(object, "type").GetValue()
		if Find(object, "consumable").GetValue() != "NO" && (of == mapType || of == typeNames[resource.Int] || of == typeNames[resource.Double]) {
			names = append(names, object.Name)
		}
	}
	for _, node := range c.All(pb.Kind_KIND_NODE) {
		names = append(names, Items(Find(node, Properties).GetValue())...)
	}
	return slices.DeleteFunc(distinct(names, nil), func(name string) bool { return !soundsLikeGPU().MatchString(name) })
}
